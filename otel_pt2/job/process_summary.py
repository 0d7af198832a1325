"""What `otel_pt2.summary()` returns. It is built on the caller's thread, from a snapshot."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

from otel_pt2.job import moments
from otel_pt2.job.history import History, Kept
from otel_pt2.shared.model import names
from otel_pt2.shared.model.spans import Attributes
from otel_pt2.shared.model.words import count
from otel_pt2.shared.summary.notebook import render_cell
from otel_pt2.shared.summary.run import Process, Run
from otel_pt2.shared.summary.summary import as_json_value, summarize_run
from otel_pt2.shared.summary.terminal import render_settings, render_summary

PATIENCE = 10.0  # seconds for the bridge's thread to catch up

_OFF = "The bridge is off in this process. Call otel_pt2.instrument() before compiling."
_BEHIND = "The bridge's thread is behind, so the latest compiles may be missing."
_Mark = tuple[object, int]  # a history, and the number of its last compile at the time


class LiveSession(Protocol):
    """A session, which is not imported here since it loads OpenTelemetry."""

    history: History
    identity: Attributes
    accept: Sequence[str]

    def catch_up(self, timeout: float) -> bool: ...


def summarize(source: LiveSession | None, since: object, *, is_on: bool) -> ProcessSummary:
    if since is not None and not isinstance(since, ProcessSummary):
        raise ValueError(f"since must be an earlier summary, not {type(since).__name__}")
    if source is None:
        return ProcessSummary(History(), {}, since, [] if is_on else [_OFF])
    notes = [] if source.catch_up(PATIENCE) else [_BEHIND]
    identity = dict(source.identity)
    if name := os.environ.get("OTEL_SERVICE_NAME"):
        identity[names.SERVICE_NAME] = name
    return ProcessSummary(source.history, identity, since, notes, source.accept)


class ProcessSummary:
    """One process's compiles and findings. It does not change once it is made."""

    def __init__(
        self,
        history: History,
        identity: Attributes,
        since: ProcessSummary | None,
        notes: Sequence[str],
        accept: Sequence[str] = (),
    ) -> None:
        every = list(history.kept.copy())  # one step, since the bridge's thread may append
        self._mark: _Mark = history, every[-1].number if every else 0
        seen = since._mark[1] if since and since._mark[0] is history else 0
        kept = [each for each in every if each.number > seen]
        self._left_out = self._mark[1] - seen - len(kept)
        self._notes = list(notes)
        if self._left_out:
            earlier = count(self._left_out, "earlier compile")
            self._notes.append(f"Only the last {len(kept)} compiles count here, not {earlier}.")
        run = _run_of(kept, identity, accept)
        self._summary = summarize_run(run)
        phases = {each.compile.ids: each.phases for each in kept}
        for row, each in zip(self._summary.compiles, run.compiles, strict=True):
            row.phases = phases[each.ids]

    def to_dict(self) -> dict[str, Any]:
        """As a run in `report --json`, with `compiles_left_out` if any were."""
        fields: dict[str, Any] = json.loads(json.dumps(self._summary, default=as_json_value))
        return fields | ({"compiles_left_out": self._left_out} if self._left_out else {})

    def __str__(self) -> str:
        settings = render_settings(self._summary.settings_to_paste)
        text = render_summary(self._summary) if self._summary.compiles else "nothing was compiled"
        return "\n\n".join(filter(None, [*self._notes, text, settings]))

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return render_cell(self._summary, self._notes)


@dataclass(eq=False)
class _RunSoFar(Run):
    """Unlike a stored run, it may hold no compile yet."""

    made_ns: int = field(default_factory=time.time_ns)

    @cached_property
    def start_ns(self) -> int:
        return super().start_ns if self.processes[0].roots else self.made_ns


def _run_of(kept: list[Kept], identity: Attributes, accept: Sequence[str]) -> Run:
    compiles = sorted((each.compile for each in kept), key=lambda each: each.root.start_ns)
    process = Process(identity, "process", "", compiles)
    process.warmup_done_ns = moments.time_of(moments.WARMUP_DONE)
    return _RunSoFar([process], accept=accept)
