"""A start found its cache empty, or left it so that the next one will.

Every first start is cold, so an empty cache is one `expected` line. It is a finding if the script
names a folder and PyTorch still used its temporary default, if the script chose another folder than
in the last run, or if a graph that missed was never saved. PyTorch saves a graph with gradients
only once its backward has run; that is told at the job's exit, as a suggestion. The saving is the
time of the stages that a hit leaves out.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from otel_pt2.diagnose.job import Job
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.diagnose.waves import users_line
from otel_pt2.facts.cache import Lookup, avoidable_seconds
from otel_pt2.facts.cache_writes import FOLDER_VARIABLE, NEVER_OFFERED, NotSaved
from otel_pt2.facts.setters import FRESH_CACHES, line_that_sets
from otel_pt2.facts.wrapper import CompiledAt
from otel_pt2.model.code import NOWHERE, SourceLine
from otel_pt2.model.compiles import Compile
from otel_pt2.model.engines import ENGINES
from otel_pt2.model.findings import Finding
from otel_pt2.model.spans import SpanIds
from otel_pt2.model.words import duration

LEAST_SECONDS = 2.0

_IGNORED = (
    "The script names a cache folder, but PyTorch used its temporary default",
    f"Assign {FOLDER_VARIABLE} before the first compile, or where the job is started. Importing "
    "Dynamo fills it with the default, so setdefault, or a test of whether it is set, does nothing "
    "after that.",
)
_MOVED = (
    "The script chose another cache folder than in the last run, and it was empty",
    "Let each start use the same folder: keep what differs between starts out of its name, and use "
    "no fresh_cache() around a compile that is to be kept.",
)
_NOT_SAVED = {
    "write": (
        "its entry could not be written",
        f"Point {FOLDER_VARIABLE} at a folder that this user can write to, and that has room.",
    ),
    "pickle": (
        "its entry could not be pickled",
        "PyTorch's warning in the job's log names the object. As a rule it is a class or a "
        "function that is defined inside a function: define it at the top of a module.",
    ),
    NEVER_OFFERED: (
        "it keeps gradients, and its backward never ran",
        "If these calls need no gradients, make them under torch.no_grad(). If this is a warm-up "
        "for training, let it run the backward too.",
    ),
}


class ColdCache(Rule):
    KIND = "cache_miss"

    def check_job(self, job: Job) -> Iterator[Finding]:
        caching, missed = job.caching, job.caching.missed
        folder = caching.folder.path if caching.folder else ""
        if finding := self._wrong_folder(job):
            yield finding
        elif caching.was_empty and missed.first and missed.seconds >= LEAST_SECONDS:
            engine = ENGINES.get(job.engine)
            variable = engine.cache_variable if engine else FOLDER_VARIABLE
            yield self.finding(
                missed.first,
                "The cache was empty",
                _line(missed.first),
                Cure(f"Keeping {variable} saves a start about {duration(missed.seconds)}."),
                key="",
                verdict="expected",
                subject="" if engine else folder,
                costs=dict(missed.costs),
            )
        yield from () if job.engine else self._not_saved(job)

    def _wrong_folder(self, job: Job) -> Finding | None:
        first, folder, missed = job.caching.first, job.caching.folder, job.caching.missed
        if not (first and folder):
            return None
        lines = (line_that_sets(name, first) for name in (*FRESH_CACHES, FOLDER_VARIABLE))
        line = next((each for each in lines if each.line), NOWHERE)
        before = job.earlier.caching.folder if job.earlier else None
        if folder.is_temporary and line.line and line == line_that_sets(FOLDER_VARIABLE, first):
            (title, advice), subject = _IGNORED, folder.path
        elif job.caching.was_empty and line.line and before and before.path != folder.path:
            (title, advice), subject = _MOVED, f"{before.path} before, {folder.path} now"
        else:
            return None
        costs = dict(missed.costs)
        fields = {"subject": subject, "costs": costs, "saving": missed.seconds or None}
        return self.finding(first, title, line, Cure(advice), key="folder", **fields)

    def _not_saved(self, job: Job) -> Iterator[Finding]:
        found: dict[str, dict[Compile, float]] = defaultdict(dict)
        for _, fact in job.marked(NotSaved):
            each, lookup = job.caching.misses.get(fact.key, (None, Lookup()))
            if each is None or fact.reason not in _NOT_SAVED:
                continue
            if fact.reason != NEVER_OFFERED or _waits_for_backward(each, job):
                outer = each.stages.get("aot_autograd", 0)
                lost = avoidable_seconds(each) if lookup.cache == "fx_graph" else outer
                found[fact.reason][each] = max(lost, found[fact.reason].get(each, 0))
        for reason, compiles in found.items():
            (why, advice), first = _NOT_SAVED[reason], next(iter(compiles))
            costs: dict[SpanIds, float] = {each.ids: lost for each, lost in compiles.items()}
            yield self.finding(
                first,
                f"{first.label} was not saved in the cache: {why}",
                users_line(first) if reason == NEVER_OFFERED else _line(first),
                Cure(advice),
                key=reason,
                verdict="suggested" if reason == NEVER_OFFERED else "fix",
                subject=job.caching.folder.path if job.caching.folder else "",
                effect="The next start misses again.",
                costs=costs,
                saving=sum(costs.values()) or None,
            )


def _waits_for_backward(compile: Compile, job: Job) -> bool:
    """A graph that Inductor's own cache cannot keep is not offered either."""
    is_kept_below = any(name in compile.lookups for name in ("fx_graph.miss", "fx_graph.hit"))
    is_whole = compile.outcome == "ok" and "fx_graph.bypass" not in compile.lookups
    return is_kept_below and is_whole and compile.ids not in job.caching.with_backward


def _line(compile: Compile) -> SourceLine:
    wrapper = compile.one(CompiledAt)
    return wrapper.line if wrapper else users_line(compile)
