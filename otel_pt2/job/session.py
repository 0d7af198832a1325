"""The bridge in one process, from its first compile to its last delivery."""

import threading
import time
from collections.abc import Callable, Sequence

from otel_pt2.job.destinations import Destinations
from otel_pt2.job.hooks.process import how_it_ends
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.options import Options
from otel_pt2.job.pipeline import Pipeline
from otel_pt2.job.worker import Schedule, Worker
from otel_pt2.shared.diagnose.rules import trouble_rules
from otel_pt2.shared.export.delivery import CAPTURE
from otel_pt2.shared.faults import enough_stack, never_raises, warn_once
from otel_pt2.shared.telemetry.tracer import active_span

ALL_CLEAR_PATIENCE = 0.5  # seconds


class Session:
    """It is built and called on the job's threads: an import on another could race with theirs."""

    def __init__(self, recorder: Recorder, options: Options, provider_was_set: Callable[[], None]):
        self.active_span = active_span
        self._recorder = recorder
        self._destinations = Destinations(options, provider_was_set)
        self.has_detail, self._delivery = self._destinations.has_detail, self._destinations.delivery
        self._pipeline = Pipeline(recorder, self._destinations, options.settings)
        self.history, self.identity = self._pipeline.findings.history, self._destinations.process
        self._schedule = Schedule(recorder, self._pipeline, options.settings)
        self.accept: Sequence[str] = options.settings.accept
        self._exit_budget = options.settings.exit_timeout
        self._has_news = False  # since the last `finish()`
        self._lost_at_last_flush = 0
        self._is_patient = True  # until an all-clear takes too long
        self._finishing = threading.RLock()
        self.worker = Worker(self._schedule.tick, self._schedule.pause)

    def root_started(self) -> None:
        self._has_news = True
        if self._schedule.is_waiting:
            self._schedule.is_waiting = False
            self.worker.wake()

    def root_ended(self) -> None:
        main = threading.main_thread()
        if (
            main.ident == threading.get_ident()
            and not main.is_alive()
            and not self._recorder.busy_threads()
        ):
            self.finish()  # this is an exit hook of the job's, and the bridge's may have run
        elif self._destinations.uses_application:  # it may shut its provider down at any time
            self.worker.submit(self._pipeline.drain)
        if self._pipeline.metrics.backend_thinks_compiling and not self._recorder.busy_threads():
            self._give_all_clear()

    def _give_all_clear(self) -> None:
        """The backend was told of this compile, and must hear of its end before the job goes on.

        The next thing may be `os._exit`, or a pool's SIGTERM, and that would page someone.
        """
        if not self._is_patient:
            self.worker.submit(self._pipeline.metrics.send_all_clear)
            return
        deadline = time.monotonic() + ALL_CLEAR_PATIENCE
        is_sent = self.worker.run(self._pipeline.metrics.send_all_clear, deadline)
        self._is_patient = is_sent and self._delivery.wait(deadline, ["metrics"])

    def prepare_for_trouble(self) -> None:
        """Imports what only a break, a recompile, a failure or a bypass needs."""
        with enough_stack():
            trouble_rules()
            import otel_pt2.shared.facts.differences  # noqa: F401

    def warmup_done(self) -> None:
        self._has_news = True
        self.worker.submit(self._pipeline.send_everything)

    def server_ready(self) -> None:
        self.worker.submit(self._pipeline.startup.server_ready)
        self.warmup_done()

    def catch_up(self, timeout: float) -> bool:
        """True once all that has ended is assembled. It waits for no destination."""
        deadline = time.monotonic() + timeout
        return self.worker.run(lambda: self._pipeline.drain(settle=True), deadline)

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        done = self.worker.run(self._pipeline.send_everything, deadline)
        done = done and self._delivery.wait(deadline)
        lost, self._lost_at_last_flush = self._lost_at_last_flush, self._delivery.lost.total()
        return done and lost == self._lost_at_last_flush

    @never_raises("exit")
    def finish(self) -> None:
        """The process is ending. All calls together take at most the exit timeout."""
        if not self._finishing.acquire(timeout=self._exit_budget):
            return
        started = time.monotonic()
        try:
            if self._has_news:
                self._has_news = False
                self._deliver_at_exit(lambda share: started + self._exit_budget * share)
        finally:
            self._exit_budget = max(self._exit_budget - (time.monotonic() - started), 0)
            self._finishing.release()

    def _deliver_at_exit(self, by: Callable[[float], float]) -> None:
        # Read first: a loss may come at any moment after the last metrics were collected.
        delivery, lost, metrics = self._delivery, self._delivery.lost, self._pipeline.metrics
        outcome = how_it_ends()
        if not self.worker.run(lambda: self._pipeline.send_last(outcome), by(0.9)):
            warn_once("late", "the exit timeout passed before the last compiles were written.")
        # The end of the budget is kept for the metrics that count what was lost.
        delivery.wait(by(0.75))
        delivery.give_up(["traces", "logs", CAPTURE])
        if lost != (lost := delivery.lost):
            self.worker.run(metrics.send, by(0.85))
        delivery.wait(by(0.85))
        delivery.give_up(["metrics"])
        if lost != delivery.lost:
            self.worker.run(metrics.capture, by(0.9))
        delivery.wait(by(0.98), [CAPTURE])
        delivery.give_up([CAPTURE])
        delivery.report_losses()

    def stop(self) -> None:
        self.finish()
        self._pipeline.stop()
        self.worker.stop()
        self._delivery.close()
