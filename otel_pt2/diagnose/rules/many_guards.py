"""Thousands of guards run on every call, most of them on one container.

Dynamo checks each item of a list or a dictionary that the code has read, on every call. That can
cost more than the graph saves. Work on the container outside the compiled code, or keep its values
in one tensor.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.graph import operations_in
from otel_pt2.facts.guard_count import LEAST_GUARDS, ManyGuards
from otel_pt2.model.code import is_users
from otel_pt2.model.findings import Finding, Urgency


class TooManyGuards(Rule):
    KIND = "slow_guards"

    def check(self, case: Case) -> Iterator[Finding]:
        for each in (piece.compile for piece in case.pieces):
            found = each.one(ManyGuards)
            if not found or not (found.line.line or is_users(each.function.file)):
                continue
            # A large graph has a guard for each of its inputs, and is worth them.
            if found.on_source >= max(LEAST_GUARDS, found.count / 2, 2 * operations_in(each)):
                name = found.source.name or "the container"
                yield self.finding(
                    each,
                    f"{found.count:,} guards run on every call of {each.label}",
                    found.line if found.line.line else case.compiled_at,
                    Cure(
                        f"Work on {name} outside the compiled code and pass in the result, or keep "
                        "its values in one tensor."
                    ),
                    subject=f"{name} ({found.on_source:,} guards)",
                    costs={each.ids: each.stages.get("guards", 0)},
                    urgency=Urgency.SLOWS_EACH_CALL,
                )
