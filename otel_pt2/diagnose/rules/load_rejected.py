"""What an earlier process had compiled could not be loaded.

The file may be damaged, or made for another version of Python or PyTorch, another GPU, or source
that has changed since. vLLM and `load_cache_artifacts` only log a warning and compile again.
PyTorch's other loaders raise an exception.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.diagnose.rules import other_cpu
from otel_pt2.facts.failure import BuiltForOtherCpu
from otel_pt2.facts.load import Load
from otel_pt2.model.findings import Finding, Urgency

_CURE = Cure(
    "Make it again from this source, with the same versions and on the same type of machine, and "
    "ship that."
)


class LoadRejected(Rule):
    KIND = "load"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        each = case.entry
        if (load := each.one(Load)) and load.result == "rejected":
            has_raised = each.outcome == "error"
            yield self.finding(
                each,
                f"The {each.label.replace('load ', 'load of ', 1)} was rejected",
                load.line,
                other_cpu.CURE if each.one(BuiltForOtherCpu) else _CURE,
                subject=load.reason,
                effect="" if has_raised else "The job went on without it.",
                costs={each.ids: each.seconds},
                urgency=Urgency.ENDED_THE_JOB if has_raised else Urgency.SLOWS_COMPILING,
            )
