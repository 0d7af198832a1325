"""A graph break, and the tracing that it threw away."""

import re
from collections.abc import Iterable, Sequence

from otel_pt2.shared.facts.break_kinds import hints_in, id_of
from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.facts.wrapper import MainSubmodule
from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model import names, vocabulary
from otel_pt2.shared.model.code import NOWHERE, Frame, Place, SourceLine
from otel_pt2.shared.model.compiles import Fact, Measurement, Metric
from otel_pt2.shared.model.events import GraphBreakReported
from otel_pt2.shared.model.messages import cut, frames_in
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.source_text import branch_after, counters_after
from otel_pt2.shared.model.stored import LINE, stored

MAX_GRAPH_BREAKS = 64  # in one compile

TYPE = "pt2.graph_break.type"
BREAKS = Metric("pt2.graph_breaks", "{break}", "Graph breaks", (TYPE,), (("other",),), limit=16)

OWN_STACK = "\nTraceback (most recent call last)"  # PyTorch's frames follow it

_PLACE = re.compile(r"Graph break in user code at (.{1,1000}):(\d{1,9})")
_REASON = re.compile(r"Reason: (.*)")
_EXPLANATION = re.compile(r"\n  Explanation:(.*)")
_HINT = re.compile(r"\n  Hint: (.*)")
_LINK = re.compile(r"\n For more details about this graph break, please visit: (https://\S+)")
_OPERATOR = re.compile(r"\n  Higher Order Operator: (\S+)")
_CALLEES = [
    re.compile(pattern)
    for pattern in (
        r"context: method: <(?:Root)?(Logger) .{0,200}?>\.(\w+), args",
        r"context: module: ([\w.]+), qualname: ([\w.<>]+)",
        r"context: qualname: ([\w.<>]+), name",
        r"trace builtin operator `(\w+)`",
        r"trace method `(?=\w+` of class `([\w.]+)`)(\w+)",
        r"`(time\.\w+)\(\)`",
        r"(numpy) function <\w+ (?:function )?(\w+)",
        r"[Oo]perator(?: `|: )aten\.(\w+)",
        r"Reason: (?:builtin: |call_function BuiltinVariable\()(\w+)",
    )
]


class GraphBreak(Fact):
    EVENT = "pt2.graph_break"

    type: str = stored(TYPE)
    reason: str = stored("pt2.graph_break.reason")
    hint: str = stored("pt2.graph_break.hint")  # PyTorch's own first hint
    wasted_time: float = stored("pt2.graph_break.wasted_time", 0.0, always=True)
    function: str = stored(names.CODE_FUNCTION)
    file: str = stored(names.CODE_FILE)
    line: int = stored(names.CODE_LINE, 0)
    users_line: SourceLine = stored("pt2.graph_break.user_line", NOWHERE, LINE)  # the innermost
    depth: int = stored("pt2.graph_break.depth", 0)  # calls between the compiled frame and it
    callee: str = stored("pt2.graph_break.callee")  # what Dynamo could not trace, by name
    within: str = stored("pt2.graph_break.within")  # `loop`, or an operator such as `checkpoint`
    link: str = stored("pt2.graph_break.link")  # PyTorch's page about this kind
    id: str = stored("pt2.graph_break.id")  # PyTorch's, such as `gb0124`
    hints: tuple[str, ...] = stored("pt2.graph_break.hints", ())  # those that name a cure
    # Such as `self.steps`, which the user's function counts up after the break.
    counters: tuple[str, ...] = stored("pt2.graph_break.counters", ())
    # A line of that function which branches on the value that the breaking line reads.
    branch_line: int = stored("pt2.graph_break.branch_line", 0)

    def place_in(self, function: Place) -> Place:
        """An old log gives a break no line of its own."""
        return Place(self.file, self.line) if self.line else function

    def measure(self) -> Iterable[Measurement]:
        return [(BREAKS, (self.type,), 1)]


class GraphBreakParser(Parser):
    EVENTS = (GraphBreakReported,)

    def take(self, event: GraphBreakReported, draft: Draft, phases: Sequence[str]) -> None:
        known, draft.redactor = draft.all(GraphBreak), draft.redactor.knowing(event.strings)
        if (main := event.submodule) and not known:
            is_shown = (
                main.is_spelled or vocabulary.has(main.name) or not draft.redactor.masks_values
            )
            draft.facts.append(MainSubmodule(main.name if is_shown else names.MASK, main.classes))
        new = _parse(event.text, draft.redactor, draft.compile.function.name)
        new.time_ns = event.time_ns
        if any((new.file, new.line, new.function) == (b.file, b.line, b.function) for b in known):
            return
        if len(known) < MAX_GRAPH_BREAKS:
            draft.facts.append(new)
        else:
            count_dropped("event", "limit")


def _parse(text: str, redactor: Redactor, compiled: str) -> GraphBreak:
    """`compiled` is the name of the frame that Dynamo was compiling."""
    report = redactor.cut(text.partition(OWN_STACK)[0])
    stack = frames_in(report)
    redactor.learn_names(report)
    redactor.spelled.add(names=(callee := callee_in(report, redactor)).split("."))
    place = stack[-1] if stack else Frame("", "", 0)
    if match := _PLACE.search(report):
        file, line = match[1], int(match[2])
        there = [frame for frame in stack if frame.place == (file, line)]
        place = there[-1] if there else Frame("", file, line)
    # The stack starts with the callers of the compiled frame.
    own = [i for i, frame in enumerate(stack) if frame.function == compiled.rpartition(".")[2]]
    hint, link, operator = _HINT.search(report), link_in(report), _OPERATOR.search(report)
    reason, own_line = reason_of(report), redactor.users_line_in(report)
    if reason[:1] == reason[-1:] == "'":  # old versions printed some reasons as a key error does
        reason = reason[1:-1]
    return GraphBreak(
        id=id_of(link, reason),
        hints=hints_in(report, redactor),
        type=kind_of(report),
        reason=redactor.message(reason),
        hint=redactor.message(hint[1]) if hint else "",
        function=place.function,
        file=redactor.text(place.file),
        line=place.line,
        users_line=own_line,
        counters=tuple(counters_after(*own_line.place)[:4]) if own_line.text else (),
        branch_line=branch_after(*own_line.place) if own_line.text else 0,
        depth=len(stack) - 1 - own[-1] if own else 0,
        callee=callee,
        within=operator[1].rpartition(".")[2]
        if operator
        else "loop" * ("in a for/while loop" in report or "break in loop" in report),
        link=link,
    )


def link_in(report: str) -> str:
    return found[1] if (found := _LINK.search(report)) else ""


def callee_in(report: str, redactor: Redactor) -> str:
    if not (found := next(filter(None, (pattern.search(report) for pattern in _CALLEES)), None)):
        return ""
    name = ".".join(found.groups())
    return (name if found[1] == "Logger" else redactor.qualified(name))[:120]


def kind_of(message: str) -> str:
    """PyTorch's short kind, the line before the explanation. Older free text has none."""
    before, found, _ = _OPERATOR.sub("", cut(message)).partition("\n  Explanation:")
    line = before.rstrip().rpartition("\n")[2].rpartition("Reason: ")[2]
    return line.removeprefix("Unsupported: ").strip()[:100] if found and line else "other"


def reason_of(message: str) -> str:
    """The kind and its explanation, without the debug context, which holds the job's values."""
    message = cut(message)
    if explanation := _EXPLANATION.search(message):
        return ": ".join(filter(None, (kind_of(message), explanation[1].strip())))
    reason = _REASON.search(message)
    return reason[1] if reason else message.strip().partition("\n")[0]
