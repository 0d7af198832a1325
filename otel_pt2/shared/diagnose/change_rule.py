"""What the rules about recompiles share."""

from collections.abc import Iterator
from typing import ClassVar

from otel_pt2.shared.diagnose import settings
from otel_pt2.shared.diagnose.rule import Cure, joined_cures
from otel_pt2.shared.diagnose.rules import trouble_rules
from otel_pt2.shared.diagnose.trouble import Trouble, TroubleRule
from otel_pt2.shared.diagnose.waves import Culprit, Wave, is_flag, is_training_flag
from otel_pt2.shared.facts.aspects import SHAPES, Aspect
from otel_pt2.shared.facts.changes import Change
from otel_pt2.shared.facts.recompile import LimitHit, Recompile
from otel_pt2.shared.model.code import Place, SourceLine, is_users
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.findings import Finding, Urgency, is_list
from otel_pt2.shared.model.words import count, listed

# The one version that is left has more to trace than each of those that go.
SAVED_SHARE = 0.85


class WaveRule(TroubleRule):
    KIND = "recompile"

    def report(
        self, case: Trouble, waves: list[Wave], title: str, line: SourceLine, cure: Cure
    ) -> Finding:
        first, culprits, costs = waves[0].first, case.culprits(waves), case.take_waves(waves)
        recompiles = sum(p.compile.is_recompile for wave in waves for p in wave.pieces)
        if any(wave.hit_limit for wave in waves):
            cure = _with_other_causes(cure, case, waves)
        finding = self.finding(
            first,
            title,
            line,
            cure,
            subject=listed(map(str, culprits), "; "),
            reason=(first.one(Recompile) or Recompile()).failed_guard,
            effect=f"{count(len(waves), 'call')} set off {count(recompiles, 'recompile')}.",
            origin=Place() if is_users(first.function.file) else first.function.place,
            costs=costs,
            saving=_saving(case, waves, cure) if self.VERDICT == "fix" else None,
        )
        note_limit(finding, waves)
        return finding

    def report_planned(
        self, case: Trouble, waves: list[Wave], title: str, reason: str, otherwise: str = ""
    ) -> Finding:
        """Versions that are by design. If they meet the recompile limit, the fix is to raise it."""
        last = next(filter(None, (wave.hit_limit for wave in waves)), None)
        cure = higher_limit(last) if last else Cure(reason)
        cure = cure._replace(advice=f"{cure.advice} {otherwise}".strip())
        finding = self.report(case, waves, title, case.compiled_at, cure)
        finding.verdict, finding.saving = "fix" if last else "expected", None
        return finding


def _with_other_causes(cure: Cure, case: Trouble, waves: list[Wave]) -> Cure:
    """At the recompile limit, mending one cause may not be enough."""
    others = len({piece.wave for piece in case.pieces if piece.wave}) - len(waves)
    if others < len(waves):
        return cure
    more = (
        f"Other causes set off {count(others, 'more version')}. If the job needs those, "
        "raise torch._dynamo.config.recompile_limit too."
    )
    return cure._replace(advice=f"{cure.advice} {more}")


def _saving(case: Trouble, waves: list[Wave], cure: Cure) -> float | None:
    """One version stays, and it costs at least what the costliest does: dynamic ones cost most."""
    spared = [wave for wave in waves if cure.is_known and not wave.is_due]
    if "TORCH_COMPILE_DYNAMIC_SOURCES" in cure.fix.env:
        spared = [wave for wave in spared if wave.is_spared_by_dynamic_sizes is not False]
    if any(map(is_list, cure.fix.env)) and not _has_known_price(case, waves):
        return None
    if not (later := [sum(piece.compile.seconds for piece in wave.pieces) for wave in spared]):
        return None
    first = sum(piece.compile.seconds for piece in case.pieces if not piece.wave)
    return min(SAVED_SHARE * sum(later), first + sum(later) - max(later))


def _has_known_price(case: Trouble, waves: list[Wave]) -> bool:
    """A dynamic compile may cost many times a static one, so the job must have made that very one.

    The setting would also make each other version, and each other function, dynamic.
    """
    of_sizes = [wave for wave in waves if any(c.aspect in SHAPES for c in wave.changes)]
    is_alone = case.job.has_one_function and {p.wave for p in case.pieces} <= {
        None,
        *(wave.pieces[0] for wave in waves),
    }
    return not of_sizes or (is_alone and of_sizes[-1].is_served_whole)


def higher_limit(last: Compile) -> Cure:
    limit = 8 * max((last.one(LimitHit) or LimitHit()).limit, 8)
    return Cure(
        "Raise the recompile limit, so that each is compiled. Each adds its compile time.",
        settings.config("torch._dynamo.config.recompile_limit", limit),
    )


def note_limit(finding: Finding, waves: list[Wave]) -> None:
    """The recompile limit is no finding of its own: it joins the cause of the recompiles."""
    for last in filter(None, (wave.hit_limit for wave in waves)):
        failed = last.outcome == "error"
        finding.urgency = Urgency.ENDED_THE_JOB if failed else Urgency.RUNS_EAGERLY
        finding.kind = "recompile_limit"
        then = (
            "which is an error under fullgraph" if failed else "and now runs eagerly for new inputs"
        )
        finding.effect += f" {last.label} hit the recompile limit, {then}."
        if (hit := last.one(LimitHit)) and 0 < hit.elsewhere <= hit.limit:
            finding.effect += " A limit that is raised in another thread may not reach this one."
        if first := waves[0].first.linked("previous"):  # it counts towards the limit too
            finding.costs.setdefault(first, 0)
        return


class ChangeRule(WaveRule):
    """It takes each wave with a culprit that it recognises. The fix covers all their culprits."""

    def recognises(self, culprit: Culprit) -> bool:
        raise NotImplementedError

    def title(self, culprit: Culprit) -> str:
        raise NotImplementedError

    def title_for_all(self, culprits: list[Culprit]) -> str:
        return self.title(culprits[0])

    def cure(self, culprits: list[Culprit], case: Trouble) -> Cure:
        raise NotImplementedError

    def line(self, culprit: Culprit) -> SourceLine:
        return culprit.line

    def check(self, case: Trouble) -> Iterator[Finding]:
        if not (own := list(filter(self.recognises, _needless(case, case.waves)))):
            return
        waves = [wave for wave in case.waves if any(wave in culprit.waves for culprit in own)]
        # At the limit PyTorch names one guard only, which may be another than before.
        strays = [wave for wave in case.waves if wave not in waves]
        waves += strays if all(wave.hit_limit for wave in strays) else []
        others = [each for each in _needless(case, waves) if each not in own]
        cures, cured = [self.cure(own, case)], [own]
        rules = [rule for rule in trouble_rules() if isinstance(rule, ChangeRule)]
        for rule in rules[:-1]:  # without the rule for what is not recognised
            if theirs := list(filter(rule.recognises, others)):
                cures, cured = [*cures, rule.cure(theirs, case)], [*cured, theirs]
                others = [culprit for culprit in others if culprit not in theirs]
        cure = joined_cures(cures)
        if cure.advice != cures[0].advice and _always_change_together(cured):
            cure = cure._replace(advice=f"{cure.advice} Mend all of these: they change together.")
        title = f"{waves[0].first.label} recompiles: {self.title_for_all(own)}"
        yield self.report(case, waves, title, self.line(own[0]), cure)


def _needless(case: Trouble, waves: list[Wave]) -> list[Culprit]:
    """A flag is no mistake, nor is what comes with training, unless nothing else changed."""
    found = case.culprits(waves)
    others = [each for each in found if not is_flag(each.change)]
    return [each for each in others if not _comes_with_training(each)] or others or found


def _comes_with_training(culprit: Culprit) -> bool:
    is_natural = culprit.aspect in (*SHAPES, Aspect.MODE, Aspect.REQUIRES_GRAD)
    return is_natural and all(any(map(is_training_flag, w.changes)) for w in culprit.waves)


def _always_change_together(groups: list[list[Culprit]]) -> bool:
    waves = [{w for each in group for w in each.waves if not w.hit_limit} for group in groups]
    return all(found == waves[0] for found in waves)


class ExpectedWaves(WaveRule):
    """A recompile that is by design. One that hits the limit never is."""

    VERDICT = "expected"
    REASON: ClassVar[str]

    def is_due(self, wave: Wave, earlier: list[Wave], case: Trouble) -> bool:
        """`earlier` are the waves that it has taken."""
        raise NotImplementedError

    def explains(self, change: Change, wave: Wave) -> bool:
        """It takes a wave only if it explains every change."""
        raise NotImplementedError

    def check(self, case: Trouble) -> Iterator[Finding]:
        waves: list[Wave] = []
        for wave in (wave for wave in case.waves if not wave.hit_limit):
            if self.is_due(wave, waves, case) and all(self.explains(c, wave) for c in wave.changes):
                waves.append(wave)
        if waves:
            title = f"{waves[0].first.label}: {self.page.partition('.')[0].lower()}"
            yield self.report(case, waves, title, case.culprits(waves)[0].line, Cure(self.REASON))
