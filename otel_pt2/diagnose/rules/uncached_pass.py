"""A custom pass without a `uuid` bypasses the caches.

Inductor cannot tell whether a plain function that is set as a pass has changed, so every start
compiles everything again. Make it a `CustomGraphPass`, whose `uuid` changes with its code.
"""

from __future__ import annotations

import re

from otel_pt2.diagnose.bypass_rule import BypassRule
from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure


class UncachedPass(BypassRule):
    REASON = r"Unsupported ((?:pre|post|joint)[\w ]* custom pass)"

    def cure(self, match: re.Match[str], case: Case) -> tuple[str, Cure]:
        return f"A {match[1].strip()}", Cure(
            "In place of the function, set an instance of a subclass of CustomGraphPass, from "
            "torch._inductor.custom_graph_pass. Its uuid() must change whenever its code does, as "
            "get_hash_for_files() does, or the cache gives the old graph."
        )
