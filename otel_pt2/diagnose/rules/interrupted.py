"""The process ended in the middle of a compile, or is still in it.

Usually someone cancelled the job, or a limit or a pre-emption did, so this is listed as expected.
It is the first finding only if the compile was stuck: its last two `pt2.stall` spans have the same
stack, which the finding shows. For a killed compile, the time is a lower bound.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.progress import Progress, Stall
from otel_pt2.model.code import SourceLine
from otel_pt2.model.findings import Finding, Urgency
from otel_pt2.model.words import duration, listed

_STOPPED = Cure(
    "If nobody meant to stop it, allow it more time or memory, or compile a smaller part."
)
_STUCK = Cure("See what the last line waits for, such as a compile worker, a lock or another rank.")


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
            stalls = sorted(each.all(Stall), key=lambda stall: stall.age)
            stack = stalls[-1].stack if stalls else ""
            still = [stall.age for stall in stalls if stall.stack == stack]
            title = f"{each.label} was still compiling when the process ended"
            # A phase of the user's own may well wait on one line.
            if is_stuck := len(stalls) > 1 and stalls[-2].stack == stack and each.kind != "other":
                title = f"{each.label} was stuck on one line for {duration(still[-1] - still[0])}"
            yield self.finding(
                each,
                title,
                SourceLine(each.label, *each.function.users_place),
                _STUCK if is_stuck else _STOPPED,
                verdict="fix" if is_stuck else "expected",
                subject=listed(phases[-1:]),
                effect=effect.strip(),
                stack=stack,
                costs={each.ids: each.seconds},
                urgency=Urgency.ENDED_THE_JOB,
            )
