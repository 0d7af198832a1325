"""Turns compiles into metrics, through the OpenTelemetry API."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable
from typing import NamedTuple

from opentelemetry.context import Context
from opentelemetry.metrics import MeterProvider

from otel_pt2 import __version__
from otel_pt2.shared import faults
from otel_pt2.shared.facts.cache import LOOKUPS
from otel_pt2.shared.facts.cudagraphs import RECORDS, SKIPS, CudagraphSkip
from otel_pt2.shared.facts.graph_break import BREAKS
from otel_pt2.shared.facts.kernels import COPIED_BYTES, COPIED_TENSORS, KERNEL_TIME, KERNELS
from otel_pt2.shared.facts.load import REFUSED
from otel_pt2.shared.facts.recompile import LIMIT_HITS, RECOMPILES
from otel_pt2.shared.facts.record import RISES
from otel_pt2.shared.facts.savings import SAVED
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile, Listener, Measurement, Metric
from otel_pt2.shared.model.spans import Attributes, SpanIds, clean_text
from otel_pt2.shared.model.stages import COMPILE_TIME, SELF_TIME
from otel_pt2.shared.telemetry.findings import FINDING_TIME, FINDINGS
from otel_pt2.shared.telemetry.gauges import Activity, StartupCache, gauges_of, no_activity
from otel_pt2.shared.telemetry.tracer import HAS_BUCKET_ADVICE, NO_SPAN, under
from otel_pt2.shared.telemetry.warmup import LATE, LATE_TIME, UNEXPECTED_TIME, Warmup, is_compilers

MAX_ERROR_TYPES = 8

ERRORS = Metric(
    names.BRIDGE_ERRORS,
    "{error}",
    "Faults inside the bridge",
    (names.BRIDGE_COMPONENT,),
    (("hook",),),
)
DROPPED = Metric(
    names.BRIDGE_DROPPED,
    "{item}",
    "Telemetry that the bridge dropped or could not deliver",
    ("pt2.bridge.item", names.BRIDGE_REASON),
    (("span", "queue_full"),),
)
HISTOGRAMS = (
    ("pt2.compile.duration", "The duration of a compile", names.COMPILE_BUCKETS),
    ("pt2.phase.duration", "The duration of a major phase", names.PHASE_BUCKETS),
)
METRICS = [COMPILE_TIME, SELF_TIME, FINDINGS, FINDING_TIME, ERRORS, DROPPED]
METRICS += [LOOKUPS, SAVED, RISES, SKIPS, RECORDS, BREAKS, KERNELS, KERNEL_TIME, REFUSED]
METRICS += [RECOMPILES, LIMIT_HITS, COPIED_TENSORS, COPIED_BYTES]


class Meters(NamedTuple):
    provider: MeterProvider
    identity: Attributes  # on each point
    has_detail: bool
    exemplar_of: Callable[[SpanIds], Context]
    is_own: bool = True  # only the bridge collects from it


class MetricWriter(Listener):
    """Counters gather here, and reach the meter at `commit()`.

    A log has no `warmup` and no `process`, and gets none of the metrics that need them.
    """

    def __init__(
        self,
        meters: Meters,
        activity: Callable[[], Activity] = no_activity,
        warmup: Warmup | None = None,
        process: Attributes | None = None,
    ) -> None:
        self.has_news = False  # since the last commit
        provider, self._identity, self._detail, self._exemplar_of, self.is_own = meters
        meter = provider.get_meter(names.SCOPE, __version__, names.SCHEMA_URL)
        self._warmup, self._activity = warmup, activity
        self._was_interrupted = False  # the latest compile
        # Ranks compile alike, so one speaks for its run.
        self._cache = StartupCache() if warmup and not meters.identity.get(names.RANK) else None
        known = [*METRICS, LATE, LATE_TIME, UNEXPECTED_TIME] if warmup else METRICS
        self._counters = {m: meter.create_counter(m.name, m.unit, m.description) for m in known}
        self._zeros = [(metric, labels) for metric in known for labels in metric.zeros]
        self._compile_duration, self._phase_duration = (
            meter.create_histogram(name, "s", what, explicit_bucket_boundaries_advisory=buckets)
            if HAS_BUCKET_ADVICE
            else meter.create_histogram(name, "s", what)
            for name, what, buckets in HISTOGRAMS
        )
        self._gauges = gauges_of(provider, meter, meters.identity, activity, process or {})
        self._pending: dict[tuple[Metric, tuple[str, ...]], float] = defaultdict(float)
        self._admitted: dict[str, set[object]] = defaultdict(set)
        self._reported_errors = Counter[str]()
        self._reported_drops = Counter[tuple[str, str]]()

    def compile_started(self, compile: Compile) -> None:
        # At every compile, since a proxy meter loses what it gets before its provider is set.
        for series in self._zeros:
            self._pending[series] += 0

    def compile_finished(self, compile: Compile) -> None:
        root, exemplar = compile.root, under(self._exemplar_of(compile.ids))
        labels: Attributes = {names.COMPILE_KIND: compile.kind}
        labels[names.COMPILE_OUTCOME] = compile.outcome
        if root.error_type:
            known = self._admits(names.ERROR_TYPE, root.error_type, MAX_ERROR_TYPES)
            labels[names.ERROR_TYPE] = clean_text(root.error_type, 128) if known else "other"
        seconds = max(root.seconds - compile.idle_time - compile.overlap_time, 0)
        self._compile_duration.record(seconds, labels | self._identity, **exemplar)
        for name, seconds in compile.major if self._detail else ():
            labels = {names.PHASE_NAME: name, **self._identity}
            self._phase_duration.record(seconds, labels, **exemplar)
        if is_compilers(compile):
            self._gauges.extend_warmup(root.start_ns, root.end_ns)
            self._was_interrupted = compile.outcome == "interrupted"
            if self._cache and not compile.is_late:
                self._cache.add(compile)
        if compile.is_late and compile.stages:  # a root that only tells of a skip compiled nothing
            self.measured([(LATE, (), 1), (LATE_TIME, (), compile.seconds)])
        skips = compile.all(CudagraphSkip)
        self.measured((SKIPS, (skip.kind, str(compile.is_late).lower()), 1) for skip in skips)
        self.measured(compile.measurements)

    def started_up(self) -> None:
        if self._warmup:
            self._gauges.startup, self.has_news = self._warmup.seconds, True
            if self._cache and self._warmup.seconds is not None and (keys := self._cache.labels):
                self._gauges.cache_keys, self._gauges.avoidable = keys, self._cache.seconds

    def process_ended(self, outcome: str) -> None:
        if outcome == "finished" and self._gauges.warmup is None and names.RANK in self._identity:
            outcome = "early"  # a rank that leaves before its first compile has not done its work
        self._gauges.outcome = "interrupted" if self._was_interrupted else outcome
        self.has_news = True

    def release(self) -> None:
        self._gauges.release(self._activity)

    def measured(self, measurements: Iterable[Measurement]) -> None:
        for metric, labels, amount in measurements:
            if metric.limit is not None:
                free, fixed = labels[: metric.open_labels], labels[metric.open_labels :]
                known = self._admits(metric.name, free, metric.limit)
                labels = (*(clean_text(value, 128) if known else "other" for value in free), *fixed)
            if self._detail or not metric.detail:
                self._pending[metric, labels] += amount
                self.has_news = True

    def commit(self) -> bool:
        """True if anything was new."""
        errors, drops = Counter(dict(faults.errors)), Counter(dict(faults.dropped))
        self.measured((ERRORS, (key,), n) for key, n in (errors - self._reported_errors).items())
        self.measured((DROPPED, key, n) for key, n in (drops - self._reported_drops).items())
        self._reported_errors, self._reported_drops = errors, drops
        had_news = self.has_news
        pending, self._pending, self.has_news = self._pending, defaultdict(float), False
        # Under a sampled span, a counter would pick its exemplar with the job's `random`.
        no_span = under(NO_SPAN)
        for (metric, labels), amount in pending.items():
            attributes = {**dict(zip(metric.labels, labels, strict=False)), **self._identity}
            whole = metric.unit != "s"
            self._counters[metric].add(int(amount) if whole else amount, attributes, **no_span)
        return had_news

    def _admits(self, table: str, value: object, limit: int) -> bool:
        admitted = self._admitted[table]
        if len(admitted) < limit:
            admitted.add(value)
        return value in admitted
