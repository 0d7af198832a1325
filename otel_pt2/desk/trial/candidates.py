"""What to try on a run, the most promising first."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from otel_pt2.desk.trial.measurement import JobRun
from otel_pt2.desk.trial.rivals import CompileSite
from otel_pt2.desk.trial.variant import Variant, patched
from otel_pt2.shared.diagnose.waves import changes_of
from otel_pt2.shared.facts.wrapper import CompiledAt
from otel_pt2.shared.model.code import Place, is_users
from otel_pt2.shared.model.findings import Finding, Fix, joined
from otel_pt2.shared.model.spans import SpanIds

RULES_ON_SIZES = (
    "varying-shape",
    "size-one",
    "size-condition",
    "pinned-size",
    "late-size",
    "prefill-and-decode",
)
OWN, ALL_SETTINGS = "own", "all-settings"
RIVALS = ("static-sizes", "dynamic-sizes", "whole-model", ALL_SETTINGS, OWN)  # of no rule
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
    site: Place = Place()  # settings in Python go above it
    about: tuple[str, ...] = ()  # the fingerprints of its findings
    pays_on_second_start: bool = False
    patch: bytes = b""  # the user's own

    @property
    def key(self) -> str:
        """The same for this fix of this mistake in each run."""
        about = () if self.fix.env or self.fix.setup else self.about or self.site.file
        return repr((self.rule, about, self.fix.env, self.fix.setup, self.fix.edit, self.patch))

    @property
    def is_words(self) -> bool:
        return not (self.fix or self.patch)

    def applied_to(self, variant: Variant) -> Variant:
        return patched(variant, self.patch) if self.patch else variant.with_fix(self.fix, self.site)


def rival_groups(run: JobRun) -> Iterator[list[Candidate]]:
    """The candidates of a group mend the same mistake, so at most one of them is kept."""
    places = {
        each.ids: found.line.place if (found := each.one(CompiledAt)) else each.function.call_site
        for each in run.compiles
    }
    places = {ids: place for ids, place in places.items() if is_users(place.file)}
    first = next(iter(places.values()), Place())
    are_few = run.output_shapes <= DEFAULT_RECOMPILE_LIMIT
    for findings in _mistakes(run, places):
        about = tuple(each.fingerprint for each in findings)
        # A job that fails has nothing to lose by a suggestion.
        own = [f for f in findings if f.verdict == "fix" or (f.fix and not run.has_run)]
        group = [_of_findings(own, first, about)] if own else []
        group += [_of_setting(f, fix, first, about) for f in findings for fix in f.candidates]
        on_sizes = {places[f.root]: None for f in findings if f.root in places and _is_on_sizes(f)}
        sites = [CompileSite(run.variant, place) for place in on_sizes]
        if any(site.was_given(dynamic=False) for site in sites):
            continue
        for value in [True] * any(not each.fix for each in own) + [False] * are_few:
            if free := [
                s for s in sites if s.dynamic is not value and not s.was_given(dynamic=True)
            ]:
                group.append(_sizes(free, value, first, about))
        if group:
            yield group
    if not run.has_run:
        fix = joined(each.fix.settings for each in run.findings if each.verdict != "accepted")
        title, advice = "All of the findings' settings", "Use the settings together."
        yield from [[Candidate(ALL_SETTINGS, title, advice, fix, first)]] * bool(fix)
        return
    for place in dict.fromkeys(places.values()):
        site = CompileSite(run.variant, place)
        if site.dynamic is True and are_few and not site.was_given(dynamic=True):
            yield [_sizes([site], False, place, ())]
        if fix := site.whole_model():
            title = "Compile the whole model, in place of its blocks"
            yield [Candidate("whole-model", title, _WHOLE, fix, place)]


def _mistakes(run: JobRun, places: Mapping[SpanIds, Place]) -> list[list[Finding]]:
    """One short batch shows in training, in evaluation and in a model's averaged copy."""
    compiles = {each.ids: each for each in run.compiles}
    found: list[tuple[set[object], list[Finding]]] = []
    for each in (each for each in run.findings if each.verdict != "accepted"):
        signs: set[object] = {(each.rule, each.advice)}
        if _is_on_sizes(each) and each.root in compiles:
            changes = changes_of(compiles[each.root])
            signs = {
                frozenset((c.dimension, c.before) for c in changes),
                places.get(each.root, object()),
            }
        if same := next((known for known in found if known[0] & signs), None):
            same[0].update(signs)
            same[1].append(each)
        else:
            found.append((signs, [each]))
    return [findings for _, findings in found]


def _is_on_sizes(finding: Finding) -> bool:
    return finding.rule in RULES_ON_SIZES


def _of_findings(findings: list[Finding], site: Place, about: tuple[str, ...]) -> Candidate:
    main, fix = next((f for f in findings if f.fix), findings[0]), joined(f.fix for f in findings)
    is_on_caches = main.kind in _KINDS_ON_CACHES
    return Candidate(main.rule, main.title, main.advice, fix, site, about, is_on_caches)


def _of_setting(finding: Finding, fix: Fix, site: Place, about: tuple[str, ...]) -> Candidate:
    setting = fix.setup[-1].removeprefix("torch._inductor.config.")
    return Candidate(finding.rule, f"Set Inductor's {setting}", finding.title, fix, site, about)


def _sizes(
    sites: list[CompileSite], is_dynamic: bool, place: Place, about: tuple[str, ...]
) -> Candidate:
    fix = joined(site.with_dynamic(is_dynamic) for site in sites)
    if is_dynamic:
        return Candidate("dynamic-sizes", "Make every size dynamic", _DYNAMIC, fix, place, about)
    return Candidate("static-sizes", "Compile each size by itself", _STATIC, fix, place, about)
