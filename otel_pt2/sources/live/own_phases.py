"""Phases that the bridge times itself, since PyTorch does not."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

from otel_pt2.model.events import Subject
from otel_pt2.model.stages import ROOT_KINDS
from otel_pt2.sources.live.recorder import Recorder


@contextmanager
def timed(
    recorder: Recorder, name: str, subject: Subject | None = None, since_ns: int | None = None
) -> Iterator[None]:
    """For an observer of `Patches.surround`. The phase fails if the observed call raised."""
    recorder.note_phase(get_ident(), name, since_ns or time.time_ns(), "B", None, subject)
    try:
        yield
    finally:
        recorder.note_phase(get_ident(), name, time.time_ns(), "E", None)


def is_in_root(recorder: Recorder) -> bool:
    """Whether this thread is compiling or loading. A phase of the user's does not count."""
    entries = recorder.open.get(get_ident(), ())
    return any(not isinstance(entry, str) and entry.name in ROOT_KINDS for entry in entries)
