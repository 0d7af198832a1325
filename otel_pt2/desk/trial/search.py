"""Tries one candidate after another, and diagnoses again after each that it keeps."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from otel_pt2.desk.trial.candidates import OWN, Candidate, rival_groups
from otel_pt2.desk.trial.judge import Judge
from otel_pt2.desk.trial.measurement import JobRun
from otel_pt2.desk.trial.runner import CutShortError, Runner
from otel_pt2.desk.trial.variant import CannotApplyError, Variant
from otel_pt2.desk.trial.weighing import Ruling, Saving

MOST_FOLLOWED = 3  # fixes on top of one that does not pay by itself
IN_WORDS = Ruling(
    "not_tried", "there is no setting or edit to try: make the change, and measure it with --patch"
)


@dataclass
class Trial:
    candidate: Candidate
    ruling: Ruling
    run: JobRun | None = None
    against: JobRun | None = None

    @property
    def saving(self) -> Saving | None:
        if self.run and self.against and self.run.has_run and self.against.has_run:
            return Saving.between(self.against, self.run)
        return None


class Search:
    """`own` are the user's candidates. `only` has rules and fingerprints, or is empty for all."""

    def __init__(
        self,
        runner: Runner,
        horizon: int,
        own: Sequence[Candidate] = (),
        only: Collection[str] = (),
    ) -> None:
        self.runner, self.horizon, self.judge = runner, horizon, Judge(runner, horizon)
        self.first: JobRun | None = None
        self.best: JobRun | None = None
        self.trials: list[Trial] = []
        self.cut_short = ""
        self._own, self.only = own, set(only)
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
            listed = {each.key: each for group in self._groups(self.first) for each in group}
            self.runner.narrator.list_candidates(list(listed.values()), self.first)
            while group := next(self._groups(self.best), None):
                self._try_rivals(group, self.best)
            for each in (self.first, self.best):  # for the table
                if each.has_run and each.compiles and self.horizon:
                    self.judge.repeat(each, "timed")
            self.runner.discard_caches()
        except CutShortError as error:
            self.cut_short = str(error)
            self._list_what_is_left()

    def _first_run(self, variant: Variant, name: str) -> JobRun:
        run = self.runner.first(variant, name)
        self.judge.names[run] = name
        return run

    def _groups(self, run: JobRun) -> Iterator[list[Candidate]]:
        for group in (*([each] for each in self._own), *rival_groups(run)):
            if left := [c for c in group if c.key not in self._seen and self._is_asked_for(c)]:
                yield left

    def _is_asked_for(self, candidate: Candidate) -> bool:
        is_named = not self.only.isdisjoint((candidate.rule, *candidate.about))
        return not self.only or is_named or candidate.rule == OWN

    def _list_what_is_left(self) -> None:
        for trial in (each for each in self.trials if not each.ruling.reason):
            reason = self.cut_short
            if saving := trial.saving:
                reason = f"{saving.words}, but {reason} before it was judged"
            trial.ruling = Ruling("not_tried", reason)
        while self.best and (group := next(self._groups(self.best), None)):
            self._seen.update(each.key for each in group)
            left = Ruling("not_tried", self.cut_short)
            self.trials += [Trial(each, IN_WORDS if each.is_words else left) for each in group]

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
        while len(chain) <= MOST_FOLLOWED and (run := chain[-1].run) and candidate.rule != OWN:
            sequels = (each for each in _sequels(chain, base, run) if each.key not in self._seen)
            if not (sequel := next(filter(self._is_asked_for, sequels), None)):
                break
            chain.append(self._try(sequel, run, chain))
        return chain

    def _try(self, candidate: Candidate, base: JobRun, earlier: list[Trial]) -> Trial:
        trial = Trial(candidate, Ruling("not_tried", ""), against=self.best)
        self.trials.append(trial)
        try:
            variant = candidate.applied_to(base.variant)
        except CannotApplyError as error:
            trial.ruling = Ruling("not_tried", str(error))
            return trial
        if candidate.is_words:
            trial.ruling = IN_WORDS
        elif any(variant == run.variant for run in self.runner.runs):
            self.trials.pop()  # the same fixes in another order
        else:
            assert self.best is not None
            rules = " and ".join(dict.fromkeys(each.candidate.rule for each in (*earlier, trial)))
            is_own = candidate.rule == OWN
            name = f"with {candidate.title[0].lower()}{candidate.title[1:]}"
            trial.run = self._first_run(variant, name if is_own else f"with {rules}")
            on_second = candidate.pays_on_second_start
            ruling = self.judge.rule(self.best, trial.run, by_second_start=on_second, is_own=is_own)
            reason = ruling.reason
            if self.best is not base and not earlier:
                reason = f"against the job {self.judge.names[self.best]}, {reason}"
            trial.ruling = ruling._replace(reason=f"with {rules}, {reason}" if earlier else reason)
            self.runner.narrator.say(f"{ruling.verdict.replace('_', ' ').capitalize()}: {reason}.")
        return trial


def _sequels(chain: list[Trial], base: JobRun, run: JobRun) -> list[Candidate]:
    """Fixes to add to one that was not kept, since it may only have uncovered the next mistake."""
    verdict = chain[-1].ruling.verdict
    if verdict not in ("no_gain", "unclear", "slower", "crashes"):
        return []
    is_quicker = run.has_run and Saving.between(base, run).is_sure
    if verdict == "slower" and is_quicker and run.limit_hits <= base.limit_hits:
        return []  # its steps are the loss, and compiling less would not mend that
    applied = {trial.candidate.key for trial in chain}
    fixes = [c for c, *_ in rival_groups(run) if c.fix and c.about and c.key not in applied]
    known = {each.key for group in rival_groups(base) for each in group}
    uncovered = [each for each in fixes if each.key not in known]
    # Two gains that each lie within the noise may together rise above it.
    has_helped = verdict == "no_gain" and run.forward_compiles < base.forward_compiles
    return uncovered + fixes * has_helped
