"""The bridge's thread, and when it samples stacks, reads the notes and sends metrics.

Whatever may be slow or may block is done here. Waking and sending cost more than the work that is
done then, so both are as rare as they may be.
"""

import math
import queue
import threading
import time
from collections.abc import Callable

from opentelemetry import context

from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.hooks.sampler import Sampler
from otel_pt2.job.pipeline import Pipeline
from otel_pt2.shared.faults import count_error, never_raises
from otel_pt2.shared.settings import Settings, positive_variable
from otel_pt2.shared.threads import start_thread

FORK_PATIENCE = 1.0  # for any one task, however many forks wait for it
PAUSE_AFTER_FAULT = 1.0

Task = Callable[[], object]

# A job may be killed at any moment. What ended two seconds before must have left by then.
LONGEST_DRAIN_INTERVAL = 1.5
SOON = 0.25  # a compile that starts within a shorter sleep need not wake the thread
BACKLOG = 2000  # notes that are read at once, without waiting for the interval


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

    def wake(self) -> None:
        """It then works out its pause again."""
        self.submit(lambda: None)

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


class Schedule:
    """`is_waiting` is true while the thread would not notice a new compile soon by itself."""

    def __init__(self, recorder: Recorder, pipeline: Pipeline, settings: Settings) -> None:
        self.is_waiting = True
        self._recorder, self._pipeline = recorder, pipeline
        self._sampler = Sampler(recorder, settings.sample_hz, LONGEST_DRAIN_INTERVAL)
        delay = positive_variable("OTEL_BSP_SCHEDULE_DELAY", LONGEST_DRAIN_INTERVAL * 1000) / 1000
        self._drain_interval = min(delay, LONGEST_DRAIN_INTERVAL, settings.stall_seconds or delay)
        self._metrics_interval = positive_variable("OTEL_METRIC_EXPORT_INTERVAL", 60_000) / 1000
        self._drained_at = self._drain_at = time.monotonic()
        self._metrics_at = self._vitals_at = self._drained_at
        self._was_idle = True

    def pause(self) -> float:
        now, starts = time.monotonic(), self._recorder.compile_starts()
        if self._was_idle:  # so no note is older than this
            self._drained_at = now
        self._was_idle = self.is_waiting and self._pipeline.is_idle
        self._drain_at = min(
            self._metrics_at + self._metrics_interval,
            self._pipeline.findings_due,
            now + _until(self._pipeline.warmup.quiet_at_ns),
        )
        if not self._was_idle:
            signs = (start + self._pipeline.progress.first_age for start in starts)
            self._drain_at = min(
                self._drain_at,
                self._drained_at + self._drain_interval,
                now + _until(self._pipeline.assembler.next_settling_ns),
                *(due for due in signs if due > self._drained_at),
            )
        due = min(self._drain_at, self._sampler.due(starts))
        return max(min(due - now, math.inf if self.is_waiting else SOON), 0.001)

    def tick(self) -> None:
        now, starts = time.monotonic(), self._recorder.compile_starts()
        self._sampler.look(now, starts)
        # Set only here, so that a run of short compiles does not wake this thread for each one.
        self.is_waiting = self._sampler.due(starts) > now + SOON
        metrics_due = now >= self._metrics_at + self._metrics_interval
        if now >= self._drain_at or len(self._recorder.notes) > BACKLOG:
            self._drained_at = now
            self._pipeline.read_notes()
            metrics_due |= self._pipeline.progress.report()
            self._pipeline.drain()
        if metrics_due or self._pipeline.metrics.has_news:
            self._metrics_at = self._vitals_at = now
            self._pipeline.metrics.send()
        elif now >= self._vitals_at + self._pipeline.vitals.export_gap:
            self._vitals_at = now
            self._pipeline.metrics.send(only_vitals=True)


def _until(time_ns: float) -> float:
    return (time_ns - time.time_ns()) / 1e9
