"""Tries one candidate after another, and diagnoses again after each that it keeps."""

from __future__ import annotations

from dataclasses import dataclass

from otel_pt2.model.findings import Urgency
from otel_pt2.trial.candidates import Candidate, rival_groups
from otel_pt2.trial.judge import Judge, Ruling
from otel_pt2.trial.measurement import JobRun
from otel_pt2.trial.runner import CutShortError, Runner
from otel_pt2.trial.variant import CannotApplyError, Variant

MOST_FOLLOWED = 3  # fixes on top of one that does not pay by itself
IN_WORDS = Ruling("not_tried", "there is no setting or edit to try, so make this change yourself")


@dataclass
class Trial:
    candidate: Candidate
    ruling: Ruling
    run: JobRun | None = None


class Search:
    def __init__(self, runner: Runner, horizon: int) -> None:
        self.runner, self.horizon, self.judge = runner, horizon, Judge(runner, horizon)
        self.first: JobRun | None = None
        self.best: JobRun | None = None
        self.trials: list[Trial] = []
        self.cut_short = ""
        self._seen: set[str] = set()

    @property
    def added_variables(self) -> dict[str, str]:
        return self.best.variant.env if self.best else {}

    @property
    def last_words(self) -> list[tuple[str, str]]:
        """Of each variant that failed, with its name."""
        named = self.judge.names.items()
        return [(name, run.last_words) for run, name in named if run.ending == "failed"]

    def run(self) -> None:
        try:
            self.first = self.best = self._first_run(Variant(), "the job as it is")
            while group := self._next_group(self.best):
                self._try_rivals(group, self.best)
            for each in (self.first, self.best):  # for the table
                if each.has_run and each.compiles:
                    self.judge.repeat(each, "timed")
        except CutShortError as error:
            self.cut_short = str(error)
            self._list_what_is_left(Ruling("not_tried", self.cut_short))

    def _first_run(self, variant: Variant, name: str) -> JobRun:
        run = self.runner.first(variant, name)
        self.judge.names[run] = name
        return run

    def _next_group(self, run: JobRun) -> list[Candidate]:
        if not run.has_run and not any(f.urgency is Urgency.ENDED_THE_JOB for f in run.findings):
            return []  # no fix of ours is about that failure
        unseen = ([c for c in group if c.key not in self._seen] for group in rival_groups(run))
        return next(filter(None, unseen), [])

    def _list_what_is_left(self, ruling: Ruling) -> None:
        for trial in self.trials:
            trial.ruling = ruling if not trial.ruling.reason else trial.ruling
        while self.best and (group := self._next_group(self.best)):
            self._seen.update(each.key for each in group)
            self.trials += [Trial(each, ruling if each.fix else IN_WORDS) for each in group]

    def _try_rivals(self, group: list[Candidate], base: JobRun) -> None:
        winners: list[Trial] = []
        for candidate in group:
            self._seen.add(candidate.key)
            chain = self._try_and_follow(candidate, base)
            if chain[-1].ruling.verdict == "kept":
                for trial in winners:
                    trial.ruling = Ruling("no_gain", f"its rival {candidate.rule} did better")
                winners, self.best = chain, chain[-1].run
                self._seen.update(trial.candidate.key for trial in chain)
                for trial in chain[:-1]:
                    trial.ruling = Ruling("kept", "it pays together with the next fix")
            for run in (trial.run for trial in chain):
                if run and run is not self.best:
                    self.runner.discard_cache(run)

    def _try_and_follow(self, candidate: Candidate, base: JobRun) -> list[Trial]:
        chain = [self._try(candidate, base, [])]
        while len(chain) <= MOST_FOLLOWED and (run := chain[-1].run):
            if not (sequel := _sequel(chain, base, run)):
                break
            chain.append(self._try(sequel, run, chain))
        return chain

    def _try(self, candidate: Candidate, base: JobRun, earlier: list[Trial]) -> Trial:
        trial = Trial(candidate, Ruling("not_tried", ""))
        self.trials.append(trial)
        try:
            variant = base.variant.with_fix(candidate.fix, candidate.script)
        except CannotApplyError as error:
            trial.ruling = Ruling("not_tried", str(error))
            return trial
        if not candidate.fix:
            trial.ruling = IN_WORDS
        elif any(variant == run.variant for run in self.runner.runs):
            self.trials.pop()  # the same fixes in another order
        else:
            assert self.best is not None
            rules = " and ".join(dict.fromkeys(each.candidate.rule for each in (*earlier, trial)))
            trial.run = self._first_run(variant, f"with {rules}")
            on_second = candidate.pays_on_second_start
            verdict, reason = self.judge.rule(self.best, trial.run, by_second_start=on_second)
            if self.best is not base and not earlier:
                reason = f"against the job {self.judge.names[self.best]}, {reason}"
            trial.ruling = Ruling(verdict, f"with {rules}, {reason}" if earlier else reason)
            self.runner.narrator.say(f"{verdict.replace('_', ' ').capitalize()}: {reason}.")
        return trial


def _sequel(chain: list[Trial], base: JobRun, run: JobRun) -> Candidate | None:
    """The fix to add to one that was refused, since it may only have uncovered the next mistake."""
    verdict = chain[-1].ruling.verdict
    if verdict not in ("no_gain", "slower", "crashes"):
        return None
    applied = {trial.candidate.key for trial in chain}
    findings = {each.fingerprint for each in run.findings}
    fixes = [
        first
        for first, *_ in rival_groups(run)
        if first.fix and first.key not in applied and first.about in findings
    ]
    known = {each.key for group in rival_groups(base) for each in group}
    uncovered = [each for each in fixes if each.key not in known]
    # Two gains that each lie within the noise may together rise above it.
    has_helped = verdict == "no_gain" and run.forward_compiles < base.forward_compiles
    return next(iter(uncovered + fixes * has_helped), None)
