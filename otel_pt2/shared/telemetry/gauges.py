"""The metrics that are read when they are collected."""

import os
import weakref
from collections.abc import Callable, Iterable
from typing import NamedTuple

from opentelemetry.metrics import CallbackOptions, Meter, MeterProvider, Observation

from otel_pt2.shared.facts.cache import WHOLE, CacheEntry, Lookup
from otel_pt2.shared.facts.savings import avoidable_seconds
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.names import JOB_ALLOCATION, JOB_ARRAY, JOB_ARRAY_TASK
from otel_pt2.shared.model.spans import Attributes
from otel_pt2.shared.model.words import short_digest
from otel_pt2.shared.telemetry.tracer import NO_SPAN, under

OUTCOME = "pt2.process.outcome"
NEXT_RANK = "pt2.job.next_rank"  # by which an alert can name a rank that never reported

MAX_GRAPHS = 4096


class Activity(NamedTuple):
    count_in_flight: int
    age: float  # of the oldest
    whereabouts: Attributes  # its function and phase, once it is long


def no_activity() -> Activity:
    return Activity(0, 0, {})


class Gauges:
    def __init__(self, meter: Meter) -> None:
        self.pid = 0
        self.labels: Attributes = {}
        self.activity: Callable[[], Activity] = no_activity
        self.warmup: tuple[int, int] | None = None
        self.startup: float | None = None
        self.avoidable: float | None = None
        self.cache_keys: Attributes = {}
        self.size: int | None = None
        self.version: Attributes = {}
        self.place: Attributes = {}
        self.outcome = ""  # of the process, once it is ending
        active = self._callback(lambda: self.activity().count_in_flight)
        age = self._callback(lambda: float(self.activity().age))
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
        startup = self._callback(lambda: self.startup, lambda: self.version)
        size = self._callback(lambda: self.size, lambda: self.version | self.place)
        meter.create_observable_gauge(
            "pt2.startup.time", [startup], "s", "From the process's start to the end of its warm-up"
        )
        meter.create_observable_gauge("pt2.job.size", [size], "{rank}", "The ranks of the job")
        avoidable = self._callback(lambda: self.avoidable, lambda: self.cache_keys)
        meter.create_observable_gauge(
            "pt2.startup.cache", [avoidable], "s", "Start-up time that a full cache would save"
        )
        end = self._callback(lambda: 1 if self.outcome else None, lambda: {OUTCOME: self.outcome})
        meter.create_observable_gauge(
            "pt2.process.end", [end], "{process}", "The process is ending in order"
        )
        phase = self._callback(
            lambda: now.age if (now := self.activity()).whereabouts else None,
            lambda: self.activity().whereabouts,
        )
        meter.create_observable_gauge(
            "pt2.compile.active_phase", [phase], "s", "The age of a long compile, by where it is"
        )

    def release(self, activity: Callable[[], Activity]) -> None:
        """The meter outlives the bridge, and must not keep it alive. A later one may own it now."""
        if self.activity == activity:
            self.activity = no_activity

    def extend_warmup(self, start_ns: int, end_ns: int) -> None:
        first_ns, latest_ns = self.warmup or (start_ns, end_ns)
        self.warmup = min(first_ns, start_ns), max(latest_ns, end_ns)

    def _callback(
        self, read: Callable[[], float | None], labels: Callable[[], Attributes] = dict
    ) -> Callable[[CallbackOptions], Iterable[Observation]]:
        def observe(_: CallbackOptions) -> Iterable[Observation]:
            # A forked child must not report its parent's compile.
            if self.pid != os.getpid() or (value := read()) is None:
                return []
            return [Observation(value, self.labels | labels(), **under(NO_SPAN))]

        return observe


_known: weakref.WeakKeyDictionary[MeterProvider, Gauges] = weakref.WeakKeyDictionary()


def gauges_of(
    provider: MeterProvider,
    meter: Meter,
    labels: Attributes,
    activity: Callable[[], Activity],
    process: Attributes,
) -> Gauges:
    """A meter keeps an instrument's first callback for good, so a provider has one set of them."""
    gauges = _known[provider] = _known.get(provider) or Gauges(meter)
    if gauges.pid != os.getpid():
        gauges.pid, gauges.warmup, gauges.startup, gauges.avoidable = os.getpid(), None, None, None
    gauges.labels, gauges.activity, gauges.outcome = labels, activity, ""
    place = names.HOST_NAME, JOB_ALLOCATION, JOB_ARRAY, JOB_ARRAY_TASK
    gauges.place = {name: process[name] for name in place if name in process}
    if version := process.get(names.TORCH_VERSION):
        size = process.get(names.WORLD_SIZE, None if names.RANK in process else 1)
        gauges.size = size if isinstance(size, int) else None
        gauges.version = {names.TORCH_VERSION: version}
        if gauges.size and gauges.size > 1 and isinstance(rank := process.get(names.RANK), int):
            gauges.place[NEXT_RANK] = (rank + 1) % gauges.size
    return gauges


class StartupCache:
    """What a start-up compiled, under which key, and how much a full cache would have saved.

    Starts with the same two digests could have shared one cache.
    """

    def __init__(self) -> None:
        self.seconds = 0.0
        self._has_failed = False
        self._graphs: set[str] = set()
        self._environments: set[str] = set()

    def add(self, compile: Compile) -> None:
        self.seconds += avoidable_seconds(compile)
        self._has_failed |= compile.outcome in ("error", "interrupted")
        # An engine's key covers the graphs in it, which a warm start does not look up.
        cache = WHOLE if compile.engine else "fx_graph"
        for found in (*compile.all(Lookup), *compile.all(CacheEntry)):
            if found.cache == cache and found.digests and len(self._graphs) < MAX_GRAPHS:
                part = found.digests.get
                self._graphs.add(f"{part('graph')} {part('inputs')}")
                self._environments.add(f"{part('config')} {part('system')}")

    @property
    def labels(self) -> Attributes:
        """Empty if no key is known, or a compile failed: that one saved nothing, and is no hit."""
        parts = {"graphs": self._graphs, "environment": self._environments}
        return {
            f"pt2.startup.{name}": short_digest(" ".join(sorted(digests)))
            for name, digests in parts.items()
            if digests and not self._has_failed
        }
