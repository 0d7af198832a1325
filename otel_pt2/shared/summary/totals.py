"""Sums and counts over compiles."""

import math
from collections import Counter
from collections.abc import Iterator

from otel_pt2.shared.facts.cache import Lookup, combined_state
from otel_pt2.shared.facts.graph_break import GraphBreak
from otel_pt2.shared.facts.recompile import Recompile
from otel_pt2.shared.model.code import Place
from otel_pt2.shared.model.compiles import Compile


def total_seconds(compiles: list[Compile]) -> float:
    return math.fsum(each.seconds for each in compiles)


def cpu_seconds(compiles: list[Compile], *, with_tools: bool = True) -> float:
    """A nested compile's CPU time is already in its outer compile's."""
    outer = (each for each in compiles if not each.outer)
    return sum((each.cpu_time or 0) + with_tools * (each.tools_cpu_time or 0) for each in outer)


def stage_seconds(compiles: list[Compile]) -> dict[str, float]:
    """Largest first."""
    totals: dict[str, float] = {}
    for each in compiles:
        for stage, seconds in each.stages.items():
            totals[stage] = totals.get(stage, 0) + seconds
    return dict(sorted(totals.items(), key=lambda item: -item[1]))


def cache_state(compiles: list[Compile]) -> str:
    return combined_state(each.cache for each in compiles)


def lookup_counts(compiles: list[Compile]) -> Counter[tuple[str, str]]:
    """By cache and result. A killed compile has no totals, only the lookups of its phases."""
    counts: Counter[tuple[str, str]] = Counter()
    for each in compiles:
        totals = {name.rpartition(".")[::2]: count for name, count in each.lookups.items()}
        counts.update(totals or [(found.cache, found.result) for found in each.all(Lookup)])
    return counts


def graph_breaks(compiles: list[Compile]) -> Iterator[tuple[Place, GraphBreak, Compile]]:
    for each in compiles:
        for found in each.root.facts:
            if isinstance(found, GraphBreak):
                yield found.place_in(each.function.place), found, each


def recompile_of(each: Compile) -> Recompile | None:
    if each.kind == "forward" and each.is_recompile:
        return each.one(Recompile) or Recompile("other")
    return None


def recompile_cause(each: Compile) -> str:
    return found.cause if (found := recompile_of(each)) else ""
