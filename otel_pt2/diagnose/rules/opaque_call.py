"""A call that Dynamo cannot look into breaks the graph.

A function of a C extension, a clock, a file or a random generator of NumPy has no Python to trace.
Call it outside the compiled code and pass its result in. If it works on tensors, wrap it in a
custom operator. A `class` statement is such a call too: define the class once, outside. These kinds
of break have many causes, so PyTorch's hints are passed on.
"""

from __future__ import annotations

from otel_pt2.diagnose.break_rule import BreakRule
from otel_pt2.diagnose.case import Break, Case
from otel_pt2.diagnose.rule import Cure
from otel_pt2.facts import break_kinds as kinds

_OF_A_CLASS = kinds.CLASS, kinds.CLASS_CALL


class OpaqueCall(BreakRule):
    WHAT = "a call that Dynamo cannot trace"
    IDS = (
        *(kinds.SKIPPED_CALL, kinds.SKIPPED_INLINE, kinds.FUNCTION_CALL, kinds.METHOD_CALL),
        *(kinds.BUILTIN, kinds.NON_TENSOR, kinds.CLOCK, kinds.GENERATOR),
        *(kinds.NUMPY, kinds.NUMPY_RANDOM, *_OF_A_CLASS),
    )

    def cure(self, each: Break, case: Case) -> Cure:
        if each.fact.id in _OF_A_CLASS:
            return Cure(
                "That is the definition of a class. Define it once, outside the compiled code. "
                "What it took from the function around it has to be passed to it."
            )
        return Cure(
            f"Call {each.fact.callee or 'it'} outside the compiled code, and pass its result in. "
            "If it computes on tensors, wrap it with torch.library.custom_op.",
            hints=each.fact.hints,
        )
