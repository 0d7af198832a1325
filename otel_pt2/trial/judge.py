"""Decides whether a run with a fix is better than the best run so far."""

from __future__ import annotations

import math
import re
from typing import Literal, NamedTuple

from otel_pt2.model.words import count, duration
from otel_pt2.trial import agreement, timing
from otel_pt2.trial.measurement import JobRun
from otel_pt2.trial.plan import Mode
from otel_pt2.trial.runner import Runner

Verdict = Literal["kept", "no_gain", "slower", "changes_results", "crashes", "not_tried"]

LEAST_COMPILE_NOISE = 0.15  # between two cold compiles of the same thing
MOST_DRIFT = 0.15  # beyond this, a doubt about step times is worth another second start
_EXCEPTION = re.compile(r"(?m)^(?:\[\w+\]: ?)?((?:\w+\.)+[A-Z]\w+|\w*(?:Error|Exception))(?:: |$)")
_PURPOSES: dict[Mode, str] = {
    "timed": "a second start, with steps timed against eager",
    "compiled": "once more, to see whether its outputs repeat",
    "eager": "eagerly, for outputs to compare with",
    "eager_kernels": "with eager's kernels, to compare outputs exactly",
}


class Ruling(NamedTuple):
    verdict: Verdict
    reason: str


class Judge:
    def __init__(self, runner: Runner, horizon: int) -> None:
        self._runner, self._horizon = runner, horizon
        self._repeats: dict[tuple[JobRun, Mode], JobRun] = {}
        self.names: dict[JobRun, str] = {}

    def repeat(self, run: JobRun, mode: Mode) -> JobRun:
        if (run, mode) not in self._repeats:
            self._run_again(run, mode)
        return self._repeats[run, mode]

    def _run_again(self, run: JobRun, mode: Mode) -> None:
        what = f"{self.names[run]}, {_PURPOSES[mode]}"
        self._repeats[run, mode] = self._runner.again(run, mode, what)

    def second_start(self, run: JobRun) -> JobRun | None:
        """The repeat of a run on its kept cache, if there was one and it succeeded."""
        found = self._repeats.get((run, "timed"))
        return found if found and found.has_run else None

    def rule(self, best: JobRun, new: JobRun, *, by_second_start: bool) -> Ruling:
        if new.ending == "hung":
            return Ruling(
                "crashes", f"it hangs: it had not ended after {duration(new.wall_seconds)}"
            )
        if new.ending == "failed":
            return Ruling("crashes", f"the job fails: {error_of(new)}")
        if refusal := self._on_outputs(best, new):
            return refusal
        if not best.has_run:
            return Ruling("kept", "the job now runs, and its outputs are those of eager")
        return _on_compiles(best, new) or self._on_time(best, new, by_second_start)

    def _on_outputs(self, best: JobRun, new: JobRun) -> Ruling | None:
        reference = best if best.has_run else self.repeat(best, "eager")
        if not reference.has_run:
            return _not_compared("the job fails eagerly too")
        if not agreement.has_outputs(reference):
            return _not_compared("the compiled calls return no tensor or number")
        if not agreement.has_same_calls(reference, new):
            return _not_compared("the job now calls other functions")
        if not (mismatch := agreement.first_mismatch(reference, new)):
            return None
        if mismatch.may_be_the_kernels:
            old = self.repeat(best, "eager_kernels") if best.has_run else reference
            exact = self.repeat(new, "eager_kernels")
            if old.has_run and exact.has_run and not agreement.first_mismatch(old, exact):
                return None
        if best.has_run and agreement.first_mismatch(best, self.repeat(best, "compiled")):
            return _not_compared("they differ between two runs of the same job, with equal seeds")
        return Ruling("changes_results", mismatch.words)

    def _on_time(self, best: JobRun, new: JobRun, by_second_start: bool) -> Ruling:
        old_start, new_start = best, new
        if by_second_start:
            old_start, new_start = self.repeat(best, "timed"), self.repeat(new, "timed")
        saved = old_start.compile_seconds - new_start.compile_seconds
        noise = _compile_noise(old_start, new_start)
        words = f"it compiles for {duration(abs(saved))} {'less' if saved >= 0 else 'more'}"
        words += " at a second start" * by_second_start
        if not (old_start.has_run and new_start.has_run):
            return Ruling("not_tried", "its second start failed")
        if not self._horizon:
            return _weighed(saved, noise, words)
        if min(best.steps, new.steps) < timing.LEAST_STEPS:
            return _not_timed(words, f"the job makes only {count(new.steps, 'step')}")
        ruling = self._on_steps(best, new, saved, noise, words)
        for stale in (best, new):
            times = (self.repeat(each, "timed").step_seconds for each in (best, new))
            if ruling.verdict != "no_gain" or saved <= noise or timing.drift(*times) <= MOST_DRIFT:
                break
            self._runner.narrator.say("The machine's speed changed between the two timed runs.")
            self._run_again(stale, "timed")
            ruling = self._on_steps(best, new, saved, noise, words)
        return ruling

    def _on_steps(
        self, best: JobRun, new: JobRun, saved: float, noise: float, words: str
    ) -> Ruling:
        before, after = self.repeat(best, "timed"), self.repeat(new, "timed")
        if not (before.has_run and after.has_run):
            failed = after if before.has_run else before
            return _not_timed(words, f"the job fails with some steps eager ({error_of(failed)})")
        change = timing.change(before.step_seconds, after.step_seconds)
        if change is None or before.leader != after.leader:
            return _not_timed(words, "too few steps of both runs are free of compiling")
        steps = self._horizon * timing.compiled_step(before.step_seconds)
        words += f", and a step changes by {change.value - 1:+.1%} (±{change.noise:.1%})"
        ruling = _weighed(
            saved - steps * (change.value - 1),
            math.hypot(noise, steps * change.noise),
            words,
            f" over {count(self._horizon, 'step')}",
        )
        if ruling.verdict == "no_gain" and saved > noise and new.ending == "stopped":
            return Ruling("no_gain", f"{ruling.reason}. More --steps would narrow that")
        return ruling


def error_of(run: JobRun) -> str:
    """Only the exception's class, since the job's output may hold anything."""
    classes = _EXCEPTION.findall(run.last_words)
    return str(classes[-1]) if classes else "it printed no traceback"


def _on_compiles(best: JobRun, new: JobRun) -> Ruling | None:
    if new.limit_hits > best.limit_hits:
        return Ruling("slower", "it reaches the recompile limit, and then runs eagerly")
    if new.ending == "stopped" and _late_compiles(new) > _late_compiles(best):
        return Ruling("no_gain", "it was still compiling in the second half of its steps")
    return None


def _late_compiles(run: JobRun) -> int:
    return sum(step >= run.steps / 2 for step in run.compiling_steps)


def _compile_noise(old: JobRun, new: JobRun) -> float:
    """Both did the same work before their first call, so that shows how the machine drifted."""
    drift = abs(old.start_up_cpu - new.start_up_cpu) / max(old.start_up_cpu, new.start_up_cpu, 1e-9)
    return math.hypot(LEAST_COMPILE_NOISE, drift) * min(old.compile_seconds, new.compile_seconds)


def _weighed(gain: float, noise: float, words: str, span: str = "") -> Ruling:
    net = f"{duration(abs(gain))} (±{duration(noise)}){span}"
    if gain > noise:
        return Ruling("kept", f"{words}: a gain of {net}")
    if gain < -noise:
        return Ruling("slower", f"{words}: a loss of {net}")
    return Ruling("no_gain", f"{words}: a {'gain' if gain > 0 else 'loss'} of {net} may be noise")


def _not_compared(why: str) -> Ruling:
    return Ruling("not_tried", f"its outputs cannot be compared: {why}")


def _not_timed(words: str, why: str) -> Ruling:
    remedy = f"Timing needs {timing.LEAST_STEPS} steps; --horizon 0 goes by compile time alone"
    return Ruling("not_tried", f"{words}, but its steps cannot be timed: {why}. {remedy}")
