"""A run's times and counts, each as on the rank where it is largest, and what counts as noise."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeVar

from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.summary import counts_of
from otel_pt2.shared.summary.totals import cpu_seconds, stage_seconds, total_seconds

_K = TypeVar("_K")


class Floor(NamedTuple):
    """A time has changed only if it moved by over this ratio and by over these seconds."""

    ratio: float
    seconds: float

    def is_exceeded(self, before: float, after: float) -> bool:
        low, high = sorted((before, after))
        return high > low * self.ratio and high - low > self.seconds


WALL_FLOOR = Floor(2.0, 0.5)
CPU_FLOOR = Floor(1.5, 0.5)
NO_FLOOR = Floor(1.0, 0.0)


@dataclass(slots=True)
class Shift:
    name: str
    before: float
    after: float
    beyond_noise: bool


def changes(before: Mapping[str, float], after: Mapping[str, float], floor: Floor) -> list[Shift]:
    pairs = {name: (before.get(name, 0), after.get(name, 0)) for name in {**before, **after}}
    return [Shift(name, *pair, floor.is_exceeded(*pair)) for name, pair in pairs.items()]


def per_rank(run: Run, measure: Callable[[list[Compile]], Mapping[_K, float]]) -> dict[_K, float]:
    """The largest of any rank, so that figures do not depend on the size of the job."""
    largest: dict[_K, float] = {}
    for compiles in run.by_rank.values():
        for name, value in measure(compiles).items():
            largest[name] = max(largest.get(name, 0), value)
    return largest


def compare_totals(before: Run, after: Run) -> list[Shift]:
    found = changes(per_rank(before, _wall), per_rank(after, _wall), WALL_FLOOR)
    # Against a capture that lacks the tools' time, it would look like a rise.
    has_tools = all(any(c.tools_cpu_time is not None for c in r.compiles) for r in (before, after))
    cpu = [per_rank(run, partial(_cpu, has_tools)) for run in (before, after)]
    if all(cpu):
        found += changes(cpu[0], cpu[1], CPU_FLOOR)
    return found + changes(per_rank(before, _counts), per_rank(after, _counts), NO_FLOOR)


def compare_stages(before: Run, after: Run) -> list[Shift]:
    found = changes(per_rank(before, stage_seconds), per_rank(after, stage_seconds), WALL_FLOOR)
    return sorted(found, key=lambda change: -abs(change.after - change.before))


def compare_phases(before: Run, after: Run) -> list[Shift]:
    """By self time. Empty where a run has no phase spans, which would look like a change."""
    if not all(any(each.phases for each in run.compiles) for run in (before, after)):
        return []
    found = changes(per_rank(before, _self_times), per_rank(after, _self_times), WALL_FLOOR)
    return sorted(found, key=lambda change: -abs(change.after - change.before))


def _wall(compiles: list[Compile]) -> dict[str, float]:
    return {"time": total_seconds(compiles)}


def _cpu(has_tools: bool, compiles: list[Compile]) -> dict[str, float]:
    is_known = any(each.cpu_time is not None for each in compiles)
    return {"cpu": cpu_seconds(compiles, with_tools=has_tools)} if is_known else {}


def _counts(compiles: list[Compile]) -> dict[str, int]:
    # Only forwards repeat exactly: a warm cache has no backwards, and other roots gather by time.
    return {**counts_of(compiles), "compiles": sum(each.kind == "forward" for each in compiles)}


def _self_times(compiles: list[Compile]) -> dict[str, float]:
    totals: dict[str, float] = defaultdict(float)
    for each in compiles:
        for phase in each.phases:
            if phase.stage and not phase.concurrent:  # a stall has no stage
                totals[phase.name] += phase.self_time * each.own_share
    return totals
