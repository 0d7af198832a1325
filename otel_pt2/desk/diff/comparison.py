"""The difference between two runs as plain data. The terminal and `--json` both show this."""

from collections import Counter
from dataclasses import dataclass

from otel_pt2.desk.diff import figures
from otel_pt2.desk.diff.figures import Shift
from otel_pt2.desk.diff.matching import Identify, Match, by_function, identifier, unmatched_breaks
from otel_pt2.desk.diff.misses import NewMiss, find_new_misses
from otel_pt2.shared.facts.graph_break import GraphBreak
from otel_pt2.shared.model import names
from otel_pt2.shared.model.code import Place
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.words import count
from otel_pt2.shared.summary.gaps import describe_gaps
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.summary import CauseRow, cause_row, timestamp
from otel_pt2.shared.summary.totals import cache_state, recompile_cause, recompile_of, total_seconds


@dataclass(slots=True)
class Side:
    name: str | None
    source: str
    started: str
    torch_version: str | None
    ranks: int
    cache: str


@dataclass(slots=True)
class FunctionChange:
    label: str
    where: str
    compiles_before: int
    compiles_after: int
    seconds_before: float
    seconds_after: float
    beyond_noise: bool


@dataclass(slots=True)
class NewRecompile:
    label: str
    where: str
    cause: str
    reason: str
    before: int
    after: int


@dataclass(slots=True)
class BreakRow:
    file: str | None
    line: int | None
    where: str
    type: str
    reason: str


@dataclass(slots=True)
class SettingChange:
    name: str
    before: list[str]  # every value that it had; empty for PyTorch's default
    after: list[str]


@dataclass(slots=True)
class Comparison:
    before: Side
    after: Side
    warnings: list[str]
    totals: list[Shift]
    stages: list[Shift]
    phases: list[Shift]
    functions: list[FunctionChange]
    new_recompiles: list[NewRecompile]
    new_graph_breaks: list[BreakRow]
    fixed_graph_breaks: list[BreakRow]
    settings: list[SettingChange]
    new_cache_misses: list[NewMiss]
    new_findings: list[CauseRow]
    gone_findings: list[CauseRow]


def compare_runs(before: Run, after: Run) -> Comparison:
    after.earlier, before.earlier = before, None
    identify = identifier(before, after)
    fixed, new = unmatched_breaks(before, after)
    sides = _side(before), _side(after)
    gaps = {"Before": describe_gaps(before), "After": describe_gaps(after)}
    warnings = [f"{side}: {gap}" for side, gap in gaps.items() if gap] + _warnings(*sides)
    if all(side.cache == "mixed" for side in sides):
        warnings += _unequal_warmth(before, after)
    return Comparison(
        *sides,
        warnings=warnings,
        totals=figures.compare_totals(before, after),
        stages=figures.compare_stages(before, after),
        phases=figures.compare_phases(before, after),
        functions=_functions(before, after, identify),
        new_recompiles=_new_recompiles(before, after, identify),
        new_graph_breaks=list(map(_break_row, new)),
        fixed_graph_breaks=list(map(_break_row, fixed)),
        settings=_settings(before, after),
        new_cache_misses=find_new_misses(before, after, identify),
        new_findings=_findings_only_in(after, before),
        gone_findings=_findings_only_in(before, after),
    )


def _findings_only_in(run: Run, other: Run) -> list[CauseRow]:
    """One that was accepted in between is neither new nor gone."""
    known = {each.fingerprint for each in other.findings if each.verdict != "expected"}
    new = (each for each in run.findings if each.verdict == "fix" and each.fingerprint not in known)
    positions = {each.ids: position for position, each in enumerate(run.compiles)}
    return [cause_row(each, positions) for each in new]


def _side(run: Run) -> Side:
    return Side(
        name=run.identity(names.SERVICE_NAME) or None,
        source=run.source,
        started=timestamp(run.start_ns),
        torch_version=run.identity(names.TORCH_VERSION) or None,
        ranks=len(run.by_rank),
        cache=cache_state(run.compiles),
    )


def _warnings(before: Side, after: Side) -> list[str]:
    """Reasons why the two runs' times are not alike for like."""
    found = []
    if before.cache != after.cache:
        was, now = ("unused" if side.cache == "none" else side.cache for side in (before, after))
        found.append(f"The cache was {was} before and {now} after, which alone changes the times.")
    if before.torch_version and after.torch_version and before.torch_version != after.torch_version:
        found.append(f"PyTorch was {before.torch_version} before and {after.torch_version} after.")
    if before.ranks != after.ranks:
        found.append(f"The job had {before.ranks:,} ranks before and {after.ranks:,} after.")
    if before.source != after.source:
        found.append(
            "One run is a log, whose writing slows a compile. Settings are not compared, and "
            "findings may differ."
        )
    return found


def _unequal_warmth(*runs: Run) -> list[str]:
    was, now = (sum(each.cache == "warm" for each in run.compiles) for run in runs)
    served = f"The cache served {count(was, 'compile')} before and {now:,} after"
    return [] if was == now else [f"{served}, which alone changes the times."]


def _functions(before: Run, after: Run, identify: Identify) -> list[FunctionChange]:
    def seconds(compiles: list[Compile]) -> dict[Match, float]:
        return {key: total_seconds(its) for key, its in by_function(compiles, identify).items()}

    def forwards(compiles: list[Compile]) -> Counter[Match]:
        return Counter(identify(each) for each in compiles if each.kind == "forward")

    times = figures.per_rank(before, seconds), figures.per_rank(after, seconds)
    counts = figures.per_rank(before, forwards), figures.per_rank(after, forwards)
    examples = by_function(before.compiles, identify) | by_function(after.compiles, identify)
    found = []
    for function, (first, *_) in examples.items():
        was, now = (side.get(function, 0) for side in times)
        had, has = (int(side.get(function, 0)) for side in counts)
        changed = had != has or figures.WALL_FLOOR.is_exceeded(was, now)
        found.append(
            FunctionChange(first.label, first.function.place.short, had, has, was, now, changed)
        )
    return sorted(found, key=lambda change: -abs(change.seconds_after - change.seconds_before))


def _new_recompiles(before: Run, after: Run, identify: Identify) -> list[NewRecompile]:
    def tally(compiles: list[Compile]) -> Counter[tuple[Match, str]]:
        return Counter((identify(c), recompile_cause(c)) for c in compiles if recompile_of(c))

    was, now = figures.per_rank(before, tally), figures.per_rank(after, tally)
    latest = {(identify(c), recompile_cause(c)): c for c in after.compiles if recompile_of(c)}
    return [
        NewRecompile(
            each.label,
            each.function.users_place.short,
            found.cause,
            found.failed_guard,
            int(was.get(key, 0)),
            int(now[key]),
        )
        for key, each in latest.items()
        if (found := recompile_of(each)) and now[key] > was.get(key, 0)
    ]


def _break_row(found: GraphBreak) -> BreakRow:
    place = Place(found.file, found.line)
    return BreakRow(place.file or None, place.line or None, place.short, found.type, found.reason)


def _settings(before: Run, after: Run) -> list[SettingChange]:
    # A run that only loaded has no record of its settings.
    only_loaded = any(
        {each.kind for each in run.compiles} - {"runtime", "other"} == {"load"}
        for run in (before, after)
    )
    if before.source != after.source or only_loaded:
        return []
    was, now = before.settings_of(before.compiles), after.settings_of(after.compiles)
    # A log names every setting, so one that it lacks does not exist in that version of PyTorch.
    compared = was.keys() & now.keys() if before.source == "log" else was.keys() | now.keys()
    return [
        SettingChange(name, was.get(name, []), now.get(name, []))
        for name in sorted(compared)
        if was.get(name) != now.get(name)
    ]
