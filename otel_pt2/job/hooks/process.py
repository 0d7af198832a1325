"""What PyTorch and the kernel know of this process. None of it needs Dynamo."""

import contextlib
import glob
import os
import sys
import threading
import time
from pathlib import Path
from typing import Any

import torch

from otel_pt2.job.hooks.stacks import callers
from otel_pt2.shared.model.events import CpuClocks
from otel_pt2.shared.model.stages import ROOT_KINDS

_childs_exit: SystemExit | None = None  # in a child of `multiprocessing`


def torch_version() -> str:
    return str(torch.__version__)


def distributed_identity() -> tuple[int, int] | None:
    """The rank and the world size, for a job whose launcher sets no variables."""
    if torch.distributed.is_available() and torch.distributed.is_initialized():
        return torch.distributed.get_rank(), torch.distributed.get_world_size()
    return None


def has_crashed() -> bool:
    """At exit: an exception that nothing caught has ended the main program."""
    return hasattr(sys, "last_value") and not hasattr(sys, "ps1")


def watch_childs_status() -> None:
    """Newer Pythons drop a child's exception before its exit hooks. Its status lasts longer."""

    def note() -> None:
        global _childs_exit
        found = (f for f in callers(sys._getframe()) if f.f_code.co_name == "_bootstrap")
        _childs_exit = next((SystemExit(f.f_locals.get("exitcode")) for f in found), None)

    with contextlib.suppress(RuntimeError):  # expected: it is exiting already
        threading._register_atexit(note)  # type: ignore[attr-defined]


def last_error() -> BaseException | None:
    """At exit. Only a child of `multiprocessing` can still see the status that it exits with."""
    return sys.exc_info()[1] or (sys.last_value if has_crashed() else _childs_exit)


def how_it_ends() -> str:
    error = last_error()
    if error is None or (isinstance(error, SystemExit) and not error.code):
        return "finished"
    return "lost_peer" if _is_from_a_collective(error) else "failed"


def _is_from_a_collective(error: BaseException) -> bool:
    """Gloo raises a plain `RuntimeError`, which names its own source file."""
    is_gloos = type(error) is RuntimeError and "gloo/transport" in str(error)[:400]
    return is_gloos or any(kind.__name__ == "DistError" for kind in type(error).__mro__)


def is_compile_worker() -> bool:
    """Inductor's own helper processes time phases too, but the compile is their parent's."""
    script = str(getattr(sys.modules.get("__main__"), "__file__", ""))
    pool = sys.modules.get("torch._inductor.compile_worker.utils")
    in_pool = not getattr(pool, "in_toplevel_process", lambda: True)()
    return in_pool or os.path.join("torch", "_inductor", "") in script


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
