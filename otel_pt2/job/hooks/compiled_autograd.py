"""A capture of compiled autograd that fails never ends its phase, so the bridge ends it."""

import time
from functools import partial
from types import FrameType

from otel_pt2.job.hooks import stacks
from otel_pt2.job.hooks.notes import Notes, Opened
from otel_pt2.shared.model.events import Event, Failure, PhaseEnded
from otel_pt2.shared.model.stages import ROOT_KINDS

CAPTURE = "compiled_autograd"


class Captures:
    def __init__(self, open_phases: dict[int, list[str | Opened]], notes: Notes) -> None:
        self._open, self._notes = open_phases, notes

    def drop_if_failed(self, thread: int, starting: str, frame: FrameType) -> None:
        """On the job's thread, as it starts another phase."""
        if not isinstance(top := self._open.get(thread, [""])[-1], Opened) or not top.is_capture:
            return
        has_left = starting in ROOT_KINDS and not stacks.is_in_backward(frame)
        if top.has_failed or starting == CAPTURE or has_left:
            self._end(top, thread)
            self._open[thread].pop()
            if not self._open[thread]:
                del self._open[thread]

    def end_failed(self) -> None:
        """On the bridge's thread, for a job that has left `backward()` and starts no phase."""
        if captures := self._under_way():
            for thread, goes_on in stacks.read_threads(captures, stacks.is_in_backward).items():
                if not goes_on and self._under_way().get(thread) is captures[thread]:
                    self._end(captures[thread], thread)

    def _under_way(self) -> dict[int, Opened]:
        tops = ((thread, top) for thread, stack in list(self._open.items()) for top in stack[-1:])
        return {
            thread: top
            for thread, top in tops
            if isinstance(top, Opened) and top.is_capture and not top.has_failed
        }

    def _end(self, capture: Opened, thread: int) -> None:
        """Both threads may call this for one capture. Only the first note becomes an event."""
        self._notes.append(partial(_failed, capture, thread, time.time_ns()))
        capture.has_failed = True


def _failed(capture: Opened, thread: int, time_ns: int) -> Event | None:
    is_first, capture.was_ended = not capture.was_ended, True
    failure = Failure("_OTHER", "The capture failed, and PyTorch did not say why.")
    return PhaseEnded(thread, time_ns, CAPTURE, failure) if is_first else None
