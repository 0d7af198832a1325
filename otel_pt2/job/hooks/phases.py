"""Where phases come from: PyTorch's own events and records, and those that the bridge times."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident
from typing import Any

from otel_pt2.job.hooks.patching import Patches, Slot, Steps
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.shared.model.events import Subject
from otel_pt2.shared.model.stages import NON_STRICT_EXPORT, ROOT_KINDS


def hook_phases(patches: Patches, recorder: Recorder, log_timed_event: Slot) -> None:
    patches.wrap(log_timed_event, lambda original: recorder.phase_hook(original, patches))


def hook_records(patches: Patches, recorder: Recorder, add_metrics: Slot) -> None:
    patches.observe(add_metrics, lambda record, *args, **kwargs: recorder.note_record(record))


def hook_non_strict_export(patches: Patches, recorder: Recorder, export: Slot) -> None:
    """It runs no Dynamo, and PyTorch times none of it."""

    def observe(*args: Any, **kwargs: Any) -> Steps:
        with timed(recorder, NON_STRICT_EXPORT):
            yield

    patches.surround(export, observe)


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
