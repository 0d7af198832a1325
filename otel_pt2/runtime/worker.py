"""The bridge's thread. Whatever may be slow or may block is done here, never on the job's."""

from __future__ import annotations

import queue
import threading
import time
from collections.abc import Callable

from opentelemetry import context

from otel_pt2.faults import count_error, never_raises
from otel_pt2.threads import start_thread

FORK_PATIENCE = 1.0  # for any one task, however many forks wait for it
PAUSE_AFTER_FAULT = 1.0

Task = Callable[[], object]


class Worker:
    """Runs the tasks that it is given. With none, it runs `tick` after `pause()` seconds."""

    def __init__(self, tick: Task, pause: Callable[[], float]) -> None:
        self._tick, self._pause = tick, never_raises("worker")(pause)
        self._tasks: queue.SimpleQueue[Task | None] = queue.SimpleQueue()
        self._working = threading.RLock()
        self._task_started = 0.0  # by `time.monotonic()`, while a task runs
        start_thread("worker", self._work)

    def submit(self, task: Task) -> None:
        self._tasks.put(task)

    def run(self, task: Task, deadline: float) -> bool:
        """True if the task was done by the time that `time.monotonic()` reached `deadline`."""
        done = threading.Event()
        self.submit(task)
        self.submit(done.set)
        return done.wait(min(max(deadline - time.monotonic(), 0), threading.TIMEOUT_MAX))

    def stop(self) -> None:
        self._tasks.put(None)

    def before_fork(self) -> Callable[[], None] | None:
        """Holds the thread between two tasks, and returns what lets it go on.

        A child must not inherit a lock of the application's SDK, held.
        """
        busy_for = time.monotonic() - started if (started := self._task_started) else 0
        is_held = self._working.acquire(timeout=max(FORK_PATIENCE - busy_for, 0))
        return self._working.release if is_held else None

    def _work(self) -> None:
        context.attach(context.Context())  # newer Pythons hand a thread its starter's active span
        while True:
            try:
                task = self._tasks.get(timeout=self._pause() or PAUSE_AFTER_FAULT)
            except queue.Empty:  # expected: the pause is over
                task = self._tick
            if task is None:
                return
            with self._working:
                self._task_started = time.monotonic()
                try:
                    task()
                except Exception as error:
                    count_error("worker", error)
                self._task_started = 0.0
