"""The same block is traced and compiled many times in one graph.

A model of identical layers gives a graph with a copy of the layer for each. Compile each layer by
itself: they share one compile. Nothing is then fused across layers, and each adds the small cost of
a compiled call, so steps can get slower. The rule is silent with CUDA graphs, and where the blocks
differ so much that they would reach the recompile limit.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case, costs_of
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.diagnose.rules.unrolled_loop import long_loop
from otel_pt2.facts.graph import GraphShape
from otel_pt2.model.findings import Finding

LEAST_OPERATIONS = 80
LEAST_COPIES = 4
LEAST_OPERATIONS_EACH = 5
MOST_VERSIONS = 6  # of the block's one function, which has a recompile limit of eight
SAVED_SHARE = 0.8  # a process's first compile also pays for imports and for probing the compiler


class RepeatedBlock(Rule):
    KIND = "large_graph"

    def check(self, case: Case) -> Iterator[Finding]:
        graphs = [(p, g) for p in case.pieces if (g := p.compile.one(GraphShape))]
        if not graphs or any(piece.breaks for piece in case.pieces):  # mend those first
            return
        # A call of one block's CUDA graph would overwrite the output of the block before it.
        if case.job.uses_cuda_graphs(case.entry):
            return
        if long_loop(case):  # one large graph is one mistake, and that cure spares more
            return
        piece, graph = max(graphs, key=lambda pair: pair[1].operations)
        for block in graph.modules:
            # A graph with dynamic sizes shows fewer differences between its blocks.
            variants = max(m.variants for _, g in graphs for m in g.modules if m.name == block.name)
            least = max(
                LEAST_OPERATIONS, graph.operations / 2, LEAST_OPERATIONS_EACH * block.instances
            )
            if (
                block.operations >= least
                and block.instances >= LEAST_COPIES * variants > 0
                and variants * len(graphs) <= MOST_VERSIONS
                and block.name not in ("Sequential", "ModuleList")
            ):
                share = block.operations / graph.operations * (1 - variants / block.instances)
                costs = costs_of(p for p in case.pieces if not p.wave)
                yield self.finding(
                    piece.compile,
                    f"{block.name} is traced {block.instances} times in {piece.compile.label}",
                    case.compiled_at,
                    _cure(block.name, case),
                    subject=f"{block.instances} of {block.name} hold {block.operations:,} of "
                    f"{graph.operations:,} operations",
                    costs=costs,
                    saving=SAVED_SHARE * share * sum(costs.values()),
                )
                return


def _cure(kind: str, case: Case) -> Cure:
    advice = (
        f"Compile each {kind} by itself, so that they share one compile. This trades step time "
        "for compile time: nothing is fused across them, and the code around them runs eagerly. "
        "Each step can get slower, so time it before you keep this for a long job."
    )
    if case.library == "diffusers":
        advice += " In diffusers, a model's compile_repeated_blocks() does this."
    call = case.compile_call
    block = call.statement.free_name if call else ""
    if not call or not (compiled := call.in_place(block, case.job.features)):
        return Cure(advice)
    step = "\t" if "\t" in call.statement.indent else "    "
    fix = call.replaced_by(
        f"for {block} in {call.module}.modules():",
        f"{step}if type({block}).__name__ == {kind!r}:",
        f"{step * 2}{compiled}",
    )
    return Cure(advice, fix)
