"""One run of the job, read from its processes' records and from its capture."""

from __future__ import annotations

import itertools
import json
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

from otel_pt2.facts.recompile import LimitHit
from otel_pt2.model.compiles import Compile
from otel_pt2.model.findings import Finding
from otel_pt2.offline.load import load_runs
from otel_pt2.report.run import Run, total_seconds
from otel_pt2.trial.plan import RECORD, WARM_UP_STEPS
from otel_pt2.trial.variant import Variant

Ending = Literal["finished", "stopped", "failed", "hung"]


class Returned(NamedTuple):
    """What one call returned."""

    digests: list[list[Any]]
    are_weights: bool  # it returned nothing, so the model's weights stand in
    drew: bool  # random numbers


@dataclass(eq=False)
class JobRun:
    variant: Variant
    folder: Path
    cache: Path
    ending: Ending
    last_words: str  # of a run that failed
    wall_seconds: float
    records: list[list[dict[str, Any]]] = field(default_factory=list)  # by process, in rank order
    captured: Run | None = None

    def read(self, records: Path) -> None:
        for path in records.glob(f"*{RECORD}"):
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
    def script(self) -> str:
        return str(self.records[0][0]["main"]) if self.records else ""

    @property
    def start_up_cpu(self) -> float:
        return float(self.records[0][0]["start_up_cpu"]) if self.records else 0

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

    @cached_property
    def compile_cpu(self) -> float:
        """That of the compiling threads, the C++ compiler and the compile workers."""
        tools: dict[str, float] = defaultdict(float)
        for lines in self.records:
            tools[lines[0]["rank"]] += max(line.get("tools_cpu", 0) for line in lines)
        own = sum(each.cpu_time or 0 for each in self.compiles if each.outer is None)
        return own + max(tools.values(), default=0)

    @property
    def compile_seconds(self) -> float:
        """What the job would wait on an idle machine: on a busy one, wall time exceeds CPU time."""
        return min(total_seconds(self.compiles), self.compile_cpu)

    @cached_property
    def calls(self) -> Counter[str]:
        """Calls of each compiled function, in the process that made the most calls."""
        each = (Counter(line["call"] for line in lines if "call" in line) for lines in self.records)
        return max(each, key=Counter.total, default=Counter())

    @property
    def leader(self) -> str:
        return max(self.calls, key=self.calls.__getitem__, default="")

    @property
    def steps(self) -> int:
        return self.calls[self.leader]

    @cached_property
    def compiling_steps(self) -> list[int]:
        """The steps in which any rank compiled."""
        found, leader = set(), self.leader
        for lines in self.records:
            step = -1
            for line in lines:
                step += line.get("call") == leader
                if "compile" in line:
                    found.add(step)
        return sorted(found)

    @cached_property
    def step_seconds(self) -> dict[int, float]:
        """On its first rank, without the warm-up and the steps that compiled.

        Unless the run was a timed one, they take in the digests of the outputs.
        """
        each = (_step_seconds(lines, self.leader) for lines in self.records)
        return {
            step: seconds
            for step, seconds in next(filter(None, each), {}).items()
            if step >= WARM_UP_STEPS and step not in self.compiling_steps
        }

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


def _step_seconds(lines: list[dict[str, Any]], leader: str) -> dict[int, float]:
    starts = [line["at"] for line in lines if line.get("call") == leader and "at" in line]
    timed = {line["step"]: line["seconds"] for line in lines if "step" in line}
    return timed or dict(enumerate(end - start for start, end in itertools.pairwise(starts)))
