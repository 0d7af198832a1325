"""The boundary between the bridge and its host: faults are counted, said once and swallowed."""

import functools
import itertools
import logging
import signal
import sys
import traceback
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import ParamSpec, TypeVar

_P = ParamSpec("_P")
_R = TypeVar("_R")

STACK_FOR_IMPORTS = 400  # frames

logger = logging.getLogger("otel_pt2")

# No lock guards these: they are touched from signal handlers and around forks.
errors: Counter[str] = Counter()  # by component
dropped: Counter[tuple[str, str]] = Counter()  # by item and reason
said: set[str] = set()  # the topics of the warnings given


def warn_once(topic: str, message: str) -> None:
    """Say `message` on one line, unless something was already said on `topic`."""
    if topic not in said:
        said.add(topic)
        logger.warning("otel-pt2: %s", " ".join(message.split()))


def pass_on_if_the_jobs(error: Exception) -> None:
    """Raises `error` again if it came from a signal handler, which can run inside any code."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    handlers = map(signal.getsignal, signal.valid_signals())
    codes = {getattr(getattr(found, "func", found), "__code__", None) for found in handlers}
    for outer, frame in itertools.pairwise(frames):
        if frame.f_globals.get("__name__", "").startswith("otel_pt2."):
            continue
        # A handler may have taken itself off by now, but it was given the frame that it stopped.
        values = list(frame.f_locals.values())
        values += [item for value in values if type(value) is tuple for item in value]
        if frame.f_code in codes or any(value is outer for value in values):
            raise error


def count_error(component: str, error: Exception) -> None:
    pass_on_if_the_jobs(error)
    errors[component] += 1
    logger.debug("otel-pt2: fault in %s", component, exc_info=error)
    warn_once(
        "fault",
        f"internal error in {component} ({type(error).__name__}); the job is unharmed, but its "
        "telemetry may be incomplete. The logger 'otel_pt2' has the traceback at level DEBUG.",
    )


def count_dropped(item: str, reason: str, count: int = 1) -> None:
    dropped[item, reason] += count


def never_raises(component: str) -> Callable[[Callable[_P, _R]], Callable[_P, _R | None]]:
    """Turn an `Exception` into a count and None. What a signal handler raises passes."""

    def decorate(function: Callable[_P, _R]) -> Callable[_P, _R | None]:
        @functools.wraps(function)
        def guarded(*args: _P.args, **kwargs: _P.kwargs) -> _R | None:
            try:
                return function(*args, **kwargs)
            except Exception as error:
                count_error(component, error)
                return None

        return guarded

    return decorate


@contextmanager
def enough_stack() -> Iterator[None]:
    """For the bridge's imports. Near the recursion limit they would fail, and for good."""
    limit = sys.getrecursionlimit()
    depth = sum(1 for _ in traceback.walk_stack(sys._getframe()))
    if (needed := depth + STACK_FOR_IMPORTS) > limit:
        sys.setrecursionlimit(needed)
    try:
        yield
    finally:
        if sys.getrecursionlimit() == needed:  # or else it is the job's
            sys.setrecursionlimit(limit)


def forget_counts() -> None:
    """A forked child reports only its own faults."""
    errors.clear()
    dropped.clear()


class BadInputError(ValueError):
    """Bad usage or bad input. The message is one line that names the cause."""


def refuse_dense_json(data: bytes | bytearray, where: str) -> None:
    """An empty object takes 3 bytes in a file and over 60 in memory. Real ones take 18 or more."""
    if len(data) > 1 << 20 and data.count(b"{") + data.count(b"[") > len(data) / 10:
        raise BadInputError(f"{where} holds more JSON objects for its size than any log or capture")
