"""The graphs came from a cache, but their C++ was compiled again.

What `save_cache_artifacts` and `save_compiled_function` write holds the source of CPU kernels, and
no binaries. Those are only in the cache's folder.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.job import Job
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.model.findings import Finding

_CURE = Cure(
    "Ship the whole folder TORCHINDUCTOR_CACHE_DIR of a warmed-up process, which has the binaries. "
    "Make it on the same type of CPU."
)


class KernelsRebuilt(Rule):
    KIND = "cache_miss"

    def check_job(self, job: Job) -> Iterator[Finding]:
        rebuilt = job.caching.rebuilt
        if rebuilt.first and (load := job.caching.load):
            yield self.finding(
                rebuilt.first,
                "What was loaded has no C++ binaries, so they were built again",
                load.line,
                _CURE,
                key="",
                subject="The graphs came from the cache.",
                costs=dict(rebuilt.costs),
                saving=rebuilt.seconds,
            )
