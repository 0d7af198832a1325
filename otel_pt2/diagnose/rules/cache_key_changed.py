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
from otel_pt2.facts.cache import avoidable_seconds, has_missed
from otel_pt2.facts.load import CACHE_ARTIFACTS
from otel_pt2.facts.mismatch import KeyMismatch, OtherKeys
from otel_pt2.model.compiles import Compile
from otel_pt2.model.engines import CONFIG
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
        missed, earlier = list(filter(has_missed, compiles)), case.job.earlier
        known = [(each, found) for each in compiles if (found := each.one(KeyMismatch))]
        between_runs = {}
        is_models = case.entry.engine or not case.is_engines
        if missed and is_models and earlier and case.entry.label in earlier.labels:
            between_runs = case.job.key_changes(earlier)
        changed = {name: (was, now) for _, found in known[:1] for name, was, now in found.factors}
        start = "The cache missed"
        if known and not (CONFIG in changed and between_runs):  # two runs can name the flag
            first, load, since = known[0][0], case.job.caching.load, "after the cache was made"
            if load and load.source == CACHE_ARTIFACTS:
                start = "The loaded cache went unused"
        elif between_runs:
            first, changed, since = missed[0], between_runs, "since the last run"
        else:
            yield from self._unexplained(case, missed)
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

    def _unexplained(self, case: Case, missed: list[Compile]) -> Iterator[Finding]:
        for each in (each for each in missed if each.one(OtherKeys)):
            yield self.finding(
                each,
                "The cache missed, and holds a model under another key",
                case.compiled_at,
                Cure(
                    "If that is this model, a flag, a variable or a version has changed. "
                    "`otel-pt2 diff` on that start and this one says which."
                ),
                subject="vLLM did not record what its keys are made of.",
                verdict="suggested",
                costs={each.ids: avoidable_seconds(each)},
            )
