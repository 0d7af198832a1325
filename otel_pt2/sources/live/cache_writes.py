"""Follows each miss to its entry on the disk. PyTorch only logs one that it could not save."""

from __future__ import annotations

import time
from functools import partial
from threading import get_ident
from typing import Any

from otel_pt2.facts.cache_writes import NEVER_OFFERED, not_saved
from otel_pt2.model import names
from otel_pt2.model.bounded import Bounded
from otel_pt2.model.events import Marked
from otel_pt2.sources.live.patching import Ending, Patches, Slot
from otel_pt2.sources.live.recorder import Recorder

MAX_UNSAVED = 256

# By key: why it is not saved, if no more is heard of it. Empty once that is settled.
_unsaved: Bounded[str, str] = Bounded(MAX_UNSAVED)


def note_miss(key: str) -> None:
    """Older versions tell of a miss only after they have compiled, and may have saved."""
    _unsaved.put(key, _unsaved.get(key, NEVER_OFFERED))


def forget() -> None:
    _unsaved.clear()


def hook_saves(patches: Patches, recorder: Recorder, save: Slot, write: Slot) -> None:
    """For either cache. Each pickles the entry in `save`, and then calls `write`."""

    def note_start(key: str, *args: Any, **kwargs: Any) -> None:
        # Only the FX graph cache has this argument. Without it there is a remote cache alone.
        if kwargs.get("local", next(iter(args[2:3]), True)):
            _unsaved.put(key, "pickle")

    def note_write(ending: Ending, key: str, /, *args: Any, **kwargs: Any) -> None:
        _unsaved.put(key, "" if ending.returned else "write")

    def note_end(ending: Ending, key: str, /, *args: Any, **kwargs: Any) -> None:
        if reason := _unsaved.get(key):
            _unsaved.put(key, "")
            recorder.note_marker(_marked(key, reason))

    patches.observe(save, note_start)
    patches.observe_end(save, note_end)
    patches.observe_end(write, note_write)
    patches.on_undo(forget)


def take_never_offered() -> list[Marked]:
    found = [_marked(key, reason) for key, reason in list(_unsaved.items()) if reason]
    forget()
    return found


def _marked(key: str, reason: str) -> Marked:
    return Marked(get_ident(), time.time_ns(), partial(not_saved, reason, key), names.NOT_SAVED)
