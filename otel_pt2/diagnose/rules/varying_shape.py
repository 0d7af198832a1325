"""Inputs vary in size, and Dynamo finds that out one dimension at a time.

The first compile is for exact sizes, and each dimension that then changes is a recompile. Drop a
short last batch, or declare all of them dynamic from the start. Marking only some inputs
with `mark_dynamic` can raise, so the fix names every one that varied. Where a size of 1 is among
them and cannot be made dynamic, the fix is to pad. The guards of the dynamic version are tried on
the earlier sizes, and the finding promises only the compiles that they allow. It states a saving
only if the job made that one dynamic compile, since its price is not known otherwise.
"""

from __future__ import annotations

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.change_rule import ChangeRule
from otel_pt2.diagnose.rule import Cure
from otel_pt2.diagnose.sizes import cure_for_sizes
from otel_pt2.diagnose.waves import Culprit
from otel_pt2.facts.aspects import SHAPES


class VaryingShape(ChangeRule):
    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect in SHAPES

    def title_for_all(self, culprits: list[Culprit]) -> str:
        first, *others = {each.name: None for each in culprits}
        if not others:
            return f"the size of {first} varies"
        rest = f"{len(others)} more inputs" if others[1:] else others[0]
        return f"the sizes of {first} and {rest} vary"

    def cure(self, culprits: list[Culprit], case: Case) -> Cure:
        return cure_for_sizes(culprits, case)
