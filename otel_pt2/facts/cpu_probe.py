"""Inductor's test of the CPU's vector instructions, which a process's first CPU graph pays for."""

from __future__ import annotations

from dataclasses import dataclass

from otel_pt2.model.compiles import Compile, Fact
from otel_pt2.model.stored import stored


@dataclass(slots=True)
class CpuProbe(Fact):
    """One for each set of instructions."""

    EVENT = "pt2.cpu_probe"

    seconds: float = stored("pt2.cpu_probe.time", 0.0, always=True)


def probe_seconds(compile: Compile) -> float:
    return min(sum(each.seconds for each in compile.all(CpuProbe)), compile.seconds)
