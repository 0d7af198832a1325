"""Step times with their noise.

A machine's speed drifts between processes, so a step is only ever held against the eager steps of
the same round in the same process.
"""

import math
import statistics
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from otel_pt2.desk.trial.plan import TURN_STEPS, WARM_UP_STEPS, is_eager_turn, round_of

LEAST_ROUNDS = 3
LEAST_STEPS = WARM_UP_STEPS + LEAST_ROUNDS * 2 * TURN_STEPS + 1
LEAST_NOISE = 0.01  # two processes differ by about this, however many steps they make
# A slow spell does not slow compiled and eager steps alike. Their ratio was seen to move by about
# this share of the change in the machine's speed.
DRIFT_SHARE = 0.25
TRIMMED_SHARE = 0.2


class Ratio(NamedTuple):
    value: float
    noise: float  # up to the top of its 95% interval, which is the wider side

    @property
    def is_all_noise(self) -> bool:
        return self.noise > self.value / 2


def to_eager(seconds: Mapping[int, float], all_compiled: Mapping[int, float]) -> Ratio | None:
    """A compiled step as a share of an eager one. None if too few were timed.

    Where the steps' sizes vary, it is more exact to hold each against itself in another run.
    """
    scales = (dict.fromkeys(seconds, 1.0), all_compiled)
    found = (_across_rounds(_log_ratios(scale, seconds)) for scale in scales)
    return min(filter(None, found), key=lambda each: each.noise / each.value, default=None)


def change(before: Mapping[int, float], after: Mapping[int, float]) -> Ratio | None:
    """The new step as a share of the old. Step n is compared with step n, so sizes may vary."""
    return _across_rounds(_log_ratios(before, after), least_noise(before, after))


def least_noise(before: Mapping[int, float], after: Mapping[int, float]) -> float:
    """What would be left of a change's noise after any number of steps."""
    return math.hypot(LEAST_NOISE, DRIFT_SHARE * drift(before, after))


def drift(before: Mapping[int, float], after: Mapping[int, float]) -> float:
    """How far the machine's speed differed between two runs, as the log of a ratio."""
    eager = [each for step, each in _log_ratios(before, after).items() if is_eager_turn(step)]
    return abs(statistics.median(eager or [0]))


def compiled_step(seconds: Mapping[int, float]) -> float:
    return statistics.fmean(each for step, each in seconds.items() if not is_eager_turn(step))


def _log_ratios(before: Mapping[int, float], after: Mapping[int, float]) -> dict[int, float]:
    return {step: math.log(after[step] / before[step]) for step in before.keys() & after.keys()}


def _across_rounds(logs: Mapping[int, float], floor: float = LEAST_NOISE) -> Ratio | None:
    rounds: dict[int, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
    for step, value in logs.items():
        rounds[round_of(step)][is_eager_turn(step)].append(value)
    differences = sorted(
        statistics.median(compiled) - statistics.median(eager)
        for compiled, eager in rounds.values()
        if compiled and eager
    )
    if len(differences) < LEAST_ROUNDS:
        return None
    # A trimmed mean with Yuen's standard error, so that a few stalls move neither.
    cut = int(TRIMMED_SHARE * len(differences))
    middle = differences[cut : len(differences) - cut]
    clipped = [middle[0]] * cut + middle + [middle[-1]] * cut
    error = statistics.stdev(clipped) * math.sqrt(len(clipped)) / len(middle)
    students_t = 2 + 4.6 / (len(middle) - 1)  # at or a little above its 97.5% point
    value = math.exp(statistics.fmean(middle))
    return Ratio(value, value * math.expm1(math.hypot(students_t * error, floor)))
