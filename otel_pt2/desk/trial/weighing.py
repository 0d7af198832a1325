"""Weighs a change in compile time against one in step time, and says only what is not noise."""

from __future__ import annotations

import math
from typing import Literal, NamedTuple

from otel_pt2.desk.trial import timing
from otel_pt2.desk.trial.measurement import JobRun
from otel_pt2.shared.model.words import count, duration

Verdict = Literal["kept", "unclear", "no_gain", "slower", "changes_results", "crashes", "not_tried"]

LEAST_COMPILE_NOISE = 0.15  # between two cold compiles of the same thing


class Ruling(NamedTuple):
    verdict: Verdict
    reason: str
    pays_below_steps: int | None = None  # even at worst


class Saving(NamedTuple):
    seconds: float
    noise: float
    when: str = ""

    @staticmethod
    def between(old: JobRun, new: JobRun, when: str = "") -> Saving:
        # Both did the same work before their first call, so that shows how the machine drifted.
        drift = abs(old.start_up_cpu - new.start_up_cpu)
        drift /= max(old.start_up_cpu, new.start_up_cpu, 1e-9)
        noise = math.hypot(LEAST_COMPILE_NOISE, drift) * min(
            old.compile_seconds, new.compile_seconds
        )
        return Saving(old.compile_seconds - new.compile_seconds, noise, when)

    @property
    def is_sure(self) -> bool:
        return self.seconds > self.noise

    @property
    def words(self) -> str:
        if abs(self.seconds) <= self.noise:
            return f"it compiles for about as long{self.when}"
        how = "less" if self.is_sure else "more"
        return f"it compiles for {duration(abs(self.seconds))} {how}{self.when}"

    def alone(self, steps: str = "") -> Ruling:
        words = f"{self.words}, and {steps}" if steps else self.words
        if abs(self.seconds) <= self.noise:
            return Ruling("no_gain", words)
        return Ruling("kept" if self.is_sure else "slower", words)

    def untimed(self, why: str) -> Ruling:
        words = f"{self.words}, and its steps cannot be timed: {why}"
        return Ruling("unclear" if self.is_sure else "no_gain", words)

    def against(self, change: timing.Ratio, step_seconds: float, horizon: int) -> Ruling:
        steps = horizon * step_seconds
        gain = self.seconds - steps * (change.value - 1)
        noise = math.hypot(self.noise, steps * change.noise)
        words, span = f"{self.words}, and {_in_words(change)}", count(horizon, "step")
        if abs(gain) > noise:
            net = f"{duration(abs(gain))} (±{duration(noise)}) over {span}"
            if gain > 0:
                return Ruling("kept", f"{words}: a gain of {net}")
            return Ruling("slower", f"{words}: a loss of {net}")
        if not self.is_sure:
            return Ruling("no_gain", words)
        worst = step_seconds * (change.value + change.noise - 1)
        below = min((self.seconds - self.noise) / max(worst, 1e-12), horizon)
        pays = int(below // (unit := 10 ** max(len(str(int(below))) - 2, 0)) * unit)
        return Ruling(
            "unclear", f"{words}. Even at worst it pays below {count(pays, 'step')}", pays
        )

    def noise_that_decides(self, change: timing.Ratio, step_seconds: float, horizon: int) -> float:
        """The most that the change may have for a verdict, if its value stays. It may be 0."""
        gain = self.seconds - horizon * step_seconds * (change.value - 1)
        return math.sqrt(max(gain**2 - self.noise**2, 0)) / (horizon * step_seconds)


def _in_words(change: timing.Ratio) -> str:
    if change.is_all_noise:
        return "its steps were too noisy to time"
    if abs(change.value - 1) <= change.noise:
        return f"its steps cannot be told apart (±{change.noise:.1%})"
    return f"a step changes by {change.value - 1:+.1%} (±{change.noise:.1%})"
