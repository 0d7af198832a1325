"""Where a run's compile time goes, added up over its phases."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from otel_pt2.facts.cpu_probe import probe_seconds, seconds_for_its_code
from otel_pt2.facts.graph import GraphShape, TracingTime
from otel_pt2.facts.hot_frames import HotFrames
from otel_pt2.model.code import Place, is_users
from otel_pt2.model.compiles import Compile
from otel_pt2.model.spans import SpanIds

MOST_FUNCTIONS = 5


class HotFunction(NamedTuple):
    function: str
    place: Place  # the line that cost most in any one phase
    seconds: float


def find_hot_functions(compiles: list[Compile]) -> list[HotFunction]:
    """Costliest first: the user's modules and lines where those are known, else any function."""
    parts: dict[tuple[str, str], list[HotFunction]] = defaultdict(list)
    sampled, known = list(_hot_frames(compiles)), list(_users_code(compiles))
    own = [each for each in sampled if is_users(each.place.file)]
    for part in known + own if known else sampled:
        parts[part.function, part.place.file].append(part)
    totals = [
        max(found, key=_seconds)._replace(seconds=sum(map(_seconds, found)))
        for found in parts.values()
    ]
    return sorted(totals, key=_seconds, reverse=True)[:MOST_FUNCTIONS]


def _seconds(found: HotFunction) -> float:
    return found.seconds


def _users_code(compiles: list[Compile]) -> Iterator[HotFunction]:
    """Tracing is sampled by line. The rest of a compile is shared out by its graph's operations."""
    graphs: dict[SpanIds | None, GraphShape | None] = {
        each.ids: each.one(GraphShape) for each in compiles
    }
    for each in compiles:
        traced = (each.one(TracingTime) or TracingTime()).lines
        for line, seconds in traced:
            yield HotFunction(line.function, line.place, seconds)
        if seconds := probe_seconds(each):
            yield HotFunction("Inductor's one-off probe of the CPU", Place(), seconds)
        graph = graphs.get(each.linked("forward")) or graphs[each.ids]
        if graph is None or not graph.operations:
            continue
        rest = (
            seconds_for_its_code(each) - sum(seconds for _, seconds in traced) - each.restart_time
        )
        share = max(rest, 0) / graph.operations
        if len(graph.lines) > 1 or not graph.modules:
            for line, operations in graph.lines:
                yield HotFunction(line.function, line.place, share * operations)
        else:  # a library's model, which one line of the user's calls
            for module in (found for found in graph.modules if found.instances > 1):
                yield HotFunction(module.name, Place(), share * module.operations)


def _hot_frames(compiles: list[Compile]) -> Iterator[HotFunction]:
    for phase, share in ((p, c.own_share) for c in compiles for p in (c.root, *c.phases)):
        # A pool thread's time is already that of the phase that waits for it.
        for fact in () if phase.concurrent else phase.facts:
            for percent, frame in fact.frames if isinstance(fact, HotFrames) else ():
                yield HotFunction(
                    frame.function, frame.place, percent / 100 * phase.self_time * share
                )
