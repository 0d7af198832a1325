"""What to try on a run, the most promising first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from otel_pt2.facts.wrapper import CompiledAt
from otel_pt2.model.code import Place, is_users
from otel_pt2.model.findings import Finding, Fix
from otel_pt2.trial.measurement import JobRun
from otel_pt2.trial.rivals import CompileSite

RULES_ON_SIZES = (
    "varying-shape",
    "size-one",
    "size-condition",
    "pinned-size",
    "late-size",
    "prefill-and-decode",
)
DEFAULT_RECOMPILE_LIMIT = 8  # a job with more shapes cannot have a compile for each
_KINDS_ON_CACHES = ("cache_bypass", "uncached_tuning")
_STATIC = (
    "Each size gets a compile of its own. That holds only if the job meets no sizes but those of "
    "the steps that were run: past the recompile limit, the function runs eagerly."
)
_DYNAMIC = "Every size is dynamic from the first compile on."
_WHOLE = "The model is one graph, which takes longer to compile and lets Inductor fuse more."


class Candidate(NamedTuple):
    rule: str
    title: str
    advice: str
    fix: Fix
    script: str  # the file that takes settings in Python
    about: str  # the same for this mistake in each run
    pays_on_second_start: bool = False

    @property
    def key(self) -> str:
        return repr((self.rule, self.about, self.fix.env, self.fix.setup, self.fix.edit))


def rival_groups(run: JobRun) -> Iterator[list[Candidate]]:
    """The candidates of a group mend the same thing, so at most one of them is kept."""
    places = {
        each.ids: found.line.place if (found := each.one(CompiledAt)) else Place()
        for each in run.compiles
    }
    are_few = run.output_shapes <= DEFAULT_RECOMPILE_LIMIT
    for finding in run.findings:
        if finding.verdict == "accepted":
            continue
        script = next(filter(is_users, (run.script, finding.place.file)), "")
        group = [_own(finding, script)] * (finding.verdict == "fix")
        if finding.rule in RULES_ON_SIZES and finding.root in places:
            site = CompileSite(run.variant, places[finding.root])
            if site.was_given(dynamic=False):
                continue
            values = [True] * (finding.verdict == "fix" and not finding.fix) + [False] * are_few
            group += [
                _sizes(site, value, finding.fingerprint, script)
                for value in values
                if site.dynamic is not value and not site.was_given(dynamic=True)
            ]
        if group:
            yield group
    for place in dict.fromkeys(places.values()):
        site = CompileSite(run.variant, place)
        if site.dynamic is True and are_few and not site.was_given(dynamic=True):
            yield [_sizes(site, False, place.file, "")]
        if fix := site.whole_model():
            title = "Compile the whole model, in place of its blocks"
            yield [Candidate("whole-model", title, _WHOLE, fix, "", place.file)]


def _own(finding: Finding, script: str) -> Candidate:
    return Candidate(
        finding.rule,
        finding.title,
        finding.advice,
        finding.fix,
        script,
        finding.fingerprint,
        finding.kind in _KINDS_ON_CACHES,
    )


def _sizes(site: CompileSite, is_dynamic: bool, about: str, script: str) -> Candidate:
    fix = site.with_dynamic(is_dynamic)
    if is_dynamic:
        return Candidate("dynamic-sizes", "Make every size dynamic", _DYNAMIC, fix, script, about)
    return Candidate("static-sizes", "Compile each size by itself", _STATIC, fix, script, about)
