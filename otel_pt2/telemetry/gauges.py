"""The metrics that are read when they are collected."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterable

from opentelemetry.metrics import CallbackOptions, Meter, MeterProvider, Observation

from otel_pt2.model import names
from otel_pt2.model.spans import Attributes
from otel_pt2.telemetry.features import under
from otel_pt2.telemetry.tracer import NO_SPAN

Activity = Callable[[], tuple[int, float]]  # compiles in flight, and the age of the oldest


class Gauges:
    def __init__(self, meter: Meter) -> None:
        self.pid = 0
        self.labels: Attributes = {}
        self.activity: Activity = lambda: (0, 0)
        self.warmup: tuple[int, int] | None = None
        self.startup: float | None = None
        self.size: int | None = None
        self.version: Attributes = {}
        active = self._callback(lambda: self.activity()[0])
        age = self._callback(lambda: float(self.activity()[1]))
        warmup = self._callback(
            lambda: (self.warmup[1] - self.warmup[0]) / 1e9 if self.warmup else 0.0
        )
        meter.create_observable_up_down_counter(
            "pt2.compile.active", [active], "{compile}", "Compiles in flight"
        )
        meter.create_observable_gauge(
            "pt2.compile.active_age", [age], "s", "The age of the oldest compile in flight"
        )
        meter.create_observable_gauge(
            "pt2.compile.warmup_time",
            [warmup],
            "s",
            "From the first compile's start to the latest one's end",
        )
        # These two name PyTorch's version, which an application's resource does not.
        startup = self._callback(lambda: self.startup, with_version=True)
        size = self._callback(lambda: self.size, with_version=True)
        meter.create_observable_gauge(
            "pt2.startup.time", [startup], "s", "From the process's start to the end of its warm-up"
        )
        meter.create_observable_gauge("pt2.job.size", [size], "{rank}", "The ranks of the job")

    def extend_warmup(self, start_ns: int, end_ns: int) -> None:
        first_ns, latest_ns = self.warmup or (start_ns, end_ns)
        self.warmup = min(first_ns, start_ns), max(latest_ns, end_ns)

    def _callback(
        self, read: Callable[[], float | None], *, with_version: bool = False
    ) -> Callable[[CallbackOptions], Iterable[Observation]]:
        def observe(_: CallbackOptions) -> Iterable[Observation]:
            # A forked child must not report its parent's compile.
            if self.pid != os.getpid() or (value := read()) is None:
                return []
            labels = self.labels | self.version if with_version else self.labels
            return [Observation(value, labels, **under(NO_SPAN))]

        return observe


_known: weakref.WeakKeyDictionary[MeterProvider, Gauges] = weakref.WeakKeyDictionary()


def gauges_of(
    provider: MeterProvider,
    meter: Meter,
    labels: Attributes,
    activity: Activity,
    process: Attributes,
) -> Gauges:
    """A meter keeps an instrument's first callback for good, so a provider has one set of them."""
    gauges = _known[provider] = _known.get(provider) or Gauges(meter)
    if gauges.pid != os.getpid():
        gauges.pid, gauges.warmup, gauges.startup = os.getpid(), None, None
    gauges.labels, gauges.activity = labels, activity
    if version := process.get(names.TORCH_VERSION):
        size = process.get(names.WORLD_SIZE, None if names.RANK in process else 1)
        gauges.size = size if isinstance(size, int) else None
        gauges.version = {names.TORCH_VERSION: version}
    return gauges
