"""Tells when compile times say more about the machine than about the model."""

from __future__ import annotations

from otel_pt2.facts.cpu_probe import probe_seconds
from otel_pt2.model.compiles import Compile
from otel_pt2.model.stages import COMPUTING
from otel_pt2.model.words import duration
from otel_pt2.report.run import cpu_seconds

LEAST_RATIO, LEAST_SECONDS = 2, 2.0


def describe_busy_machine(compiles: list[Compile]) -> str:
    """Empty unless those stages took far longer than all of the thread's CPU time."""
    timed = [each for each in compiles if each.cpu_time is not None]
    wall = sum(each.stages.get(stage, 0) for each in timed for stage in COMPUTING)
    wall -= sum(map(probe_seconds, timed))
    cpu = cpu_seconds(timed, with_tools=False)
    if wall < LEAST_RATIO * cpu or wall - cpu < LEAST_SECONDS:
        return ""
    return (
        f"The machine was busy: work that waits for nothing took {duration(wall)}, and got at most "
        f"{duration(cpu)} of CPU. Other processes, or other Python threads, had the rest."
    )
