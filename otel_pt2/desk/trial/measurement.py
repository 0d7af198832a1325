"""One run of the job, read from its processes' records and from its capture."""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from otel_pt2.desk.offline.load import load_runs
from otel_pt2.desk.trial.plan import OPTIMIZER, RECORD, WARM_UP_STEPS, step_begun_by
from otel_pt2.desk.trial.timing import LEAST_STEPS
from otel_pt2.desk.trial.variant import Variant
from otel_pt2.shared.facts.recompile import LimitHit
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.findings import Finding
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.totals import cpu_seconds, total_seconds

Ending = Literal["finished", "stopped", "failed", "hung"]
Lines = list[dict[str, Any]]


class Returned(NamedTuple):
    """What one call returned."""

    digests: list[list[Any]]
    are_weights: bool  # it returned nothing, so the model's weights stand in
    drew: bool  # random numbers


@dataclass
class Step:
    seconds: float | None = None  # unless the run was a timed one, with the digests of outputs
    has_compiled: bool = False
    modes: Counter[bool] = field(default_factory=Counter)  # its calls, by whether they had grad
    graphs: list[str | None] = field(default_factory=list)


@dataclass(eq=False)
class JobRun:
    variant: Variant
    folder: Path
    cache: Path
    ending: Ending
    last_words: str  # of a run that failed
    wall_seconds: float
    records: list[Lines] = field(default_factory=list)  # by process, in rank order
    captured: Run | None = None

    def read(self) -> None:
        for path in (self.folder / "records").glob(f"*{RECORD}"):
            # What follows the last newline was cut short by the end of the process.
            if lines := path.read_text().split("\n")[:-1]:
                self.records.append(list(map(json.loads, lines)))
        self.records.sort(key=lambda lines: (lines[0]["rank"].zfill(9), lines[0]["started"]))
        if any((self.folder / "capture").glob("*.traces.jsonl")):
            runs = load_runs([self.folder / "capture"], show_progress=False).runs
            # A command may start Python several times. Here they are all one job.
            self.captured = Run([each for run in runs for each in run.processes]) if runs else None

    @property
    def has_run(self) -> bool:
        return self.ending in ("finished", "stopped")

    @property
    def start_up_cpu(self) -> float:
        return float(self.records[0][0]["start_up_cpu"]) if self.records else 0

    @property
    def sources(self) -> set[str]:
        """The user's own modules that it had imported by its first call."""
        return {path for lines in self.records for path in lines[0]["sources"]}

    @property
    def findings(self) -> list[Finding]:
        return self.captured.findings if self.captured else []

    @property
    def compiles(self) -> list[Compile]:
        """Ranks compile side by side, so these are those of the slowest."""
        return self.captured.by_rank[self.captured.slowest_rank] if self.captured else []

    @property
    def forward_compiles(self) -> int:
        return sum(each.kind == "forward" for each in self.compiles)

    @property
    def limit_hits(self) -> int:
        return sum(each.one(LimitHit) is not None for each in self.compiles)

    @property
    def compile_cpu(self) -> float:
        return cpu_seconds(self.compiles)

    @property
    def compile_seconds(self) -> float:
        """What the job would wait on an idle machine: on a busy one, wall time exceeds CPU time."""
        return min(total_seconds(self.compiles), self.compile_cpu)

    @cached_property
    def calls(self) -> Counter[str]:
        """Of each compiled function and each optimizer, in the process that made the most."""
        each = (Counter(line["call"] for line in lines if "call" in line) for lines in self.records)
        return max(each, key=Counter.total, default=Counter())

    @cached_property
    def _steppers(self) -> list[str]:
        holders = {line.get("stepper") for lines in self.records for line in lines}
        return [each for each in self.calls if each.startswith(OPTIMIZER) or each in holders]

    @property
    def leader(self) -> str:
        return max(self._steppers or self.calls, key=self.calls.__getitem__, default="")

    @property
    def steps(self) -> int:
        return self.calls[self.leader]

    @cached_property
    def _steps_by_process(self) -> list[dict[int, Step]]:
        return [_steps_in(lines, self.leader) for lines in self.records]

    @cached_property
    def compiling_steps(self) -> list[int]:
        """The steps in which any rank compiled."""
        steps = (each for found in self._steps_by_process for each in found.items())
        return sorted({number for number, step in steps if step.has_compiled})

    @cached_property
    def _steady_steps(self) -> dict[int, Step]:
        """On its first rank, without the warm-up and the steps that compiled or evaluated."""
        found = next((each for each in self._steps_by_process if len(each) > 1), {})
        whole = {n: step for n, step in found.items() if n >= WARM_UP_STEPS and step.seconds}
        # A step may make calls without grad as a rule, such as those of a teacher.
        usual = min((step.modes[False] for step in whole.values()), default=0)
        trains = self._steppers or sum(True in step.modes for step in whole.values()) >= LEAST_STEPS
        return {
            number: step
            for number, step in whole.items()
            if number not in self.compiling_steps and (step.modes[False] == usual or not trains)
        }

    @cached_property
    def step_seconds(self) -> dict[int, float]:
        return {number: step.seconds or 0 for number, step in self._steady_steps.items()}

    @property
    def graphs(self) -> dict[int, list[str | None]]:
        """Those that each steady step ran."""
        return {number: step.graphs for number, step in self._steady_steps.items()}

    @property
    def modes(self) -> list[str]:
        return self._named([step for each in self._steps_by_process for step in each.values()])

    @property
    def timed_modes(self) -> list[str]:
        return self._named(list(self._steady_steps.values()))

    def _named(self, steps: list[Step]) -> list[str]:
        names = ("training", "evaluation") if self._steppers else ("calls with grad", "inference")
        seen = {not has_grad for step in steps for has_grad in step.modes}
        return [names[each] for each in sorted(seen)]

    @property
    def output_shapes(self) -> int:
        """How many sets of shapes a function returned, for the one that had most."""
        kinds = (
            {tuple(d[0] for d in each.digests if d[0].endswith("]")) for each in calls}
            for calls in self.outputs.values()
        )
        return max(map(len, kinds), default=0)

    @cached_property
    def outputs(self) -> dict[tuple[str, str], list[Returned]]:
        """By rank and label."""
        found = defaultdict(list)
        for lines in self.records:
            label = ""
            for line in lines:
                label = line.get("call", label)
                if "outputs" in line:
                    returned = Returned(line["outputs"], line["are_weights"], line["drew"])
                    found[lines[0]["rank"], label].append(returned)
        return dict(found)


def _steps_in(lines: Lines, leader: str) -> dict[int, Step]:
    steps: dict[int, Step] = defaultdict(Step)
    number = step_begun_by(leader, -1)
    for line in lines:
        if line.get("call") == leader:
            steps[number].seconds = line["after"]
            number += 1
        step = steps[number]
        if "call" in line and not line["call"].startswith(OPTIMIZER):
            step.modes[line["has_grad"]] += 1
        step.has_compiled |= "compile" in line
        step.graphs += line.get("graphs", ())
    return steps
