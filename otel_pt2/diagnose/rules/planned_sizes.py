"""Sizes that are compiled one by one, on purpose.

With `dynamic=False` each size has a graph of its own. Up to four are `expected`, and so are all
that a job compiles before it calls `otel_pt2.warmup_done()`; a later one is `late-size`. With more
sizes than the recompile limit allows, the rest run eagerly, and the fix is to raise the limit.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.change_rule import WaveRule, higher_limit
from otel_pt2.diagnose.rule import Cure
from otel_pt2.model.findings import Finding

MOST_UNSAID = 4  # sizes

_OTHERWISE = "If the sizes are not a fixed few, pad to a few, or take dynamic=False away."


class PlannedSizes(WaveRule):
    def check(self, case: Case) -> Iterator[Finding]:
        # At the limit nothing is traced, so only the earlier versions tell.
        is_static = any(wave.known.is_static for wave in case.waves)
        done_ns = case.job.warmup_done_ns or math.inf
        waves = [w for w in case.waves if w.is_about_sizes and w.first.root.start_ns < done_ns]
        waves = [wave for wave in waves if wave.hit_limit or not wave.first.is_late]
        last = next(filter(None, (wave.hit_limit for wave in waves)), None)
        # While the job warms up, it may yet say that they were meant.
        is_meant = case.job.warmup_done_ns or case.job.is_warming_up or len(waves) < MOST_UNSAID
        if not (is_static and waves and (last or is_meant)):
            return
        label, cure = waves[0].first.label, Cure("With dynamic=False each size has its graph.")
        title = f"{label}: sizes that are compiled one by one, on purpose"
        if last:
            title = f"{label} has more sizes than the recompile limit, under dynamic=False"
            cure = higher_limit(last)
        cure = cure._replace(advice=f"{cure.advice} {_OTHERWISE}")
        finding = self.report(case, waves, title, case.compiled_at, cure)
        finding.verdict, finding.saving = "fix" if last else "expected", None
        yield finding
