"""A Python loop is unrolled into a very large graph.

Dynamo traces every round of a loop, so compile time grows with the number of rounds. Compile the
loop's body and leave the loop in Python, or use one operation over the whole dimension.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case, costs_of
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.graph import GraphShape, Loop
from otel_pt2.model.compiles import Compile
from otel_pt2.model.findings import Finding

LEAST_OPERATIONS = 150
LEAST_REPEATS = 20


def long_loop(case: Case) -> tuple[Compile, GraphShape, Loop] | None:
    graphs = [(p.compile, g) for p in case.pieces if (g := p.compile.one(GraphShape))]
    loops = [(each, graph, loop) for each, graph in graphs for loop in graph.loops[:1]]
    for each, graph, loop in sorted(loops, key=lambda found: -found[2].operations)[:1]:
        is_large = loop.operations >= max(LEAST_OPERATIONS, graph.operations / 2)
        if is_large and loop.repeats >= LEAST_REPEATS:
            return each, graph, loop
    return None


class UnrolledLoop(Rule):
    KIND = "large_graph"

    def check(self, case: Case) -> Iterator[Finding]:
        if case.has_findings and any(piece.breaks for piece in case.pieces):  # mend those first
            return
        if not (found := long_loop(case)):
            return
        (each, graph, loop), costs = found, costs_of(p for p in case.pieces if not p.wave)
        body = loop.callee if loop.callee.isidentifier() and loop.callee != "forward" else ""
        yield self.finding(
            each,
            f"The loop in {loop.line.function} is unrolled {loop.repeats:,} times",
            loop.line,
            Cure(
                f"Compile {body or 'the body of the loop'} and leave the loop in Python. This "
                "trades step time for compile time: nothing is fused across rounds, and each has "
                "the cost of a compiled call. If the rounds do not depend on one another, "
                "operations on whole tensors are better still."
            ),
            subject=f"`{loop.line.text}` makes {loop.operations:,} of "
            f"{graph.operations:,} operations",
            costs=costs,
            saving=0.8 * loop.operations / max(graph.operations, 1) * sum(costs.values()),
        )
