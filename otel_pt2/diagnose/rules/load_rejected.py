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
_IN_ENGINES = Cure(
    "The engine has saved a new one in its place. If you ship the cache, make it again with the "
    "same source and versions. If each start is rejected alike, the fault is the engine's own."
)


class LoadRejected(Rule):
    KIND = "load"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        each = case.entry
        if (load := each.one(Load)) and load.result == "rejected":
            has_raised = each.outcome == "error"
            costs, cure, effect = {each.ids: each.seconds}, _CURE, "The job went on without it."
            if again := case.job.caching.replacements.get(each.ids):
                costs[again.ids] = again.seconds
                cure, effect = _IN_ENGINES, "It was compiled again."
            yield self.finding(
                each,
                f"The {each.label.replace('load ', 'load of ', 1)} was rejected",
                load.line,
                other_cpu.CURE if each.one(BuiltForOtherCpu) else cure,
                subject=load.reason,
                effect="" if has_raised else effect,
                costs=costs,
                urgency=Urgency.ENDED_THE_JOB if has_raised else Urgency.SLOWS_COMPILING,
            )
