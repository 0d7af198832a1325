"""What PyTorch knows of this process. None of it needs Dynamo."""

from __future__ import annotations

import os
import sys

import torch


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


def last_error() -> BaseException | None:
    """At exit. Only a child of `multiprocessing` can still see the status that it exits with."""
    return sys.exc_info()[1] or (sys.last_value if has_crashed() else None)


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
