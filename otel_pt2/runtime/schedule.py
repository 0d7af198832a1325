"""When the bridge's thread samples stacks, reads the hooks' notes and sends metrics.

Waking and sending cost more than the work that is done then, so both are as rare as they may be.
"""

from __future__ import annotations

import math
import time

from otel_pt2.runtime.pipeline import Pipeline
from otel_pt2.settings import Settings, positive_variable
from otel_pt2.sources.live.recorder import Recorder
from otel_pt2.sources.live.sampler import Sampler

# A job may be killed at any moment. What ended two seconds before must have left by then.
LONGEST_DRAIN_INTERVAL = 1.5
SOON = 0.25  # a compile that starts within a shorter sleep need not wake the thread
BACKLOG = 2000  # notes that are read at once, without waiting for the interval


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
        self._drain_at = min(self._metrics_at + self._metrics_interval, self._pipeline.reports_due)
        if not self._was_idle:
            signs = (start + self._pipeline.progress.first_age for start in starts)
            self._drain_at = min(
                self._drain_at,
                self._drained_at + self._drain_interval,
                now + self._pipeline.until_settled,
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
        if metrics_due or self._pipeline.has_new_metrics:
            self._metrics_at = self._vitals_at = now
            self._pipeline.send_metrics()
        elif now >= self._vitals_at + self._pipeline.vitals.export_gap:
            self._vitals_at = now
            self._pipeline.send_metrics(only_vitals=True)
