"""An operation whose size depends on the data breaks the graph.

Indexing with a mask, `nonzero` and `unique` give a result of unknown size.
`capture_dynamic_output_shape_ops` keeps them in the graph. Working with the mask at full size, as
`torch.where` does, is often faster.
"""

from __future__ import annotations

from otel_pt2.diagnose import settings
from otel_pt2.diagnose.break_rule import BreakRule, cure_for_branch, cure_for_counters
from otel_pt2.diagnose.case import Break, Case
from otel_pt2.diagnose.rule import Cure
from otel_pt2.facts import break_kinds as kinds
from otel_pt2.model.findings import joined


class DataShape(BreakRule):
    WHAT, IDS = "a size that depends on the data", (kinds.DYNAMIC_SHAPE, kinds.ONE_HOT)

    def cure(self, each: Break, case: Case) -> Cure:
        if cure := cure_for_branch(each) or cure_for_counters(each, case):
            return cure
        names = (
            "TORCHDYNAMO_CAPTURE_DYNAMIC_OUTPUT_SHAPE_OPS",
            "TORCHDYNAMO_CAPTURE_SCALAR_OUTPUTS",
        )
        return Cure(
            "Let Dynamo keep the operation in the graph. It still waits for the device, and a "
            "branch on the result's size still breaks the graph; a mask at full size avoids both.",
            joined(map(settings.variable, names)),
        )
