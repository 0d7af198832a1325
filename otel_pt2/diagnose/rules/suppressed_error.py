"""A compile failed, and the function runs eagerly without a word.

With `suppress_errors`, and for a few errors always, Dynamo gives up on a function and goes on. The
finding has the error. Without the setting, or with `fullgraph=True`, it is raised with its stack.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.failures import cause_of, key_of
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.failure import FailedAt, Fallback
from otel_pt2.facts.recompile import LimitHit
from otel_pt2.model.code import is_users
from otel_pt2.model.findings import Finding, Urgency

_SUPPRESSED = "The cause is not recognised. Turn suppress_errors off to get the whole error."
_GIVEN_UP = "The cause is not recognised. Compile with fullgraph=True to get the whole error."


class SuppressedError(Rule):
    KIND = "fallback"

    def check(self, case: Case) -> Iterator[Finding]:
        for piece in case.pieces:
            each, at = piece.compile, piece.compile.one(FailedAt)
            if (found := each.one(Fallback)) and not piece.breaks and not each.one(LimitHit):
                own = is_users(each.function.file) or each is case.entry
                line = at.line if at else case.compiled_at
                yield self.finding(
                    each,
                    f"{each.label} runs eagerly: it could not be compiled",
                    line,
                    Cure(_SUPPRESSED if found.is_suppressed else _GIVEN_UP, hints=found.hints),
                    key=None if at else key_of(found.reason),
                    subject=cause_of(found.reason),
                    reason=found.reason,
                    costs={each.ids: each.seconds},
                    urgency=Urgency.RUNS_EAGERLY if own else Urgency.SLOWS_COMPILING,
                )
