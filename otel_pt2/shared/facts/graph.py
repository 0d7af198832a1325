"""Where a graph comes from: its operations by module class and by the user's line."""

import functools
import linecache
import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.facts.record import CompilationMetrics
from otel_pt2.shared.model.code import Frame, SourceLine, is_users, resumed_function, users_frame
from otel_pt2.shared.model.compiles import Compile, Fact
from otel_pt2.shared.model.events import GraphCaptured, Operation, Traced, TracingSampled
from otel_pt2.shared.model.messages import frames_in
from otel_pt2.shared.model.source_text import words_in
from otel_pt2.shared.model.stored import records, stored

MAX_ROWS = 6
LEAST_REPEATS = 8  # of a loop

Sizes = list[int | None]  # of each operation of one instance


class ModuleShare(NamedTuple):
    name: str  # of the class
    operations: int  # with those of its submodules
    instances: int
    variants: int  # groups of instances that differ in their place, operations or sizes
    own_operations: int = 0  # that no listed class within it has
    inside: str = ""  # the innermost listed class that has all of its operations


class LineShare(NamedTuple):
    line: SourceLine
    operations: int


class Loop(NamedTuple):
    line: SourceLine
    operations: int
    repeats: int
    callee: str  # the function or module class that has most of its body, if one has


class GraphShape(Fact):
    MARKER = "pt2.graph.operations"

    operations: int = stored(MARKER, 0, always=True)
    modules: tuple[ModuleShare, ...] = stored("pt2.graph.modules", (), records(ModuleShare))
    lines: tuple[LineShare, ...] = stored("pt2.graph.lines", (), records(LineShare))
    loops: tuple[Loop, ...] = stored("pt2.graph.loops", (), records(Loop))
    # The lines that apply a custom `autograd.Function`.
    functions: tuple[SourceLine, ...] = stored("pt2.graph.functions", (), records(SourceLine))


def operations_in(compile: Compile) -> int:
    """A log has only PyTorch's own count."""
    if graph := compile.one(GraphShape):
        return graph.operations
    count = (compile.one(CompilationMetrics) or CompilationMetrics()).fields.get("graph_op_count")
    return count if type(count) is int else 0


class TracedLine(NamedTuple):
    line: SourceLine
    seconds: float


class TracingTime(Fact):
    """By the innermost line of the user's, estimated from samples."""

    MARKER = "pt2.tracing.lines"

    lines: tuple[TracedLine, ...] = stored(MARKER, (), records(TracedLine))


class CodeParser(Parser):
    """Keeps the traced functions, since a stack has only their bare names."""

    EVENTS = (Traced,)

    def take(self, event: Traced, draft: Draft, phases: Sequence[str]) -> None:
        draft.notes[CodeParser] = event.code


def _line_of(frame: Frame, draft: Draft) -> SourceLine:
    """With its function's class, where Python tells that."""
    bare = resumed_function(frame.function)[0]
    around = [
        (code.co_firstlineno, getattr(code, "co_qualname", bare))
        for code in draft.notes.get(CodeParser, ())
        if code.co_filename == frame.file
        and code.co_firstlineno <= frame.line
        and resumed_function(code.co_name)[0] == bare
    ]
    name = max(around)[1].rpartition("<locals>.")[2] if around else bare
    return draft.redactor.line(frame._replace(function=name))


class TracingParser(Parser):
    EVENTS = (TracingSampled,)

    def take(self, event: TracingSampled, draft: Draft, phases: Sequence[str]) -> None:
        samples = draft.notes.setdefault(TracingParser, Counter())
        if "bytecode_tracing" in phases[-1:] and (event.frame in samples or len(samples) < 256):
            samples[event.frame] += event.weight

    def finish(self, draft: Draft) -> None:
        if samples := draft.notes.get(TracingParser):
            tracing = draft.compile.stages.get("dynamo", 0) - draft.compile.root.self_time
            each = max(tracing, 0) / samples.total()
            top = [(frame, count) for frame, count in samples.most_common(MAX_ROWS) if frame]
            lines = [TracedLine(_line_of(f, draft), round(count * each, 3)) for f, count in top]
            draft.facts += [TracingTime(tuple(lines))] if lines else []


class GraphParser(Parser):
    EVENTS = (GraphCaptured,)

    def take(self, event: GraphCaptured, draft: Draft, phases: Sequence[str]) -> None:
        operations = event.operations
        shape = GraphShape(len(operations))
        applied = (each for each in operations if each.name.startswith("autograd_function_apply"))
        places = filter(None, (users_frame(frames_in(each.stack)) for each in applied))
        shape.functions = tuple(map(draft.redactor.line, list(dict.fromkeys(places))[:MAX_ROWS]))
        stacks = {text: frames_in(text) for text in {each.stack for each in operations}}
        users = {text: [f for f in stack if is_users(f.file)] for text, stack in stacks.items()}
        lines = Counter(users[each.stack][-1] for each in operations if users[each.stack])
        shape.modules = _modules(_with_own_module(operations, draft))
        draft.notes[GraphParser] = shape, lines.most_common(MAX_ROWS)
        loops = _loops(operations, users)[:2]
        shape.loops = tuple(Loop(draft.redactor.line(loop[0]), *loop[1:]) for loop in loops)

    def finish(self, draft: Draft) -> None:
        if GraphParser in draft.notes:
            shape, lines = draft.notes[GraphParser]  # the traced code is told after the graph
            shape.lines = tuple(LineShare(_line_of(frame, draft), n) for frame, n in lines)
            draft.facts.append(shape)


def _with_own_module(operations: Sequence[Operation], draft: Draft) -> Sequence[Operation]:
    """After a break a submodule's `forward` is a frame, and PyTorch lists only what it calls."""
    owner, _, method = draft.compile.label.rpartition(".")
    # A piece that resumes the method need not have the module among its variables.
    is_of_module = draft.subject.module_class or draft.compile.function.resume_line
    if not (draft.subject.is_nested and is_of_module and owner and method == "forward"):
        return operations
    own = {"": ("", draft.subject.module_class or owner)}
    return [each._replace(modules=own | dict(each.modules)) for each in operations]


def _class_name(kind: object) -> str:
    return str(getattr(kind, "__name__", kind)).rpartition(".")[2]


def _modules(operations: Sequence[Operation]) -> tuple[ModuleShare, ...]:
    if not any(each.modules for each in operations):
        return ()
    sizes: dict[object, dict[str, Sizes]] = defaultdict(lambda: defaultdict(list))
    for each in operations:
        for kind, path in {kind: path for path, kind in each.modules.values()}.items():
            sizes[kind][path].append(each.sizes)
    totals = {kind: sum(map(len, found.values())) for kind, found in sizes.items()}
    listed = sorted(totals, key=lambda kind: -totals[kind])[:MAX_ROWS]
    # The listed classes around each operation, outermost first.
    chains = Counter(tuple(kind for _, kind in each.modules.values()) for each in operations)
    own, outer = Counter[object](), dict[object, list[object]]()
    for chain, count in chains.items():
        kinds = [kind for kind in chain if kind in listed]
        own.update(dict.fromkeys(kinds[-1:], count))
        for kind in set(kinds):
            before = kinds[: kinds.index(kind)]
            outer[kind] = [each for each in outer.get(kind, before) if each in before]
    return tuple(
        ModuleShare(
            _class_name(kind),
            totals[kind],
            len(sizes[kind]),
            _variants(sizes[kind]),
            own[kind],
            "".join(map(_class_name, outer[kind][-1:])),
        )
        for kind in listed
    )


def _variants(instances: Mapping[str, Sizes]) -> int:
    """Blocks that no one list holds are seldom built alike, even where their graphs are equal."""
    places: dict[str, list[Sizes]] = defaultdict(list)
    for path, sizes in instances.items():
        places[re.sub(r"\d+", "", path)].append(sizes)
    return sum(map(_distinct, places.values()))


def _distinct(instances: Collection[Sizes]) -> int:
    """One whose sizes were not all read differs only by its number of operations."""
    known = {tuple(sizes) for sizes in instances if None not in sizes}
    return len(known) + len(set(map(len, instances)) - set(map(len, known)))


def _loops(
    operations: Sequence[Operation], users: dict[str, list[Frame]]
) -> list[tuple[Frame, int, int, str]]:
    """A loop over the layers of a model is none: each of its operations is in another module."""
    if len(operations) < LEAST_REPEATS:
        return []
    header_of = functools.cache(_loop_around)
    bodies: dict[Frame, Counter[object]] = defaultdict(Counter)
    callees: dict[Frame, Counter[str]] = defaultdict(Counter)
    in_inner: dict[Frame, set[object]] = defaultdict(set)
    for each in operations:
        stack, innermost = users[each.stack], list(each.modules.values())[-1:]
        for depth, frame in enumerate(stack):
            if header := header_of(frame):
                kind = each.name.rstrip("0123456789").rstrip("_")
                step = (each.stack, kind, *(path for path, _ in innermost))
                bodies[header][step] += 1
                # Each round of a loop in a callee would count as one of this loop's.
                if any(map(header_of, stack[depth + 1 :])):
                    in_inner[header].add(step)
                callee = stack[depth + 1].function if stack[depth + 1 :] else ""
                callees[header][callee] += 1
    found = []
    for header, body in bodies.items():
        # A few operations may run only in the first or the last round.
        own = [count for step, count in body.items() if step not in in_inner[header]]
        counts = [count for count in own if count >= LEAST_REPEATS]
        if 2 * sum(counts) > sum(own):
            repeats = math.gcd(*counts) if math.gcd(*counts) >= LEAST_REPEATS else min(counts)
            found.append((header, body.total(), repeats, callees[header].most_common(1)[0][0]))
    return sorted(found, key=lambda loop: -loop[1])


def _loop_around(frame: Frame) -> Frame | None:
    """By indentation, since the stack has only the line in the loop's body."""
    indent = math.inf
    for number in range(frame.line, max(frame.line - 200, 0), -1):
        text = linecache.getline(frame.file, number)[:200]
        if text.strip() and (own := len(text) - len(text.lstrip())) < indent:
            if text.lstrip().startswith(("def ", "async def ", "class ")):
                return None
            if ("for" in text or "while" in text) and {"for", "while"} & set(words_in(text)):
                return frame._replace(line=number)
            indent = own
    return None
