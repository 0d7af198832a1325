"""Listening to PyTorch's loggers, while their levels, handlers and output stay as they were."""

import logging
import sys
import time
from collections.abc import Callable
from functools import partial
from threading import get_ident

from otel_pt2.job.hooks.cudagraphs import graph_being_run
from otel_pt2.job.hooks.patching import Patches, Slot, shielded, skip_frame
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.shared.facts.record import artifact_of
from otel_pt2.shared.faults import warn_once
from otel_pt2.shared.model.events import CudagraphSkipped, Observed

_SKIP_LOGGERS = (
    "torch._inductor.cudagraph_utils.__cudagraphs",
    "torch._inductor.cudagraph_utils.__perf_hints",
)


def _add_filter(
    patches: Patches,
    logger: logging.Logger,
    note: Callable[[logging.LogRecord], object],
    *,
    force: bool = False,
) -> None:
    """`note` sees each record; with `force`, also those below the level, which go no further."""
    safe_note = shielded(note)

    @skip_frame
    def look(record: logging.LogRecord) -> bool:
        safe_note(record)
        return logging.Logger.isEnabledFor(logger, record.levelno)

    logger.filters.insert(0, look)  # first, or another filter might hide a record
    patches.on_undo(lambda: logger.removeFilter(look))
    if force:  # `bool` admits every level. Unlike a level, it survives `set_logs()`.
        patches.set(logger, "isEnabledFor", bool)


def hook_cudagraph_skips(patches: Patches, recorder: Recorder) -> None:
    def note(record: logging.LogRecord) -> None:
        if record.funcName == "log_cudagraph_skip_and_bump_counter":
            event = CudagraphSkipped(get_ident(), time.time_ns(), record.getMessage().strip())
            compile_id, backward = graph_being_run(sys._getframe())
            recorder.note_anywhere(event, compile_id, backward=backward)

    for name in _SKIP_LOGGERS:
        _add_filter(patches, logging.getLogger(name), note)


def hook_artifacts(patches: Patches, recorder: Recorder, register_log: Slot) -> None:
    from torch._logging._internal import log_registry

    wanted = recorder.wanted_artifacts
    if unknown := sorted(set(wanted) - set(log_registry.artifact_names)):
        warn_once("artifacts", f"OTEL_PT2_ARTIFACTS: PyTorch has no artifact {', '.join(unknown)}.")
    listening: set[str] = set()

    def listen(_: object, logger_name: str, *args: object, **kwargs: object) -> None:
        artifact = logger_name.rpartition(".__")[2]
        if artifact not in wanted or logger_name in listening:
            return

        def note(record: logging.LogRecord) -> None:
            if (thread := get_ident()) in recorder.open:
                fact = partial(artifact_of, artifact, record.getMessage())
                recorder.note(Observed(thread, time.time_ns(), fact))

        listening.add(logger_name)
        _add_filter(patches, logging.getLogger(logger_name), note, force=True)

    if wanted:
        for name in list(log_registry.get_artifact_log_qnames()):
            listen(log_registry, name)
        patches.observe(register_log, listen)  # as modules are imported
