"""Reading a tensor as a Python number breaks the graph.

`.item()`, `int()` and `float()` end the graph, and the number then reaches the rest of the function
as a constant, which may recompile it for each value. `capture_scalar_outputs` keeps the read in the
graph. `.tolist()` of floats has no such setting: keep the values in a tensor.
"""

from __future__ import annotations

from otel_pt2.diagnose import settings
from otel_pt2.diagnose.break_rule import BreakRule, cure_for_branch, cure_for_counters
from otel_pt2.diagnose.case import Break, Case
from otel_pt2.diagnose.rule import Cure
from otel_pt2.facts import break_kinds as kinds


class ScalarRead(BreakRule):
    WHAT, IDS = "a read of a tensor's value", (kinds.ITEM, kinds.TOLIST, kinds.DATA_OPERATOR)

    def cure(self, each: Break, case: Case) -> Cure:
        if each.fact.id == kinds.TOLIST or each.fact.callee not in ("", "_local_scalar_dense"):
            return Cure("Keep the values in a tensor, and read them after the compiled call.")
        if cure := cure_for_branch(each) or cure_for_counters(each, case):
            return cure
        return Cure(
            "Let Dynamo keep the read in the graph. It still waits for the device, and a branch on "
            "the number still breaks the graph; keeping the value in a tensor avoids both.",
            settings.variable("TORCHDYNAMO_CAPTURE_SCALAR_OUTPUTS"),
        )
