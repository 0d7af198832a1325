"""The process ended in the middle of a compile.

It was interrupted or killed, perhaps by a timeout or for lack of memory. The finding says where the
compile was last seen. For a killed one, its time is a lower bound.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.progress import Progress
from otel_pt2.model.code import SourceLine
from otel_pt2.model.findings import Finding, Urgency
from otel_pt2.model.words import listed


class Interrupted(Rule):
    KIND = "interrupted"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        for each in (p.compile for p in case.pieces if p.compile.outcome == "interrupted"):
            phases = [p.name for p in each.phases if p.interrupted and not p.concurrent]
            phases = phases or [each.phase_name] * bool(each.phase_name)
            effect = "".join(f"It was last seen in {name}. " for name in phases[-1:])
            if each.one(Progress):
                effect += "The job was killed or is still running, so the time is a lower bound."
            yield self.finding(
                each,
                f"{each.label} was still compiling when the process ended",
                SourceLine(each.label, *each.function.users_place),
                Cure(
                    "Its last phases show how far it got. If it was killed, allow it more time or "
                    "memory, or compile a smaller part."
                ),
                subject=listed(phases[-1:]),
                effect=effect.strip(),
                costs={each.ids: each.seconds},
                urgency=Urgency.ENDED_THE_JOB,
            )
