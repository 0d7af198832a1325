"""Loading an AOTInductor package runs the C++ compiler, only to test the CPU.

PyTorch compares the package's vector instructions with this machine's, and finds those by building
and running small programs. The result is used for a warning alone.
`TORCHINDUCTOR_VEC_ISA_OK=1` skips the large programs. On a CPU with AVX-512, a few small ones for
its extensions still run, and the saving leaves them out.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose import settings
from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.cpu_probe import avoidable_probe_seconds
from otel_pt2.facts.load import AOTI_PACKAGE, Load
from otel_pt2.model.findings import Finding

_CURE = Cure(
    "Tell Inductor to trust what the CPU reports. A later compile in this process then fails if "
    "the C++ compiler is too old for those instructions.",
    settings.variable("TORCHINDUCTOR_VEC_ISA_OK"),
)


class LoadProbesCpu(Rule):
    KIND = "load"
    VERDICT = "suggested"

    def check(self, case: Case) -> Iterator[Finding]:
        each, load = case.entry, case.entry.one(Load)
        if not load or load.source != AOTI_PACKAGE:
            return
        if (seconds := avoidable_probe_seconds(each)) >= 0.1:
            yield self.finding(
                each,
                "Loading the package probes the CPU with the C++ compiler",
                load.line,
                _CURE,
                key="",
                subject=each.label,
                costs={each.ids: seconds},
                saving=seconds,
            )
