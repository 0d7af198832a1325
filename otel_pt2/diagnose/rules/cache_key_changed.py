"""The cache missed because a part of its key is not what it was.

The key holds more than the graph: the number of threads, the default dtype, Inductor's settings and
the versions of PyTorch and Triton. vLLM's holds most of its variables and settings, and the source.

The job itself finds out where its cache's folder holds the same graph under another key. Where the
folder is gone, or the cache is remote, the rule needs the earlier run. It then works in `run`
without a backend, in `report` on a folder with both runs, and in `diff`.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.cache import avoidable_seconds
from otel_pt2.facts.load import CACHE_ARTIFACTS
from otel_pt2.facts.mismatch import KeyMismatch
from otel_pt2.model.findings import Finding
from otel_pt2.model.words import listed

_WORDS = {
    "cpp_runtime_thread_count": "the thread count",
    "torch_version": "PyTorch's version",
    "vllm_version": "vLLM's version",
}
_CURE = Cure(
    "Keep it the same from run to run, unless results depend on it. If the change was meant, the "
    "next run on this cache will hit; a cache that you ship must be made again."
)


class CacheKeyChanged(Rule):
    KIND = "cache_miss"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        compiles = [piece.compile for piece in case.pieces]
        known = [(each, found) for each in compiles if (found := each.one(KeyMismatch))]
        if known:
            first, mismatch = known[0]
            changed = {name: (was, now) for name, was, now in mismatch.factors}
            load = case.job.caching.load
            is_loaded = load and load.source == CACHE_ARTIFACTS
            start = "The loaded cache went unused" if is_loaded else "The cache missed"
            since = "after the cache was made"
        else:
            earlier, start, since = case.job.earlier, "The cache missed", "since the last run"
            missed = [each for each in compiles if each.lookups.get("fx_graph.miss")]
            if not missed or earlier is None or case.entry.label not in earlier.labels:
                return
            first, changed = missed[0], case.job.key_changes(earlier)
        if not changed:
            return
        names = listed((_WORDS.get(name, name) for name in changed), " and ", 3)
        told = [
            f"{name} ({was or 'empty'} before, {now or 'empty'} now)" if was or now else name
            for name, (was, now) in changed.items()
        ]
        costs = {each.ids: seconds for each in compiles if (seconds := avoidable_seconds(each))}
        yield self.finding(
            first,
            f"{start} because {names} changed {since}",
            case.compiled_at,
            _CURE,
            key=sorted(changed),
            subject=listed(told, "; ") if told != list(changed)[:3] else "",  # the title has those
            costs=costs,
            saving=sum(costs.values()),
        )
