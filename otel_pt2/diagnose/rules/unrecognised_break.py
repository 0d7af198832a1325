"""A graph break of a kind that no rule knows.

The finding has PyTorch's explanation, its hints, and the link to its page. Nobody has checked the
hints for your job, and some would change what it computes. Where PyTorch's cure is only a link, as
for an operator with no fake kernel, the finding has it in words.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.break_rule import BreakRule, cure_for, kind_of
from otel_pt2.diagnose.case import Break, Case
from otel_pt2.diagnose.known_errors import CURES
from otel_pt2.diagnose.rule import Cure
from otel_pt2.facts.job_failure import kind_of_error
from otel_pt2.model.code import is_users
from otel_pt2.model.findings import Finding, Urgency
from otel_pt2.model.words import first_line


class UnrecognisedBreak(BreakRule):
    WHAT = "a cause that is not recognised"

    def recognises(self, each: Break) -> bool:
        return True

    def cure(self, each: Break, case: Case) -> Cure:
        if known := CURES.get(kind_of_error(each.fact.reason)):
            return known
        advice = "No rule knows this kind. If you can, run that line outside the compiled code."
        return Cure(advice, hints=each.fact.hints, is_known=False)

    def check(self, case: Case) -> Iterator[Finding]:
        while case.breaks:  # each kind has its own explanation
            same = [each for each in case.breaks if kind_of(each) == kind_of(case.breaks[0])]
            kind = same[0].fact.reason[:80] if same[0].fact.type == "other" else same[0].fact.type
            title = f"Graph break in {case.entry.label}, not recognised: {first_line(kind)}"
            finding = self.report(case, same, title, cure_for(same, case))
            finding.saving = None
            for eager in (p.compile for p in same[0].hit if p.compile.outcome == "fallback"):
                finding.effect = f"All of {eager.label} runs eagerly."
                if is_users(eager.function.file) or eager is case.entry:
                    finding.urgency = min(finding.urgency, Urgency.RUNS_EAGERLY)
            yield finding
