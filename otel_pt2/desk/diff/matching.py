"""Pairs what two runs have in common, though ids, lines and folders shift between them."""

from collections import defaultdict
from collections.abc import Callable, Hashable
from dataclasses import replace
from typing import NamedTuple

from otel_pt2.shared.facts.graph_break import GraphBreak
from otel_pt2.shared.model.code import file_name
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.totals import graph_breaks


class Match(NamedTuple):
    module: str
    name: str


Identify = Callable[[Compile], Match]


def identifier(before: Run, after: Run) -> Identify:
    """By module class and function. A log knows neither the class nor the qualified name."""
    if before.source == after.source == "capture":
        return lambda each: Match(each.function.module, each.function.name or each.label)

    def by_file(each: Compile) -> Match:
        name = each.function.name.rpartition(".")[2] or each.label
        return Match(file_name(each.function.file), name)

    return by_file


def by_function(compiles: list[Compile], identify: Identify) -> dict[Match, list[Compile]]:
    found: dict[Match, list[Compile]] = defaultdict(list)
    for each in compiles:
        found[identify(each)].append(each)
    return dict(found)


def unmatched_breaks(before: Run, after: Run) -> tuple[list[GraphBreak], list[GraphBreak]]:
    """Those only in `before`, and those only in `after`. A break that moved is in neither."""
    old, new = _distinct_breaks(before), _distinct_breaks(after)
    likenesses: tuple[Callable[[GraphBreak], Hashable], ...] = (
        lambda found: (found.function, found.type, found.line),
        lambda found: (found.function, found.type, found.reason),
        lambda found: (found.function, found.type),
        lambda found: (found.function, found.id or found.type),
    )
    for likeness in likenesses:
        waiting: dict[Hashable, list[GraphBreak]] = defaultdict(list)
        for found in old:
            waiting[file_name(found.file), likeness(found)].append(found)
        unpaired = []
        for found in new:
            if alike := waiting[file_name(found.file), likeness(found)]:
                alike.pop(0)
            else:
                unpaired.append(found)
        old, new = [found for alike in waiting.values() for found in alike], unpaired
    return old, new


def _distinct_breaks(run: Run) -> list[GraphBreak]:
    found = {place: each for place, each, _ in graph_breaks(run.compiles)}
    return [replace(found[place], file=place.file, line=place.line) for place in sorted(found)]
