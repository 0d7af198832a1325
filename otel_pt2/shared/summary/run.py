"""A run: the processes of one job, with their compiles."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from otel_pt2.shared.diagnose.acceptance import Acceptance
from otel_pt2.shared.diagnose.diagnosis import Diagnosis, across_ranks
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.facts.cache import has_missed
from otel_pt2.shared.facts.record import ChangedSettings
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile, Phase
from otel_pt2.shared.model.findings import Finding
from otel_pt2.shared.model.spans import Attributes, Span, SpanIds
from otel_pt2.shared.summary.totals import total_seconds
from otel_pt2.shared.telemetry.conversion import phase_span, root_span
from otel_pt2.shared.telemetry.findings import ACCEPTED_BECAUSE, FINGERPRINT
from otel_pt2.shared.telemetry.reading import phase_from

MAX_DIAGNOSED = 100_000  # compiles that are held together; a job holds fewer
_ENDED_BY = f"{names.STARTUP}.ended_by"


@dataclass(eq=False)
class Process:
    resource: Attributes
    source: str  # "capture" or "log"
    path: str
    compiles: list[Compile] = field(default_factory=list)
    spans: dict[SpanIds, Span] = field(default_factory=dict)  # a capture's, as they were stored
    # A log holds the whole configuration, where spans hold only what differs from this.
    base_settings: Attributes = field(default_factory=dict)
    is_cut_short: bool = False  # a log that ends in the middle of a record
    is_damaged: bool = False  # a part of one of its files could not be read
    had_faults: bool = False  # the bridge counted one in the job, or could not write the capture
    is_download: bool = False  # from a backend, which gives only the traces that were asked for

    @cached_property
    def markers(self) -> list[Phase]:
        return [phase_from(span) for span in self.spans.values() if span.name in names.MARKERS]

    @cached_property
    def warmup_done_ns(self) -> int | None:
        """When it called `warmup_done()`, if it did."""
        ends = (s for s in self.spans.values() if s.attributes.get(_ENDED_BY) == "call")
        return next((span.end_ns for span in ends), None)

    @property
    def ready_seconds(self) -> float | None:
        """From a server's launch until this process took requests."""
        ends = (s for s in self.spans.values() if s.attributes.get(_ENDED_BY) == "ready")
        return next(((span.end_ns - span.start_ns) / 1e9 for span in ends), None)

    @property
    def accepted(self) -> dict[str, str]:
        """The reason for each finding that the job sent as accepted."""
        sent = (span.attributes for span in self.spans.values() if span.name == names.FINDING)
        return {
            str(s.get(FINGERPRINT)): str(s[ACCEPTED_BECAUSE]) for s in sent if ACCEPTED_BECAUSE in s
        }

    @property
    def roots(self) -> list[Phase]:
        """In order of start. A process that compiled nothing has the spans that say so."""
        return [each.root for each in self.compiles] or self.markers

    def span_of(self, phase: Phase) -> Span:
        """As a capture stored it. A log has none, so it is made."""
        return self.spans.get(phase.ids) or phase_span(phase)

    def root_span_of(self, compile: Compile) -> Span:
        return self.spans.get(compile.ids) or root_span(compile, {})

    def infer_warmup_done(self) -> None:
        """A rank without detail sends no start-up span, but it marks the compiles after it."""
        if not any(span.name == names.STARTUP for span in self.spans.values()):
            early = (each.root.end_ns for each in self.compiles if not each.is_late)
            self.warmup_done_ns = max(early, default=None)

    def identity(self, name: str) -> str:
        """From the resource, or from a span where the resource is an application's own."""
        holders = (self.resource, *(span.attributes for span in self.spans.values()))
        return next((str(holder[name]) for holder in holders if name in holder), "")

    @cached_property
    def rank(self) -> int | None:
        rank = self.identity(names.RANK)
        return int(rank) if rank.isdecimal() and len(rank) < 10 else None

    def diagnosis(self, earlier: Job | None = None, accept: Sequence[str] = ()) -> Diagnosis:
        job = Job(self.identity(names.TORCH_VERSION), earlier)
        job.warmup_done_ns = self.warmup_done_ns
        diagnosis = Diagnosis(MAX_DIAGNOSED, job, Acceptance(accept, self.accepted))
        for each in sorted(self.compiles, key=lambda each: each.root.end_ns):  # as in the job
            diagnosis.feed(each)
        for marker in self.markers:
            diagnosis.feed_marker(marker)
        return diagnosis


@dataclass(eq=False)
class Run:
    """Each process has a root."""

    processes: list[Process]
    earlier: Run | None = None  # the run to hold its cache misses against
    accept: Sequence[str] = ()  # rules and fingerprints, beside what the job itself accepted
    ready_seconds: float | None = None  # a server's, from its launch

    def __post_init__(self) -> None:
        if any(process.warmup_done_ns for process in self.processes):
            for process in self.processes:
                process.infer_warmup_done()

    @cached_property
    def job(self) -> Job:
        return self.processes[0].diagnosis().job

    @cached_property
    def process_of(self) -> dict[SpanIds, Process]:
        return {each.ids: process for process in self.processes for each in process.compiles}

    @cached_property
    def compiles(self) -> list[Compile]:
        every = (each for process in self.processes for each in process.compiles)
        return sorted(every, key=lambda each: each.root.start_ns)

    @cached_property
    def by_rank(self) -> dict[int | None, list[Compile]]:
        """Processes without a rank count as one, since they usually run one after another."""
        ranks = {process.rank for process in self.processes}
        ordered = sorted(ranks, key=lambda rank: -1 if rank is None else rank)
        found: dict[int | None, list[Compile]] = {rank: [] for rank in ordered}
        for each in self.compiles:
            found[self.process_of[each.ids].rank].append(each)
        return found

    @cached_property
    def slowest_rank(self) -> int | None:
        """Ranks compile side by side, so the job waits for this one."""
        return max(self.by_rank, key=lambda rank: total_seconds(self.by_rank[rank]))

    @property
    def findings(self) -> list[Finding]:
        return self._diagnosed[0]

    @property
    def failed_rules(self) -> set[str]:
        return self._diagnosed[1]

    @cached_property
    def _diagnosed(self) -> tuple[list[Finding], set[str]]:
        earlier = self.earlier.job if self.earlier and any(map(has_missed, self.compiles)) else None
        by_rank: dict[int | None, list[Diagnosis]] = {rank: [] for rank in self.by_rank}
        for process in self.processes:
            by_rank[process.rank].append(process.diagnosis(earlier, self.accept))
        return across_ranks(by_rank, total_seconds(self.by_rank[self.slowest_rank]))

    @cached_property
    def start_ns(self) -> int:
        return min(process.roots[0].start_ns for process in self.processes)

    @property
    def source(self) -> str:
        return self.processes[0].source

    def identity(self, name: str) -> str:
        return next(filter(None, (process.identity(name) for process in self.processes)), "")

    def settings_of(self, compiles: list[Compile]) -> dict[str, list[str]]:
        """Each setting that the compiles name, with every value that it had."""
        processes = {self.process_of[each.ids]: None for each in compiles}
        holders = [found.values for each in compiles for found in each.all(ChangedSettings)]
        values: dict[str, set[str]] = {}
        for holder in (*(process.base_settings for process in processes), *holders):
            for name, value in holder.items():
                values.setdefault(name, set()).add(str(value))
        values.pop(names.CONFIG_DIGEST, None)
        return {name: sorted(values[name]) for name in sorted(values)}
