"""What the rules about a bypassed cache share."""

from __future__ import annotations

import re
from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.model.code import SourceLine
from otel_pt2.model.compiles import Compile
from otel_pt2.model.findings import Finding

# What a hit in each cache would have skipped, beyond what the next cache in line covers.
_STAGES_SKIPPED = {
    "aot_autograd": ("aot_autograd",),
    "fx_graph": ("inductor", "kernel_compile", "autotune"),
}


class BypassRule(Rule):
    """It takes the bypasses whose reason matches `REASON`."""

    KIND = "cache_bypass"
    REASON: str

    def cure(self, match: re.Match[str], case: Case) -> tuple[str, Cure]:
        """The culprit's name, and its cure."""
        raise NotImplementedError

    def check(self, case: Case) -> Iterator[Finding]:
        for each, lookup in list(case.bypasses):
            if match := re.search(self.REASON, lookup.bypass_reason):
                case.bypasses.remove((each, lookup))
                subject, cure = self.cure(match, case)
                seconds = sum(each.stages.get(s, 0) for s in _STAGES_SKIPPED.get(lookup.cache, ()))
                yield self.finding(
                    each,
                    f"{subject} bypasses the {lookup.cache} cache",
                    self.line(each, case),
                    cure,
                    key=subject,
                    subject=subject,
                    reason=lookup.bypass_reason,
                    effect="Every start repeats this work.",
                    costs={each.ids: seconds},
                    saving=seconds if cure.is_known and self.VERDICT == "fix" else None,
                )

    def line(self, compile: Compile, case: Case) -> SourceLine:
        return case.compiled_at
