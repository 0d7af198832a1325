"""What a trial tells the processes of one run, and what they write back."""

from __future__ import annotations

import json
import random
from pathlib import Path
from typing import Literal, NamedTuple

PLAN_FILE = "_OTEL_PT2_TRIAL_PLAN"  # the variable that names it
RECORD, STOPPED = ".record", ".stopped"  # suffixes of a process's files in the plan's folder
ALIVE = "alive"  # a file there, which the trial keeps locked
OPTIMIZER = "the optimizer"  # its steps are recorded as calls of this name

WARM_UP_STEPS = 3
TURN_STEPS = 3

# "timed" records the time of each step, and the others the outputs of each call.
Mode = Literal["compiled", "eager", "eager_kernels", "timed"]


class Plan(NamedTuple):
    mode: Mode
    steps: int
    folder: str
    cache: str
    edited: dict[str, str]  # in place: the real path of each edited file, and that of its new text
    first_names: list[str]  # what the job's first run counted as calls
    leader: str  # a step lasts from one call of this to the next
    compiling_steps: list[int]  # they never run eagerly, so a timed run compiles what the first did

    def save(self, path: Path) -> None:
        path.write_text(json.dumps(self))

    @staticmethod
    def load(path: str) -> Plan:
        return Plan(*json.loads(Path(path).read_text()))


def step_begun_by(label: str, earlier_calls: int) -> int:
    """A compiled call begins a step, and an optimizer ends one."""
    return earlier_calls + label.startswith(OPTIMIZER)


def round_of(step: int) -> int:
    """A round is a turn of compiled steps and a turn of eager ones. The warm-up is round -1."""
    return (step - WARM_UP_STEPS) // (2 * TURN_STEPS)


def is_eager_turn(step: int) -> bool:
    """The same in every run. The order in a round is random, since a job has cycles of its own."""
    if step < WARM_UP_STEPS:
        return step == 1
    turn = (step - WARM_UP_STEPS) // TURN_STEPS % 2
    return turn == random.Random(round_of(step)).getrandbits(1)
