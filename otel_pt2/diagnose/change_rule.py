"""What the rules about recompiles share."""

from __future__ import annotations

from collections.abc import Iterator
from typing import ClassVar

from otel_pt2.diagnose.case import Case, Culprit, Wave
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.facts.recompile import Recompile
from otel_pt2.model.code import Place, SourceLine, is_users
from otel_pt2.model.findings import Finding, Fix, Urgency, joined
from otel_pt2.model.words import count, listed

# The one version that is left has more to trace than each of those that go.
SAVED_SHARE = 0.85


class WaveRule(Rule):
    KIND = "recompile"

    def report(
        self, case: Case, waves: list[Wave], title: str, line: SourceLine, cure: Cure
    ) -> Finding:
        first, culprits, costs = waves[0].first, case.culprits(waves), case.take_waves(waves)
        recompiles = sum(p.compile.is_recompile for wave in waves for p in wave.pieces)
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
            saving=_saving(case, waves) if cure.fix != Fix() else None,
        )
        note_limit(finding, waves)
        return finding


def _saving(case: Case, waves: list[Wave]) -> float:
    """One version stays, and it costs at least what the costliest does: dynamic ones cost most."""
    first = sum(piece.compile.seconds for piece in case.pieces if not piece.wave)
    later = [sum(piece.compile.seconds for piece in wave.pieces) for wave in waves]
    return min(SAVED_SHARE * sum(later), first + sum(later) - max(later))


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
        if first := waves[0].first.linked("previous"):  # it counts towards the limit too
            finding.costs.setdefault(first, 0)
        return


class ChangeRule(WaveRule):
    """It takes each wave with a culprit that it recognises. The fix covers all their culprits."""

    ALL: ClassVar[list[ChangeRule]] = []  # in their turns

    def recognises(self, culprit: Culprit) -> bool:
        raise NotImplementedError

    def title(self, culprit: Culprit) -> str:
        raise NotImplementedError

    def title_for_all(self, culprits: list[Culprit]) -> str:
        return self.title(culprits[0])

    def cure(self, culprits: list[Culprit], case: Case) -> Cure:
        raise NotImplementedError

    def line(self, culprit: Culprit) -> SourceLine:
        return culprit.line

    def check(self, case: Case) -> Iterator[Finding]:
        own = list(filter(self.recognises, case.culprits(case.waves))) if case.waves else []
        if not own:
            return
        waves = [wave for wave in case.waves if any(wave in culprit.waves for culprit in own)]
        # At the limit PyTorch names one guard only, which may be another than before.
        strays = [wave for wave in case.waves if wave not in waves]
        waves += strays if all(wave.hit_limit for wave in strays) else []
        others, cures = [c for c in case.culprits(waves) if c not in own], [self.cure(own, case)]
        for rule in self.ALL[:-1]:  # without the rule for what is not recognised
            if theirs := list(filter(rule.recognises, others)):
                cures.append(rule.cure(theirs, case))
                others = [culprit for culprit in others if culprit not in theirs]
        advice = " ".join(cure.advice for cure in cures)
        if cures[1:]:
            advice += " All of these must go: any one alone still recompiles."
        cure = Cure(advice, joined(cure.fix for cure in cures))
        title = f"{waves[0].first.label} recompiles: {self.title_for_all(own)}"
        yield self.report(case, waves, title, self.line(own[0]), cure)


class ExpectedWaves(WaveRule):
    """A recompile that is by design. One that hits the limit never is."""

    VERDICT, TURN = "expected", 30
    REASON: ClassVar[str]

    def explains(self, wave: Wave, earlier: list[Wave], case: Case) -> bool:
        """`earlier` are the waves that it has explained."""
        raise NotImplementedError

    def check(self, case: Case) -> Iterator[Finding]:
        waves: list[Wave] = []
        for wave in case.waves:
            waves += [wave] if not wave.hit_limit and self.explains(wave, waves, case) else []
        if waves:
            title = f"{waves[0].first.label}: {self.page.partition('.')[0].lower()}"
            yield self.report(case, waves, title, case.culprits(waves)[0].line, Cure(self.REASON))
