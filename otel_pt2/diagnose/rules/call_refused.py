"""A function that was compiled ahead of time was called with inputs that it was not made for.

Such a function holds one version and cannot recompile, so the call raises `RuntimeError`. A server
that catches the exception fails those requests, and nothing else shows it.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.load import RefusedCall
from otel_pt2.model.findings import Finding, Urgency

_CURE = Cure(
    "Compile it again for these inputs too. If a size varies, mark it with "
    "torch._dynamo.mark_dynamic on the example input before aot_compile()."
)


class CallRefused(Rule):
    KIND = "error"

    def check(self, case: Case) -> Iterator[Finding]:
        each = case.entry
        for refused in each.all(RefusedCall)[:1]:
            yield self.finding(
                each,
                f"A call of {each.label.removeprefix('runtime ')} failed its guards, and raised",
                refused.line,
                _CURE,
                subject=refused.guard,
                urgency=Urgency.ENDED_THE_JOB,
            )
