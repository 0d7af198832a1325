"""Calls differ in grad mode, inference mode, autocast or a setting of the process.

A warm-up under `inference_mode` does not serve a request under `no_grad`, and one without autocast
does not serve one with it. Make every call, the warm-up included, under the same modes. For a
setting such as the number of threads, the finding has your line that sets it, if that is in the
file that compiles or calls the function.
"""

from __future__ import annotations

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.change_rule import ChangeRule
from otel_pt2.diagnose.rule import Cure
from otel_pt2.diagnose.waves import Culprit, users_line
from otel_pt2.facts.aspects import Aspect
from otel_pt2.facts.setters import SETTERS, line_that_sets
from otel_pt2.model.code import SourceLine
from otel_pt2.model.words import listed


class ModeChange(ChangeRule):
    def recognises(self, culprit: Culprit) -> bool:
        return culprit.aspect is Aspect.MODE

    def title(self, culprit: Culprit) -> str:
        return f"{culprit.name} differs between calls"

    def line(self, culprit: Culprit) -> SourceLine:
        found = line_that_sets(_setter(culprit), culprit.compile)
        return found if found.line else users_line(culprit.compile)

    def cure(self, culprits: list[Culprit], case: Case) -> Cure:
        sentences = [
            f"Call torch.{setter} once, before the first compiled call, and not again. If your own "
            "code does not call it, search your libraries for that name."
            for setter in filter(None, map(_setter, culprits))
        ]
        if modes := listed((each.name for each in culprits if not _setter(each)), " and "):
            sentences.append(
                f"Make every call, the warm-up included, with the {modes} that the real calls "
                "need, and make its inputs that way too. If the calls need different ones, each "
                "needs its compile: changing that changes their results."
            )
        return Cure(" ".join(sentences))


def _setter(culprit: Culprit) -> str:
    return SETTERS.get(culprit.name.replace(" ", "_"), "")
