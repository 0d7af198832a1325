"""Reads how much CPU time the compiling thread and the compiler's other processes have had."""

from __future__ import annotations

import contextlib
import glob
import os
import sys
import time
from pathlib import Path
from typing import Any

from otel_pt2.model.events import CpuClocks
from otel_pt2.model.stages import ROOT_KINDS


def worker_pools() -> list[Any]:
    return list(getattr(sys.modules.get("torch._inductor.async_compile"), "_pool_set", ()))


def cpu_clocks(phase: str) -> CpuClocks:
    """The C++ compiler is a child that has ended by then. Triton's workers outlive a compile."""
    times = os.times()
    tools = times.children_user + times.children_system
    if phase in ROOT_KINDS:  # the others are too frequent, and start no worker
        for pool in worker_pools():
            own = getattr(pool, "process", None)
            workers = [own.pid] if own else list(getattr(pool, "_processes", None) or ())
            tools += sum(map(_seconds_of_family, workers))
    return CpuClocks(time.thread_time_ns() / 1e9, tools)


def _seconds_of_family(pid: int) -> float:
    with contextlib.suppress(OSError):  # expected: it has ended, and its parent now counts it
        ticks = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[11:15]
        lists = (Path(each).read_text() for each in glob.glob(f"/proc/{pid}/task/*/children"))
        children = sum(_seconds_of_family(int(each)) for each in " ".join(lists).split())
        return children + sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return 0
