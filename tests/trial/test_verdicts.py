"""Verdicts on simulated step times, whose true values are known."""

import random
import re
import statistics
from collections import Counter
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import pytest

from otel_pt2.desk.trial import timing
from otel_pt2.desk.trial.judge import Judge
from otel_pt2.desk.trial.measurement import JobRun, Returned
from otel_pt2.desk.trial.plan import WARM_UP_STEPS, is_eager_turn
from otel_pt2.desk.trial.progress import Narrator
from otel_pt2.desk.trial.result import Cost, TrialResult, result_of
from otel_pt2.desk.trial.runner import CutShortError
from otel_pt2.desk.trial.search import Search
from otel_pt2.desk.trial.terminal import render_result
from otel_pt2.desk.trial.variant import Variant
from otel_pt2.desk.trial.weighing import Saving


def step_times(chance, share, steps=200, speed=None):
    """A busy machine: its speed differs by process, drifts and stalls. Every sixth step is long."""
    speed, times = speed or chance.uniform(0.005, 0.017), {}
    for step in range(WARM_UP_STEPS, steps - 1):
        speed *= chance.lognormvariate(0, 0.01)
        noise = chance.lognormvariate(0, 0.1) * (10 if chance.random() < 0.03 else 1)
        size = 3 if step % 6 == 0 else 1
        times[step] = speed * noise * size * (1 if is_eager_turn(step) else share)
    return times


@pytest.mark.parametrize("steps", [timing.LEAST_STEPS, 60, 200])
def test_the_noise_covers_the_true_change(steps):
    chance = random.Random(1)
    found = [
        timing.change(step_times(chance, 0.76, steps), step_times(chance, 0.95, steps))
        for _ in range(200)
    ]
    assert sum(abs(each.value - 0.95 / 0.76) <= each.noise for each in found) >= 180


def test_the_noise_is_narrow_unless_the_machines_speed_changed():
    chance = random.Random(1)
    for _ in range(50):
        before, after = step_times(chance, 0.76), step_times(chance, 0.95)
        drift = statistics.median(after[n] / before[n] for n in before if is_eager_turn(n))
        level = {step: seconds / drift for step, seconds in after.items()}
        slowed = {step: 3 * seconds for step, seconds in level.items()}
        assert timing.change(before, level).noise < 0.2 < timing.change(before, slowed).noise


def test_wild_steps_never_look_like_a_sure_gain():
    chance = random.Random(4)

    def wild():
        return {step: chance.lognormvariate(0, 2.5) for step in range(WARM_UP_STEPS, 60)}

    found = [timing.change(wild(), wild()) for _ in range(200)]
    assert sum(each.value + each.noise < 1 for each in found) <= 10


def test_too_few_steps_give_no_ratio():
    times = step_times(random.Random(1), 0.5, 16)
    assert timing.to_eager(times, times) is None


def test_steps_of_many_sizes_are_held_against_eager_as_exactly_as_others():
    chance = random.Random(3)
    sizes = [chance.choice((1, 4, 20)) for _ in range(200)]
    timed, all_compiled = (
        {step: seconds * sizes[step] for step, seconds in step_times(chance, share).items()}
        for share in (0.7, 1)
    )
    ratio = timing.to_eager(timed, all_compiled)
    assert abs(ratio.value - 0.7) < ratio.noise < 0.07


class SimulatedRun(JobRun):
    compile_seconds = steps = None
    leader, limit_hits, start_up_cpu, graphs = "f#0", 0, 1, MappingProxyType({})

    def __init__(self, compile_seconds, step_seconds):
        super().__init__(Variant(), Path(), Path(), "stopped", "", 1)
        self.compile_seconds, self.step_seconds = compile_seconds, step_seconds
        self.steps = len(step_seconds) + WARM_UP_STEPS + 1
        self.outputs = {("", self.leader): [Returned([["float", 1, 1]], False, False)]}


def verdict(old, new, horizon, again=lambda run, *_: run):
    judge = Judge(SimpleNamespace(again=again, narrator=Narrator()), horizon)
    judge.names = {old: "old", new: "new"}
    return judge.rule(old, new, by_second_start=False).verdict


@pytest.mark.parametrize(
    ("compile_seconds", "share", "horizon", "steps", "right"),
    [
        (13, 0.95, 100, 200, "kept"),
        (13, 0.95, 100_000, 200, "slower"),
        (40, 0.5, 100, 200, "slower"),
        (40, 0.5, 100_000, 200, "kept"),
        (21, 0.76, 100, 200, "no_gain"),
        (13, 0.76, 100, 10, "unclear"),
        (13, 0.76, 0, 10, "kept"),
    ],
)
def test_a_fix_is_weighed_over_the_horizon(compile_seconds, share, horizon, steps, right):
    chance = random.Random(2)

    def one():
        old = SimulatedRun(22, step_times(chance, 0.76, steps, speed=0.01))
        new = SimulatedRun(compile_seconds, step_times(chance, share, steps, speed=0.012))
        return verdict(old, new, horizon)

    assert {one() for _ in range(20)} == {right}


def timed_as_long_as_asked(chance, asked):
    """On a machine that is noisy, but does not drift."""

    def again(run, mode, what, steps):
        asked.append(steps)
        numbers = range(WARM_UP_STEPS, steps or 200)
        return SimulatedRun(1, {n: 0.01 * chance.lognormvariate(0, 0.2) for n in numbers})

    return again


def test_steps_are_timed_for_longer_only_where_that_can_decide():
    chance, verdicts, longer = random.Random(5), {}, {}
    for horizon in (100, 15_000, 10**7):
        old, new, asked = at(1, 22), at(1, 13), []
        again = timed_as_long_as_asked(chance, asked)
        verdicts[horizon] = Counter(verdict(old, new, horizon, again) for _ in range(20))
        longer[horizon] = sum(steps > 200 for steps in asked)
    assert verdicts[100] == {"kept": 20} and not longer[100]
    assert verdicts[15_000]["kept"] >= 16 and longer[15_000]
    assert verdicts[10**7]["unclear"] >= 16


def test_an_unclear_fix_pays_even_at_worst_below_the_steps_that_it_names():
    ruling = Saving(10, 2).against(timing.Ratio(1.01, 0.03), 0.1, 10_000)
    assert (ruling.verdict, ruling.pays_below_steps) in {("unclear", 1900), ("unclear", 2000)}
    assert "cannot be told apart" in ruling.reason and "+1.0%" not in ruling.reason


def test_a_figure_that_is_all_noise_is_not_printed():
    ruling = Saving(0.3, 2).against(timing.Ratio(3, 7), 0.1, 10_000)
    assert ruling.verdict == "no_gain" and not re.search(r"\d", ruling.reason)
    chance = random.Random(4)
    wild = {n: chance.lognormvariate(0 if is_eager_turn(n) else 2, 2.5) for n in range(3, 40)}
    search = Search(SimpleNamespace(working_folder=Path(), runs=[], seconds=1, changed_files=[]), 1)
    search.first = search.best = at(1)
    search.judge.second_start = lambda run: SimulatedRun(1, wild)
    assert result_of(search).before.step_ratio is None


def test_the_machines_drift_is_not_shown_as_a_change_in_step_time():
    def run(eager, share):
        steps = range(WARM_UP_STEPS, 100)
        return SimulatedRun(10, {n: eager * (1 if is_eager_turn(n) else share) for n in steps})

    second_starts = {SimulatedRun(10, {}): run(*each) for each in ((0.01, 0.5), (0.03, 0.6))}
    runner = SimpleNamespace(working_folder=Path(), runs=[], seconds=1, changed_files=[])
    search = Search(runner, 100)
    search.first, search.best = second_starts
    search.judge.second_start = second_starts.get
    result = result_of(search)
    assert (result.before.step_seconds, result.after.step_seconds) == pytest.approx((0.005, 0.006))
    assert result.after.beats_eager_after_steps == pytest.approx(10 / 0.004, abs=1)


def at(speed, compile_seconds=1):
    return SimulatedRun(compile_seconds, dict.fromkeys(range(WARM_UP_STEPS, 100), speed / 100))


@pytest.mark.parametrize(
    ("speeds", "right"), [((1, 1), "kept"), ((1, 2, 2), "kept"), ((1, 2, 1, 2), "unclear")]
)
def test_a_doubt_that_comes_from_the_machines_drift_is_timed_again(speeds, right):
    second_starts = map(at, speeds)
    assert verdict(at(1, 22), at(1, 13), 10_000, lambda *_: next(second_starts)) == right
    assert next(second_starts, None) is None


def test_a_second_start_is_still_known_when_timing_it_again_is_cut_short():
    old, new, second_start = at(1, 22), at(1, 13), at(1)
    within_budget = [second_start, at(2)]

    def again(*_):
        if not within_budget:
            raise CutShortError
        return within_budget.pop(0)

    judge = Judge(SimpleNamespace(again=again, narrator=Narrator()), 10_000)
    judge.names = {old: "old", new: "new"}
    with pytest.raises(CutShortError):
        judge.rule(old, new, by_second_start=False)
    assert judge.second_start(old) is second_start


@pytest.mark.parametrize(("ratio", "is_said"), [(1.5, True), (1.01, False), (0.5, False)])
def test_a_job_that_is_surely_faster_in_eager_is_told_so(ratio, is_said):
    cost = Cost(1, 2, ratio, step_ratio_noise=0.02, step_seconds=0.1, steps=200, has_run=True)
    result = TrialResult(cost, cost, [], {}, "", "", 1000, 2, 60, "", "")
    assert ("compiling does not pay" in render_result(result, {}, Path())) == is_said
