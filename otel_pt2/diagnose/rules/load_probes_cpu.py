"""Loading an AOTInductor package runs the C++ compiler, only to test the CPU.

PyTorch compares the package's vector instructions with this machine's, and finds those by building
and running small programs. The result is used for a warning alone.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose import settings
from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.cpu_probe import probe_seconds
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
        if load and load.source == AOTI_PACKAGE and (seconds := probe_seconds(each)) >= 0.1:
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
