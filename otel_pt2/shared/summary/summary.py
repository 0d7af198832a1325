"""A run's summary as plain data. The terminal, `--json` and the page all show this."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timezone
from typing import Any

from otel_pt2.shared.diagnose.job import Caching
from otel_pt2.shared.facts.cache import CacheFolder, Lookup
from otel_pt2.shared.facts.failure import JobFailed
from otel_pt2.shared.facts.load import Load
from otel_pt2.shared.facts.pieces import PieceCounts
from otel_pt2.shared.facts.savings import TimeSaved
from otel_pt2.shared.model import names
from otel_pt2.shared.model.code import Place
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.findings import Finding, Fix, joined
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.summary.breakdown import Breakdown, LineTime, ModuleTime
from otel_pt2.shared.summary.gaps import describe_busy_machine, describe_gaps
from otel_pt2.shared.summary.parts import KernelRow, PartRow, large_parts, slowest_kernels
from otel_pt2.shared.summary.ranks import RankDifference, find_rank_differences
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.totals import (
    cache_state,
    graph_breaks,
    lookup_counts,
    recompile_cause,
    recompile_of,
    stage_seconds,
    total_seconds,
)

MOST_LINES, MOST_MODULES = 5, 12
FORMAT_VERSION = 1  # rises when a field of the JSON goes away or changes its meaning


@dataclass(slots=True)
class CompileRow:
    label: str
    kind: str
    id: str | None
    rank: int | None
    outcome: str
    function: str | None
    module: str | None
    file: str | None
    line: int | None
    resume_line: int | None
    where: str
    start: float
    seconds: float
    cpu_seconds: float | None
    stages: dict[str, float]
    cache: str
    recompile_cause: str | None
    late: bool
    phases: int
    links: dict[str, int]
    load: dict[str, str] | None
    pieces: dict[str, int] | None


@dataclass(slots=True)
class CauseRow:
    kind: str
    title: str
    seconds: float
    file: str | None
    line: int | None
    where: str
    called_from: str
    effect: str
    reason: str
    advice: str
    ranks: list[int]
    compiles: list[int]
    rule: str
    fingerprint: str
    subject: str
    source: str
    origin: str
    fix: Fix
    saving: float | None
    hints: tuple[str, ...]
    accepted_because: str
    stack: str
    position: int = 0  # among all of the run's findings


@dataclass(slots=True)
class LineRow:
    """The graph breaks or the recompiles at one source line."""

    file: str | None
    line: int | None
    where: str
    kind: str
    reason: str
    seconds: float
    compiles: list[int]


@dataclass(slots=True)
class CacheRow:
    name: str
    results: dict[str, int]
    bypass_reasons: list[str]
    missed_in: list[int]  # the compiles


@dataclass(slots=True)
class RankRow:
    rank: int | None
    seconds: float
    cache: str
    counts: dict[str, int]


@dataclass(slots=True)
class Summary:
    name: str | None
    job_id: str | None
    torch_version: str | None
    source: str
    started: str
    partial: str  # why this may not be the whole run
    busy: str  # why its times may be too long
    failure: str  # the exception that ended the job, if one did
    late_compiles: int
    ready_seconds: float | None  # a server's, from its launch
    ready_compile_seconds: float | None  # the part of that which its slowest rank compiled
    seconds: float
    slowest_rank: int | None
    stages: dict[str, float]
    parts: list[PartRow]
    hot_functions: list[LineTime]
    modules: list[ModuleTime]
    kinds: dict[str, int]
    counts: dict[str, int]
    cache: str
    cache_seconds_saved: float
    cache_was_empty: bool
    cache_folder: str
    cache_is_temporary: bool  # that folder is PyTorch's default
    causes: list[CauseRow]
    suggested: list[CauseRow]
    expected: list[CauseRow]
    accepted: list[CauseRow]
    settings_to_paste: Fix
    graph_breaks: list[LineRow]
    recompiles: list[LineRow]
    caches: list[CacheRow]
    kernels: list[KernelRow]
    ranks: list[RankRow]
    rank_differences: list[RankDifference]
    compiles: list[CompileRow]

    @property
    def to_act_on(self) -> list[CauseRow]:
        return sorted(self.causes + self.suggested, key=lambda row: row.position)


def summarize_run(run: Run) -> Summary:
    positions = {each.ids: position for position, each in enumerate(run.compiles)}
    slowest = run.by_rank[run.slowest_rank]
    breakdown, caching = Breakdown(slowest), Caching()
    for each in slowest:
        caching.note(each)
    folder = caching.folder or CacheFolder()
    causes, suggested, expected, accepted = (
        [cause_row(f, positions, n) for n, f in enumerate(run.findings) if f.verdict == verdict]
        for verdict in ("fix", "suggested", "expected", "accepted")
    )
    return Summary(
        name=run.identity(names.SERVICE_NAME) or None,
        job_id=run.identity(names.JOB_ID) or None,
        torch_version=run.identity(names.TORCH_VERSION) or None,
        source=run.source,
        started=timestamp(run.start_ns),
        partial=describe_gaps(run),
        busy=describe_busy_machine(slowest),
        failure=_failure(run),
        late_compiles=sum(each.is_late and each.seconds > 0 for each in run.compiles),
        ready_seconds=run.ready_seconds,
        ready_compile_seconds=run.ready_seconds
        and total_seconds([c for c in slowest if not c.is_late]),
        seconds=total_seconds(slowest),
        slowest_rank=run.slowest_rank,
        stages=stage_seconds(slowest),
        parts=large_parts(slowest),
        hot_functions=breakdown.lines[:MOST_LINES],
        modules=breakdown.modules[:MOST_MODULES],
        kinds=dict(Counter(each.kind for each in run.compiles).most_common()),
        counts=counts_of(run.compiles),
        cache=cache_state(run.compiles),
        cache_seconds_saved=sum(found.seconds for each in slowest for found in each.all(TimeSaved)),
        cache_was_empty=caching.was_empty,
        cache_folder=folder.path,
        cache_is_temporary=folder.is_temporary,
        causes=causes,
        suggested=suggested,
        expected=expected,
        accepted=accepted,
        settings_to_paste=joined(row.fix.settings for row in causes + suggested),
        graph_breaks=_graph_break_rows(run.compiles, positions),
        recompiles=_recompile_rows(run.compiles),
        caches=_cache_rows(run.compiles),
        kernels=slowest_kernels(slowest),
        ranks=[
            RankRow(rank, total_seconds(compiles), cache_state(compiles), counts_of(compiles))
            for rank, compiles in run.by_rank.items()
        ],
        rank_differences=find_rank_differences(run),
        compiles=[_compile_row(each, run, positions) for each in run.compiles],
    )


def _failure(run: Run) -> str:
    """The first, since a rank's peers fail after it."""
    markers = sorted((m for p in run.processes for m in p.markers), key=lambda m: m.end_ns)
    for fact in (f for marker in markers for f in marker.facts if isinstance(f, JobFailed)):
        return " at ".join(filter(None, [fact.type.rpartition(".")[2], fact.line.place.short]))
    return ""


def as_json_value(row: Any) -> dict[str, Any]:
    """For `json.dumps(default=)`. It is several times faster than `dataclasses.asdict`."""
    return {name: getattr(row, name) for name in row.__slots__}


def timestamp(time_ns: int) -> str:
    return datetime.fromtimestamp(time_ns // 10**9, timezone.utc).strftime("%Y-%m-%dT%H:%M:%SZ")


def counts_of(compiles: list[Compile]) -> dict[str, int]:
    results: Counter[str] = Counter()
    for (_, result), lookups in lookup_counts(compiles).items():
        results[result] += lookups
    outcomes = Counter(each.outcome for each in compiles)
    return {
        "compiles": len(compiles),
        "recompiles": sum(recompile_of(each) is not None for each in compiles),
        # A break in a callee is reported again from each caller's frame: count lines.
        "graph_breaks": len({place for place, *_ in graph_breaks(compiles)}),
        "cache_misses": results["miss"],
        "cache_bypasses": results["bypass"],
        "fallbacks": outcomes["fallback"],
        "errors": outcomes["error"],
        "interrupted": outcomes["interrupted"],
    }


def _compile_row(each: Compile, run: Run, positions: dict[SpanIds, int]) -> CompileRow:
    function = each.function
    links = dict(each.links) | ({"outer": each.outer} if each.outer else {})
    load, pieces = each.one(Load), each.one(PieceCounts)
    return CompileRow(
        label=each.label,
        kind=each.kind,
        id=each.root.compile_id or None,
        rank=run.process_of[each.ids].rank,
        outcome=each.outcome,
        function=function.name or None,
        module=function.module or None,
        file=function.file or None,
        line=function.line or None,
        resume_line=function.resume_line or None,
        where=(function.place if function.file else function.call_site).short,
        start=(each.root.start_ns - run.start_ns) / 1e9,
        seconds=each.seconds,
        cpu_seconds=each.cpu_time,
        stages=dict(each.stages),
        cache=cache_state([each]),
        recompile_cause=recompile_cause(each) or None,
        late=each.is_late,
        phases=sum(phase.name != names.KERNEL for phase in each.phases),
        links={kind: positions[target] for kind, target in links.items() if target in positions},
        load={name: getattr(load, name) for name in ("source", "result", "reason")}
        if load
        else None,
        pieces={"count": pieces.count, "reused": pieces.reused} if pieces else None,
    )


def cause_row(cause: Finding, positions: dict[SpanIds, int], position: int = 0) -> CauseRow:
    return CauseRow(
        kind=cause.kind,
        title=cause.title,
        seconds=cause.seconds,
        file=cause.place.file or None,
        line=cause.place.line or None,
        where=cause.place.short,
        called_from=cause.call_site.short if cause.call_site.file != cause.place.file else "",
        effect=cause.effect,
        reason=cause.reason,
        advice=cause.advice,
        ranks=cause.ranks,
        compiles=sorted(positions[each] for each in cause.costs if each in positions),
        rule=cause.rule,
        fingerprint=cause.fingerprint,
        subject=cause.subject,
        source=cause.line.text,
        origin="" if cause.origin.short == cause.place.short else cause.origin.short,
        fix=cause.fix,
        saving=cause.saving,
        hints=cause.hints,
        accepted_because=cause.accepted_because,
        stack=cause.stack,
        position=position,
    )


class _Lines(dict[tuple[Place, str], LineRow]):
    def add(self, place: Place, kind: str, reason: str, seconds: float, position: int) -> None:
        if (place, kind) not in self:
            file, line = place.file or None, place.line or None
            self[place, kind] = LineRow(file, line, place.short, kind, reason, 0, [])
        self[place, kind].seconds += seconds
        self[place, kind].compiles.append(position)

    def costliest_first(self) -> list[LineRow]:
        return sorted(self.values(), key=lambda row: -row.seconds)


def _graph_break_rows(compiles: list[Compile], positions: dict[SpanIds, int]) -> list[LineRow]:
    lines = _Lines()
    for place, found, each in graph_breaks(compiles):
        lines.add(place, found.type, found.reason, found.wasted_time, positions[each.ids])
    return lines.costliest_first()


def _recompile_rows(compiles: list[Compile]) -> list[LineRow]:
    lines = _Lines()
    for position, each in enumerate(compiles):
        if found := recompile_of(each):
            place = each.function.place if each.function.file else each.function.users_place
            lines.add(place, found.cause, found.failed_guard, each.seconds, position)
    return lines.costliest_first()


def _cache_rows(compiles: list[Compile]) -> list[CacheRow]:
    results: dict[str, Counter[str]] = defaultdict(Counter)
    reasons: dict[str, dict[str, None]] = defaultdict(dict)
    for (cache, result), lookups in lookup_counts(compiles).items():
        results[cache][result] += lookups
    missed: dict[str, list[int]] = defaultdict(list)
    for position, each in enumerate(compiles):
        for cache in (cache for cache, result in lookup_counts([each]) if result == "miss"):
            missed[cache].append(position)
        for lookup in each.all(Lookup):
            if lookup.bypass_reason:
                reasons[lookup.cache][lookup.bypass_reason] = None
    return [
        CacheRow(cache, dict(sorted(results[cache].items())), list(reasons[cache]), missed[cache])
        for cache in sorted(results)
    ]
