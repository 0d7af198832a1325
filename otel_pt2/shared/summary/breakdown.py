"""Where a run's compile time goes, by the user's line and by module class.

Tracing is sampled by line. The rest of a compile, and of its backward, is shared out by the number
of operations. Each second is in exactly one line's row, and in one class's self time.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from otel_pt2.shared.facts.cost import HotFrames, probe_seconds
from otel_pt2.shared.facts.graph import GraphShape, TracingTime
from otel_pt2.shared.facts.graph_break import GraphBreak
from otel_pt2.shared.model.code import Frame, SourceLine, is_users
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.spans import SpanIds

PROBE, SET_UP = "Inductor's one-off probe of the CPU", "Imports and set-up"


@dataclass(slots=True)
class LineTime:
    function: str
    file: str | None
    line: int | None
    where: str
    seconds: float = 0.0
    operations: int = 0
    source: str = ""


@dataclass(slots=True)
class ModuleTime:
    name: str
    inside: str  # a listed class that holds every one of them
    instances: int = 0
    operations: int = 0  # with those of its submodules, and so is `seconds`
    seconds: float = 0.0
    self_seconds: float | None = None  # in no listed class within it. Older captures do not know.


class Breakdown:
    """A graph that was compiled again adds its time again, but not its operations or instances."""

    def __init__(self, compiles: list[Compile]) -> None:
        self._graphs: dict[SpanIds | None, GraphShape] = {
            each.ids: graph for each in compiles if (graph := each.one(GraphShape))
        }
        self._compiles: dict[SpanIds | None, Compile] = {each.ids: each for each in compiles}
        self._knows_code = bool(self._graphs) or any(each.one(TracingTime) for each in compiles)
        breaks = (found.users_line for each in compiles for found in each.all(GraphBreak))
        self._texts = {line.place: line.text for line in breaks}
        self._lines: dict[object, LineTime] = {}
        self._modules: dict[str, ModuleTime] = {}
        # For each compiled frame, the most that any of its versions has of each thing.
        self._counts: dict[object, Counter[tuple[str, object]]] = defaultdict(Counter)
        for each in compiles:
            self._add(each)
        counts = Counter[tuple[str, object]]()
        for of_frame in self._counts.values():
            counts.update(of_frame)
        for key, line in self._lines.items():
            line.operations = counts["line", key]
        for name, module in self._modules.items():
            module.operations, module.instances = counts["module", name], counts["instances", name]
        self.operations = counts["all", None]

    @property
    def lines(self) -> list[LineTime]:
        """Costliest first."""
        rows = (row for row in self._lines.values() if row.seconds or row.operations)
        return sorted(rows, key=lambda row: -row.seconds)

    @property
    def modules(self) -> list[ModuleTime]:
        """Each class is followed by those inside it, costliest first."""
        cheapest_first, ordered = sorted(self._modules.values(), key=lambda row: row.seconds), []
        pending = [row for row in cheapest_first if row.inside not in self._modules]
        while pending:
            ordered.append(row := pending.pop())
            pending += [inner for inner in cheapest_first if inner.inside == row.name]
        return ordered

    def _add(self, each: Compile) -> None:
        left = each.seconds
        for line, seconds in self._known_parts(each):
            self._row(line).seconds += min(seconds, left)
            left -= min(seconds, left)
        if not self._knows_code:
            return
        graph = self._graphs.get(each.ids) or self._graphs.get(each.linked("forward"))
        # What no line of the graph explains goes to the line that had this frame compiled.
        frame = self._compiles.get(each.linked("forward"), each)
        place = frame.function.users_place
        own = SourceLine(frame.label, *place, self._texts.get(place, ""))
        if graph is None or not graph.operations:
            self._row(own).seconds += left
            return
        shares = [*graph.lines, (own, graph.operations - sum(n for _, n in graph.lines))]
        for line, operations in shares:
            self._row(line).seconds += left * max(operations, 0) / graph.operations
        traced = sum(seconds for _, seconds in (each.one(TracingTime) or TracingTime()).lines)
        self._add_modules(graph, min(left + traced, each.seconds) / graph.operations)
        if each.ids in self._graphs:
            counts = Counter[tuple[str, object]]({("all", None): graph.operations})
            for line, operations in shares:
                counts["line", _key(line)] += operations
            for module in graph.modules:
                counts["module", module.name] += module.operations
                # The piece before the break has counted the module whose `forward` this resumes.
                is_resumed = each.function.resume_line and each.label == f"{module.name}.forward"
                counts["instances", module.name] += module.instances - bool(is_resumed)
            self._counts[each.function.place, each.label, each.function.resume_line] |= counts

    def _known_parts(self, each: Compile) -> Iterator[tuple[SourceLine, float]]:
        """Without a graph there are only the samples, and they do not cover all of the time."""
        for frame, seconds in _sampled(each):
            if is_users(frame.file) or not self._knows_code:
                yield SourceLine(*frame), seconds
        if self._knows_code:
            yield SourceLine(PROBE), probe_seconds(each)
            is_dynamos = each.phase_name == "dynamo"  # the root's own time has the bridge's imports
            yield SourceLine(SET_UP), each.root.self_time * each.own_share * is_dynamos
            yield from (each.one(TracingTime) or TracingTime()).lines

    def _row(self, line: SourceLine) -> LineTime:
        new = LineTime(line.function, line.file or None, line.line or None, line.place.short)
        row = self._lines.setdefault(_key(line), new)
        row.source = row.source or line.text
        return row

    def _add_modules(self, graph: GraphShape, seconds_each: float) -> None:
        knows_self = any(module.own_operations for module in graph.modules)
        for module in graph.modules:
            row = self._modules.setdefault(module.name, ModuleTime(module.name, module.inside))
            row.inside = row.inside if row.inside == module.inside != row.name else ""
            row.seconds += module.operations * seconds_each
            if knows_self:
                row.self_seconds = (row.self_seconds or 0) + module.own_operations * seconds_each


def _key(line: SourceLine) -> object:
    return line.place if line.file else (line.function, line.line)


def _sampled(each: Compile) -> Iterator[tuple[Frame, float]]:
    for phase in (each.root, *each.phases):
        # A pool thread's time is already that of the phase that waits for it.
        for fact in () if phase.concurrent else phase.facts:
            for percent, frame in fact.frames if isinstance(fact, HotFrames) else ():
                yield frame, percent / 100 * phase.self_time * each.own_share
