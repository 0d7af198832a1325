"""A cache entry was made on a CPU with other vector instructions, and does not build here.

Inductor's key does not say which instructions a graph's C++ uses. So a folder from another type of
machine hits, and then the C++ compiler fails. `ATEN_CPU_CAPABILITY` has the same effect.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.failure import BuiltForOtherCpu
from otel_pt2.model.findings import Finding, Urgency

CURE = Cure(
    "Make the cache on the type of CPU that will use it, with the same ATEN_CPU_CAPABILITY, and "
    "keep one for each type. With an empty TORCHINDUCTOR_CACHE_DIR, this job compiles it anew."
)


class OtherCpu(Rule):
    KIND = "error"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        for each in (piece.compile for piece in case.pieces):
            if each.outcome == "error" and each.kind != "load" and each.one(BuiltForOtherCpu):
                # PyTorch reports the failure as a bypass too.
                case.bypasses = [pair for pair in case.bypasses if pair[0] is not each]
                yield self.finding(
                    each,
                    f"{each.label} failed on a cache entry from another CPU",
                    case.compiled_at,
                    CURE,
                    subject="Its C++ uses vector instructions that this process does not have.",
                    costs={each.ids: each.seconds},
                    urgency=Urgency.ENDED_THE_JOB,
                )
