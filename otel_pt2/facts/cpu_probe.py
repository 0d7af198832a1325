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
    # Of an addition to AVX-512, such as bf16 or AMX. No setting skips these small ones.
    is_of_extension: bool = stored("pt2.cpu_probe.extension", False)


def probe_seconds(compile: Compile) -> float:
    return min(sum(each.seconds for each in compile.all(CpuProbe)), compile.seconds)


def avoidable_probe_seconds(compile: Compile) -> float:
    probes = (each for each in compile.all(CpuProbe) if not each.is_of_extension)
    return min(sum(each.seconds for each in probes), compile.seconds)
