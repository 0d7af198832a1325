"""A cache is bypassed for a reason that no rule knows.

The finding has PyTorch's reason as it stands.
"""

from __future__ import annotations

import re

from otel_pt2.diagnose.bypass_rule import BypassRule
from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure
from otel_pt2.model.spans import clean_text
from otel_pt2.model.words import first_line, without_temporary_paths


class UnrecognisedBypass(BypassRule):
    REASON = r"(?s).*"

    def cure(self, match: re.Match[str], case: Case) -> tuple[str, Cure]:
        gist = clean_text(without_temporary_paths(first_line(match[0])), 160)
        cure = Cure("No rule knows a cure.", is_known=False)
        return f"Something that is not recognised ({gist})", cure
