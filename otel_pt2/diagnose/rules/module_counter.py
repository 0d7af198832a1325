"""An integer attribute of a module changes from call to call.

Dynamo takes a module's integers for constants, so a step counter recompiles until the limit.
`allow_unspec_int_on_nn_module` lets it vary, and `dynamic_sources` spares the first recompile.
Raising the limit only adds compiles.
"""

from __future__ import annotations

from otel_pt2.diagnose import settings, syntax
from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.change_rule import ChangeRule
from otel_pt2.diagnose.rule import Cure
from otel_pt2.diagnose.waves import Culprit
from otel_pt2.facts.aspects import Aspect, is_whole
from otel_pt2.model.findings import joined


class ModuleCounter(ChangeRule):
    def recognises(self, culprit: Culprit) -> bool:
        # Any other integer is dynamic from its second value on, unless a line pins it.
        stays_constant = len(culprit.waves) > 1 and not culprit.is_pinned
        return (
            culprit.aspect is Aspect.VALUE
            and is_whole(culprit.change.before)
            and "." in culprit.name
            and (stays_constant or culprit.is_attribute)
            and not culprit.is_pinned
            and not syntax.counts_with(culprit.name, culprit.statement)
        )

    def title(self, culprit: Culprit) -> str:
        return f"{culprit.name} changes from call to call"

    def cure(self, culprits: list[Culprit], case: Case) -> Cure:
        allowed = settings.config("torch._dynamo.config.allow_unspec_int_on_nn_module")
        return Cure(
            "Let a module's integers vary. Kernels that use one can be a little slower.",
            joined([allowed, settings.dynamic(each.change.source for each in culprits)]),
        )
