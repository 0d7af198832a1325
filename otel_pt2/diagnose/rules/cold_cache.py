"""The cache was empty, and a start that finds it filled is faster.

This is no mistake, since every first start is cold. It is ranked among the findings because keeping
the cache often saves more than any of them. It fails no gate and pages nobody. The saving is the
time of the stages that a hit leaves out.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.job import Job
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.diagnose.waves import users_line
from otel_pt2.facts.wrapper import CompiledAt
from otel_pt2.model.engines import ENGINES
from otel_pt2.model.findings import Finding

LEAST_SECONDS = 2.0


class ColdCache(Rule):
    KIND = "cache_miss"
    VERDICT = "suggested"

    def check_job(self, job: Job) -> Iterator[Finding]:
        missed = job.caching.missed
        if not (job.caching.was_empty and missed.first and missed.seconds >= LEAST_SECONDS):
            return
        engine, wrapper = ENGINES.get(job.engine), missed.first.one(CompiledAt)
        variable = engine.cache_variable if engine else "TORCHINDUCTOR_CACHE_DIR"
        yield self.finding(
            missed.first,
            "The cache was empty: keep it for the next start",
            wrapper.line if wrapper else users_line(missed.first),
            Cure(
                f"Point {variable} at a folder that outlives the job, such as a volume, or copy "
                "that folder into the image. If it is kept already, there is nothing to do."
            ),
            key="",
            subject="This is no mistake. Every first start is cold.",
            costs=dict(missed.costs),
            saving=missed.seconds,
        )
