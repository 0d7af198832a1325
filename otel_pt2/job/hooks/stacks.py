"""Reading Python stacks: the job's own thread's, and from outside, a compiling thread's."""

import functools
import os
import re
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import CodeType, FrameType
from typing import TypeVar

from otel_pt2.shared.model.code import Frame, is_pythons, is_users
from otel_pt2.shared.model.stages import ONE_OFF, SYMBOLIC, traits_of

MAX_FRAMES = 64
SPARE_OBJECTS = 64  # for threads that Python did not start

_ONE_OFF = re.compile(r"^<frozen importlib|cpu_vec_isa\.py$|otel_pt2.job.(?!hooks)")
_DONE_ONCE = ("lazy_init", "torch_key", "get_system")
_SYMBOLIC = re.compile(r"[/\\]_?sympy[/\\]|sym_node\.py$")
_ENTRIES = ("convert_frame.py", "runtime_wrappers.py")  # of a forward's and a backward's compile
_T = TypeVar("_T")

# A forward is called through the first. A backward may have a thread of its own, and the second.
_DYNAMO = os.path.join("torch", "_dynamo", "eval_frame.py")
_AUTOGRAD = os.path.join("torch", "_functorch", "_aot_autograd", "runtime_wrappers.py")


def qualified_name(code: CodeType) -> str:
    return getattr(code, "co_qualname", code.co_name)  # Python 3.10 has only the short name


def describe(frame: FrameType, line: int | None = None) -> Frame:
    code = frame.f_code
    return Frame(qualified_name(code), code.co_filename, line or frame.f_lineno or 0)


def callers(frame: FrameType | None) -> Iterator[FrameType]:
    while frame is not None:
        yield frame
        frame = frame.f_back


def call_site(frame: FrameType | None) -> Frame | None:
    """The nearest line of the user's."""
    return next((describe(f) for f in callers(frame) if is_users(f.f_code.co_filename)), None)


def working_frame(frame: FrameType) -> Frame:
    """The innermost frame that is not Python's own: `wait` or `read` would explain nothing."""
    return describe(
        next((f for f in callers(frame) if not is_pythons(f.f_code.co_filename)), frame)
    )


def work_of(frame: FrameType) -> str:
    """What the stack shows that the open phase's name does not."""
    found = ""
    for each in callers(frame):
        work = _work_in(each.f_code.co_filename)
        if work is None:  # beyond the compiler's entry, the job may be importing its own code
            break
        if work == ONE_OFF or each.f_code.co_name in _DONE_ONCE:
            return ONE_OFF
        found = found or work
    return found


@functools.lru_cache(maxsize=2048)
def _work_in(file: str) -> str | None:
    if file.endswith(_ENTRIES):
        return None
    return ONE_OFF if _ONE_OFF.search(file) else SYMBOLIC if _SYMBOLIC.search(file) else ""


def is_in_backward(frame: FrameType) -> bool:
    return any(found.f_code.co_name == "_engine_run_backward" for found in callers(frame))


def stack_of(frame: FrameType | None) -> list[Frame]:
    """The innermost frames, outermost first."""
    innermost = zip(range(MAX_FRAMES), callers(frame), strict=False)
    return [describe(found) for _, found in innermost][::-1]


def _has_gil() -> bool:
    return bool(getattr(sys, "_is_gil_enabled", lambda: True)())


def read_threads(threads: Iterable[int], read: Callable[[FrameType], _T]) -> dict[int, _T]:
    """`read` of each thread's frame. It must be quick and return plain data.

    A frame that outlives its call keeps the job's tensors alive, and if it is left to the garbage
    collector, some versions of PyTorch lose those tensors' attributes.
    """
    if not _has_gil():  # on a free-threaded build, reading them can crash
        return {}
    frames = _current_frames()
    try:
        return {thread: read(frames[thread]) for thread in threads if thread in frames}
    finally:
        frames.clear()  # it holds this thread's frames too, and so itself


def _current_frames() -> dict[int, FrameType]:
    if sys.version_info[:2] == (3, 11):
        # A collection inside `_current_frames` can deadlock 3.11, and the collector is the job's
        # to turn off and on. So first make and free more objects than the call will: a collection
        # that is near runs now. Sets, because lists come from a free list and do not count.
        list(map(set, [()] * (threading.active_count() + SPARE_OBJECTS)))
    return sys._current_frames()


def is_on_it(name: object, frame: FrameType) -> bool:
    """For a top-level phase with no compile id. One with a compile's stage is the compiler's."""
    return traits_of(str(name)).stage in (None, "wait") and any(map(_is_call, callers(frame)))


def _is_call(frame: FrameType) -> bool:
    name, path = frame.f_code.co_name, frame.f_code.co_filename
    if name == "compile_wrapper":
        return path.endswith(_DYNAMO)
    return name in ("runtime_wrapper", "backward") and path.endswith(_AUTOGRAD)
