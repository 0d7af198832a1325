"""Decides whether a run with a fix is better than the best run so far."""

import math
import re

from otel_pt2.desk.trial import agreement, timing
from otel_pt2.desk.trial.measurement import JobRun
from otel_pt2.desk.trial.plan import Mode
from otel_pt2.desk.trial.runner import Runner
from otel_pt2.desk.trial.weighing import Ruling, Saving
from otel_pt2.shared.model.words import count, duration

MOST_DRIFT = 0.15  # beyond this, a doubt about step times is worth another second start
MOST_RETIMINGS = 2
MOST_TIMED_SECONDS = 60  # of steps in one run, once it is longer than the user asked for
_EXCEPTION = re.compile(r"(?m)^(?:\[\w+\]: ?)?((?:\w+\.)+[A-Z]\w+|\w*(?:Error|Exception))(?:: |$)")
_PURPOSES: dict[Mode, str] = {
    "timed": "a second start, with steps timed against eager",
    "compiled": "once more, to see whether it repeats itself",
    "eager": "eagerly, for outputs to compare with",
    "eager_kernels": "with eager's kernels, to compare outputs exactly",
}


class Judge:
    def __init__(self, runner: Runner, horizon: int) -> None:
        self._runner, self._horizon = runner, horizon
        self._repeats: dict[tuple[JobRun, Mode], JobRun] = {}
        self._leeways: dict[JobRun, agreement.Leeway] = {}
        self.names: dict[JobRun, str] = {}

    def repeat(self, run: JobRun, mode: Mode) -> JobRun:
        if (run, mode) not in self._repeats:
            self._repeats[run, mode] = self._run_again(run, mode)
        return self._repeats[run, mode]

    def _run_again(self, run: JobRun, mode: Mode, steps: int = 0) -> JobRun:
        return self._runner.again(run, mode, f"{self.names[run]}, {_PURPOSES[mode]}", steps)

    def second_start(self, run: JobRun) -> JobRun | None:
        """The repeat of a run on its kept cache, if there was one and it succeeded."""
        found = self._repeats.get((run, "timed"))
        return found if found and found.has_run else None

    def rule(
        self, best: JobRun, new: JobRun, *, by_second_start: bool = False, is_own: bool = False
    ) -> Ruling:
        """The user's own change may lie outside the graphs, so its steps are always timed."""
        if not new.has_run:
            return self._on_failure(best, new)
        compared = self._on_outputs(best, new)
        if isinstance(compared, Ruling):
            return compared
        if not best.has_run:
            return Ruling("kept", f"the job now runs{compared}")
        ruling = _on_compiles(best, new) or self._on_time(best, new, by_second_start, is_own)
        return ruling._replace(reason=ruling.reason + compared)

    def _on_failure(self, best: JobRun, new: JobRun) -> Ruling:
        if best.has_run and not (unchanged := self._run_again(best, "compiled")).has_run:
            how = "hangs" if unchanged.ending == "hung" else f"fails ({error_of(unchanged)})"
            return Ruling("not_tried", f"the job now {how} without this fix too")
        if new.ending == "hung":
            return Ruling(
                "crashes", f"it hangs: it had not ended after {duration(new.wall_seconds)}"
            )
        return Ruling("crashes", f"the job fails: {error_of(new)}")

    def _on_outputs(self, best: JobRun, new: JobRun) -> Ruling | str:
        """A refusal; or else words to add, where there is more to say than that they agree."""
        old, said = best, ""
        if not best.has_run:
            eager = self.repeat(best, "eager")
            old = eager if eager.has_run else max(best, eager, key=lambda run: run.calls.total())
            said = ", and its outputs are those of eager" if eager.has_run else _UP_TO_THE_FAILURE
        if not agreement.has_outputs(old):
            why = "the compiled calls return no tensor or number"
            return _not_compared(why if old.has_run else "the job fails eagerly too")
        if not agreement.has_same_calls(old, new):
            return _not_compared("the job now calls other functions")
        if not (mismatch := agreement.first_mismatch(old, new)):
            return said
        mode: Mode = "compiled" if best.has_run else "eager"
        if mismatch.may_be_the_kernels:
            exact = self.repeat(best, "eager_kernels") if best.has_run else old
            if exact.outputs and (other := self.repeat(new, "eager_kernels")).has_run:
                old, new, mode = exact, other, "eager_kernels" if best.has_run else mode
                if not agreement.first_mismatch(old, new):
                    return said
        if old not in self._leeways:
            self._leeways[old] = agreement.leeway_of(old, self._run_again(best, mode))
        if not (leeway := self._leeways[old]).share:
            return _not_compared("they differ at once between two runs of the same job")
        if mismatch := agreement.first_mismatch(old, new, leeway):
            return Ruling("changes_results", mismatch.words)
        return (
            f". The job does not repeat itself exactly, so outputs were compared to "
            f"{leeway.tolerance:.2%}, in the first {leeway.share:.0%} of its calls"
        )

    def _on_time(self, best: JobRun, new: JobRun, by_second_start: bool, is_own: bool) -> Ruling:
        saving = Saving.between(best, new)
        if by_second_start:
            starts = self.repeat(best, "timed"), self.repeat(new, "timed")
            if not all(each.has_run for each in starts):
                return Ruling("not_tried", "its second start failed")
            saving = Saving.between(*starts, " at a second start")
        if not self._horizon:
            return saving.alone()
        if not is_own and _run_the_same_graphs(best, new):
            return saving.alone("its steps run the same graphs")
        if min(best.steps, new.steps) < timing.LEAST_STEPS:
            made = count(new.steps, "step")
            return saving.untimed(f"that needs {timing.LEAST_STEPS}, and the job makes {made}")
        return self._on_steps(best, new, saving)

    def _on_steps(self, best: JobRun, new: JobRun, saving: Saving) -> Ruling:
        for retimings in range(MOST_RETIMINGS + 1):
            before, after = self.repeat(best, "timed"), self.repeat(new, "timed")
            if failed := [each for each in (before, after) if not each.has_run]:
                return saving.untimed(
                    f"the job fails with some steps eager ({error_of(failed[0])})"
                )
            change = timing.change(before.step_seconds, after.step_seconds)
            if change is None or before.leader != after.leader:
                return saving.untimed("too few steps of both runs are free of compiling")
            step = timing.compiled_step(before.step_seconds)
            ruling = saving.against(change, step, self._horizon)
            if ruling.verdict in ("kept", "slower") or retimings == MOST_RETIMINGS:
                break
            needed = saving.noise_that_decides(change, step, self._horizon)
            if (
                timing.drift(before.step_seconds, after.step_seconds) > MOST_DRIFT
                and saving.is_sure
            ):
                self._runner.narrator.say("The machine's speed changed between the two timed runs.")
                self._time_again((best, new)[retimings], min(before.steps, after.steps))
            elif steps := _steps_that_decide(before, after, change, needed, step):
                self._runner.narrator.say(f"Timing {count(steps, 'step')} may decide it.")
                self._time_again(best, steps * (before.steps < steps))
                self._time_again(new, steps)
            else:
                break
        return ruling

    def _time_again(self, run: JobRun, steps: int) -> None:
        if steps and (again := self._run_again(run, "timed", steps)).has_run:
            self._repeats[run, "timed"] = again


_UP_TO_THE_FAILURE = ", and its outputs agree up to where it failed"


def error_of(run: JobRun) -> str:
    """Only the exception's class, since the job's output may hold anything."""
    classes = _EXCEPTION.findall(run.last_words)
    return str(classes[-1]) if classes else "it printed no traceback"


def _steps_that_decide(
    before: JobRun, after: JobRun, change: timing.Ratio, needed: float, step: float
) -> int:
    """0 if no number of them that is worth the time would."""
    shorter = min(before, after, key=lambda run: run.steps)
    floor = timing.least_noise(before.step_seconds, after.step_seconds) * change.value
    if shorter.ending != "stopped" or needed <= floor:
        return 0
    factor = 2 * max((change.noise**2 - floor**2) / (needed**2 - floor**2), 1)  # to be safe
    steps = math.ceil(shorter.steps * factor)
    return steps if steps * step <= MOST_TIMED_SECONDS else 0


def _run_the_same_graphs(best: JobRun, new: JobRun) -> bool:
    """In the second half of their steps, by when both should have settled."""
    old, now = best.graphs, new.graphs
    settled = [step for step in old.keys() & now.keys() if step >= best.steps / 2]
    pairs = [(old[step], now[step]) for step in settled]
    return bool(pairs) and all(a and None not in a and a == b for a, b in pairs)


def _on_compiles(best: JobRun, new: JobRun) -> Ruling | None:
    if new.limit_hits > best.limit_hits:
        return Ruling("slower", "it reaches the recompile limit, and then runs eagerly")
    if new.ending == "stopped" and _late_compiles(new) > _late_compiles(best):
        return Ruling("no_gain", "it was still compiling in the second half of its steps")
    return None


def _late_compiles(run: JobRun) -> int:
    return sum(step >= run.steps / 2 for step in run.compiling_steps)


def _not_compared(why: str) -> Ruling:
    return Ruling("not_tried", f"its outputs cannot be compared: {why}")
