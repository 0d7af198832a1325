"""What the public functions do. Nothing here imports PyTorch or OpenTelemetry."""

from __future__ import annotations

import importlib.util
import os
import sys
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from otel_pt2.job import moments
from otel_pt2.job.options import ALREADY_SAID, Options, options_from
from otel_pt2.shared import faults
from otel_pt2.shared.import_watch import COMPILER, CompilerWatch
from otel_pt2.shared.settings import sdk_disabled

if TYPE_CHECKING:
    from otel_pt2.job.attachment import Attachment
    from otel_pt2.job.process_summary import ProcessSummary

_options: Options | None = None
_watch: CompilerWatch | None = None
_attachment: Attachment | None = None
_job_has_decided = False
_first_pid = os.getpid()


def instrument(keywords: Mapping[str, Any], *, api_only: bool = False) -> None:
    global _options, _watch, _job_has_decided
    faults.said.update(os.environ.get(ALREADY_SAID, "").split(","))
    options = options_from(keywords, api_only=api_only)
    if options == _options:
        return
    uninstrument()
    _job_has_decided = True
    if sdk_disabled():
        return
    if sys.modules.get("torch") is None and not _can_import_torch():
        faults.warn_once("torch", "PyTorch is not installed, so there are no compiles to report.")
    _options, _watch = options, CompilerWatch(_attach)
    _watch.start()


@faults.never_raises("start")
def instrument_unless_the_job_did(first_pid: int) -> None:
    """For `otel-pt2 run` and `OTEL_PT2_ENABLED`, which yield to what the job's code asked for."""
    global _first_pid
    _first_pid = first_pid
    if not _job_has_decided:
        instrument({})


def _can_import_torch() -> bool:
    try:
        return importlib.util.find_spec("torch") is not None
    except ImportError:  # expected: the caller says that it is missing
        return False


@faults.never_raises("start")
def _attach() -> None:
    global _attachment
    if COMPILER in sys.modules:  # or else only Triton is
        moments.note(moments.COMPILER_IMPORTED)
    try:
        from otel_pt2.job.attachment import Attachment
        from otel_pt2.job.hooks.patching import shielded

        shielded(bool)  # no hook is safe unless Dynamo can be kept from tracing it
    except (ImportError, AttributeError) as error:
        faults.pass_on_if_the_jobs(error)
        faults.warn_once("hook", f"this PyTorch cannot be observed ({error}); 2.8 or later can.")
        return
    if _options is not None:
        _attachment = _attachment or Attachment(_first_pid, warmup_done)
        _attachment.attach(_options)


def flush(timeout: float) -> bool:
    if isinstance(timeout, bool) or not isinstance(timeout, (int, float)) or not timeout >= 0:
        raise ValueError(f"timeout must be a number of seconds, not {timeout!r}")
    session = _attachment.session if _attachment else None
    return session is None or bool(faults.never_raises("flush")(session.flush)(min(timeout, 1e9)))


@faults.never_raises("warmup")
def warmup_done() -> None:
    if moments.note(moments.WARMUP_DONE) and _attachment and (session := _attachment.session):
        session.warmup_done()


def summary(since: ProcessSummary | None) -> ProcessSummary:
    from otel_pt2.job.process_summary import summarize

    session = _attachment.session if _attachment else None
    return summarize(session, since, is_on=_options is not None)


@faults.never_raises("stop")
def uninstrument() -> None:
    global _options, _watch, _job_has_decided
    watch, _options, _watch, _job_has_decided = _watch, None, None, True
    if watch is not None:
        watch.cancel()
    if _attachment is not None:
        _attachment.detach()
