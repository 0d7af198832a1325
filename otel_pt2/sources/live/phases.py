"""Where phases come from: PyTorch's own events and records, and an export that it does not time."""

from __future__ import annotations

from typing import Any

from otel_pt2.model.stages import NON_STRICT_EXPORT
from otel_pt2.sources.live.own_phases import timed
from otel_pt2.sources.live.patching import Patches, Slot, Steps
from otel_pt2.sources.live.recorder import Recorder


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
