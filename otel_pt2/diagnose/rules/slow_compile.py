"""One part of the compiler took far longer than is usual for a graph of that size.

Each part's CPU time is scaled by this machine's speed, and held against the usual for as many
operations and inputs. The finding names the part, and what makes it slow as a rule, which need not
be your cause. Where Inductor has settings for that part, `otel-pt2 try` measures them. They are not
in the block to paste, and no saving is claimed. A log has no samples, and gets no such finding.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.cost import PARTS, Share, shares_of
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.graph import GraphShape, TracingTime
from otel_pt2.facts.kernels import Kernel
from otel_pt2.model.code import SourceLine
from otel_pt2.model.compiles import Compile
from otel_pt2.model.findings import Finding
from otel_pt2.model.spans import SpanIds
from otel_pt2.model.stages import SYMBOLIC
from otel_pt2.model.words import count, duration, listed


class SlowCompile(Rule):
    KIND = "slow_compile"
    VERDICT = "suggested"

    def check(self, case: Case) -> Iterator[Finding]:
        compiles: dict[SpanIds | None, Compile] = {p.compile.ids: p.compile for p in case.pieces}
        found = [
            (c, s) for c in compiles.values() for s in shares_of(c, compiles) if s.is_excessive
        ]
        if not found:
            return
        each, worst = max(found, key=lambda pair: pair[1].seconds)
        forward, part = compiles.get(each.linked("forward"), each), PARTS[worst.part]
        costs = {c.ids: sum(s.seconds for other, s in found if other is c) for c, _ in found}
        advice = part.cause
        if options := listed((f"{name}={value}" for name, value in part.options.items()), ", "):
            advice += (
                f" These settings of torch._inductor.config bear on it: {options}. None is sure to "
                "help, and each can slow the steps: otel-pt2 try measures them."
            )
        yield self.finding(
            each,
            f"{forward.label}: {part.title} took {worst.ratio:,.0f} times the usual",
            _line(forward, worst, case),
            Cure(advice),
            key=forward.label,
            subject=_subject(each, [share for other, share in found if other is each]),
            costs=costs,
            candidates=tuple(part.candidates),
        )


def _subject(compile: Compile, shares: list[Share]) -> str:
    shares = sorted(shares, key=lambda share: -share.seconds)
    spent = listed((f"{duration(s.seconds)} in {PARTS[s.part].title}" for s in shares), " and ")
    told = f"{spent}, for a graph of about {count(shares[0].size, 'operation')} and inputs."
    kernels = [each for each in compile.all(Kernel) if each.step == "compile" and not each.folded]
    if kernels and shares[0].part == "kernel_compile":
        slowest = max(kernels, key=lambda kernel: kernel.seconds)
        told += f" The slowest kernel is {slowest.name}, with {duration(slowest.seconds)}."
    return told


def _line(forward: Compile, share: Share, case: Case) -> SourceLine:
    """The one that was traced longest, or that has the largest part of the graph."""
    graph, traced = forward.one(GraphShape) or GraphShape(), forward.one(TracingTime)
    if share.part == "dynamo" and traced and traced.lines:
        return traced.lines[0].line
    large = [loop.line for loop in graph.loops if 2 * loop.operations >= graph.operations]
    large += [line for line, _ in graph.lines]
    return large[0] if large and share.part != SYMBOLIC else case.compiled_at
