"""A Python number changes from call to call.

The first compile takes an argument or a global for a constant. An integer argument can be declared
dynamic. A float, a global, and any number that is used as a count or an index should be a tensor,
or stay outside the compiled code.
"""

from __future__ import annotations

from otel_pt2.diagnose import settings, syntax
from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.change_rule import ChangeRule
from otel_pt2.diagnose.rule import Cure, joined_cures
from otel_pt2.diagnose.sizes import maker_in_words
from otel_pt2.diagnose.waves import Culprit
from otel_pt2.facts.aspects import Aspect, is_number, is_whole


class VaryingNumber(ChangeRule):
    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect is Aspect.VALUE and is_number(culprit.change.before)

    def title(self, culprit: Culprit) -> str:
        return f"the number {culprit.name} changes"

    def cure(self, culprits: list[Culprit], case: Case) -> Cure:
        return joined_cures(list(map(_cure, culprits)))


def _cure(culprit: Culprit) -> Cure:
    name, source = culprit.name, culprit.change.source
    is_integer = is_whole(culprit.change.before)
    if is_integer and (culprit.is_pinned or syntax.counts_with(name, culprit.statement)):
        if culprit.change.origin.line:
            return Cure(
                f"The line that needs the very value of {name} is "
                f"{maker_in_words(culprit.change)}, so no setting helps. Keep it to a few values."
            )
        return Cure(
            f"Line {culprit.line.line} needs the very value of {name}, as a count or an index, so "
            "no setting helps. Do that step outside the compiled code, and compile what it repeats "
            "or picks."
        )
    may_vary = any(wave.is_spared_by_dynamic_sizes is not False for wave in culprit.waves)
    if is_integer and may_vary and source.scope == "L" and (fix := settings.dynamic([source])):
        return Cure("Declare it dynamic. Kernels that use it can be a little slower.", fix)
    return Cure(
        f"Keep {name} in a tensor, made outside the compiled code: its value is then an input of "
        "the graph and not a constant in it. Arithmetic with it then has a tensor's precision. If "
        "a branch or an operator needs it as a Python number, as dropout needs its rate, write "
        "that step with tensor operations or move it out of the compiled code."
    )
