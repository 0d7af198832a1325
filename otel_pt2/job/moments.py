"""The moments of this process's start-up. They are noted before there is a session to take them."""

import os
import time

_noted: dict[tuple[int, str], int] = {}  # by pid too: a forked child has a start-up of its own

COMPILER_IMPORTED, WARMUP_DONE, TRACE_BEGUN = "compiler imported", "warm-up done", "trace begun"
ENGINE_WARMING_UP = "engine warming up"  # it will say when it is done


def note(moment: str) -> bool:
    """Only the first time counts, and returns True."""
    key = os.getpid(), moment
    if key in _noted:
        return False
    _noted[key] = time.time_ns()
    return True


def time_of(moment: str) -> int | None:
    return _noted.get((os.getpid(), moment))


def process_start_ns() -> int | None:
    """To a hundredth of a second, where the kernel tells."""
    try:
        with open("/proc/self/stat", "rb") as file:
            ticks = int(file.read().rpartition(b")")[2].split()[19])
        age_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        age_ns -= ticks * 10**9 // os.sysconf("SC_CLK_TCK")
    except (OSError, ValueError, IndexError, AttributeError):  # expected: only Linux has it
        return None
    return time.time_ns() - age_ns if ticks and age_ns >= 0 else None  # a sandbox may say 0
