"""Holds the CPU time of each part of the compiler against what is usual for a graph of that size.

benchmarks/README.md says how the usual was measured.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from otel_pt2.shared.diagnose import settings
from otel_pt2.shared.facts.cost import Cost
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.findings import Fix
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.model.stages import SYMBOLIC

YARDSTICK = 0.00035  # seconds, on the machine that the usual is given for
LEAST_RATIO = 5
LEAST_EXCESS = 2.0  # seconds on that machine


class Part(NamedTuple):
    title: str
    fixed: float  # the usual seconds of CPU for a graph,
    per_node: float  # and for each of its operations and inputs
    cause: str  # what makes it slow, as a rule
    options: Mapping[str, object] = {}  # of Inductor's, which bear on it and keep results

    @property
    def candidates(self) -> list[Fix]:
        return [settings.config(f"torch._inductor.config.{n}", v) for n, v in self.options.items()]


_SHORTER = {"realize_reads_threshold": 1, "realize_opcount_threshold": 8}
_SMALLER = _SHORTER | {"max_fusion_size": 16}
PARTS = {
    SYMBOLIC: Part(
        "symbolic sizes",
        0.3,
        0.01,
        "SymPy is slow on sizes that are divided, reshaped or summed. If the sizes are few, "
        "compile with dynamic=False; or else mark only the dimensions that vary, with "
        "torch._dynamo.mark_dynamic.",
    ),
    "dynamo": Part(
        "Dynamo's tracing of Python",
        0.3,
        0.01,
        "Dynamo interprets all the Python that a call runs, also what makes no operation, such as "
        "a loop over plain data. Do that work outside the compiled code, and pass its result in.",
    ),
    "guards": Part(
        "building guards",
        0.1,
        0.002,
        "Each Python value that the code reads gets a guard. Pass a large container as one tensor, "
        "or read it outside the compiled code.",
    ),
    "aot_autograd": Part(
        "AOTAutograd's tracing",
        0.4,
        0.01,
        "An operation may unfold into very many, as a recurrent layer does for each step, and "
        "unbind or split for each slice. Use another, or run it outside the compiled code.",
    ),
    "partitioning": Part(
        "splitting the forward from the backward",
        0.2,
        0.005,
        "It searches for what to keep for the backward, and longer under an "
        "activation_memory_budget below 1. Compile smaller parts of the model.",
    ),
    "passes": Part(
        "Inductor's graph passes",
        0.4,
        0.006,
        "Some look at every pair of similar operations, and constant folding runs the operations "
        "that need no input.",
        {"pattern_matcher": False, "joint_graph_constant_folding": False},
    ),
    "lowering": Part(
        "Inductor's lowering",
        0.2,
        0.01,
        "Pointwise results are kept as expressions and walked again for each use, so long chains "
        "that share values multiply the work.",
        _SHORTER,
    ),
    "scheduling": Part(
        "Inductor's scheduling",
        0.3,
        0.01,
        "It weighs each pair of operations that could be fused, which is slow where very many read "
        "one tensor, or where each expression is long.",
        _SMALLER | {"reorder_for_peak_memory": False},
    ),
    "code_generation": Part(
        "Inductor's code generation",
        0.3,
        0.02,
        "It grows with the length of each fused kernel, and with the arithmetic of its indices.",
        _SMALLER,
    ),
    "kernel_compile": Part(
        "compiling kernels",
        2.5,
        0.06,
        "One very long fused kernel, or very many kernels, keep the compiler busy.",
        _SMALLER | {"unroll_reductions_threshold": 1},
    ),
}


class Share(NamedTuple):
    """One part's time in one compile."""

    part: str
    seconds: float
    size: int
    ratio: float | None  # to the usual, where there is one
    is_excessive: bool


def shares_of(compile: Compile, compiles: Mapping[SpanIds | None, Compile]) -> Iterator[Share]:
    """`compiles` has its forward, if it is a backward."""
    if not (cost := compile.one(Cost)) or cost.yardstick <= 0:
        return
    forward = compiles.get(compile.linked("forward"))
    # A backward has about two operations for each of its forward's.
    size = 2 * (forward.one(Cost) or Cost()).size if forward else cost.size
    for name, seconds in cost.parts.items():
        if name not in PARTS or not size:
            yield Share(name, seconds, size, None, False)
            continue
        cpu = seconds * cost.cpu_share
        if name == "kernel_compile":  # other processes do it, and may wait for a core
            cpu = min(cpu, compile.tools_cpu_time or cpu)
        cpu *= YARDSTICK / cost.yardstick
        usual = PARTS[name].fixed + PARTS[name].per_node * size
        is_excessive = cpu >= max(LEAST_RATIO * usual, usual + LEAST_EXCESS)
        yield Share(name, seconds, size, cpu / usual, is_excessive)
