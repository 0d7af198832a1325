"""Loads the runs under some paths into memory, for `report` and `diff`."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from otel_pt2.export.otlp_json import decode_counted, decode_spans
from otel_pt2.facts.config import shown_settings
from otel_pt2.model import names
from otel_pt2.model.compiles import Collector, Listener
from otel_pt2.model.redaction import Redactor
from otel_pt2.model.spans import Attributes
from otel_pt2.model.words import count
from otel_pt2.offline.captures import read_capture
from otel_pt2.offline.inputs import Input, Inputs, open_inputs
from otel_pt2.offline.logs import assemble_log, resource_of
from otel_pt2.offline.progress import ProgressLine
from otel_pt2.offline.runs import group_into_runs
from otel_pt2.offline.trees import compiles_in
from otel_pt2.report.run import Process, Run
from otel_pt2.settings import Settings, load_settings
from otel_pt2.sources.log.process import LoggedProcess


class Loaded(NamedTuple):
    runs: list[Run]  # oldest first
    notes: list[str]
    losses: list[str]  # the notes that tell of telemetry that could not be read


@contextmanager
def without_collections() -> Iterator[None]:
    """All that is loaded stays until the end, so the garbage collector would only walk it."""
    gc.disable()
    try:
        yield
    finally:
        gc.enable()


def load_runs(paths: Sequence[Path], *, show_progress: bool = True) -> Loaded:
    processes: dict[tuple[str, str], Process] = {}
    settings = load_settings()
    with open_inputs(paths) as inputs:
        total = sum(file.size for file in inputs.files)
        with ProgressLine("read", total) as progress:
            on_read = progress.advance if show_progress else lambda size: None
            for file in inputs.files:
                if file.kind == "log":
                    _add_log(processes, file, inputs, settings, on_read)
                else:
                    _add_capture(processes, file, inputs, on_read)
    inputs.require_records()
    for process in processes.values():
        process.compiles += compiles_in(process.spans)
    runs, last = group_into_runs(processes.values()), dict[str, Run]()
    if not runs and any(process.is_download for process in processes.values()):
        inputs.notes.append("this download is only a part of a run; `otel-pt2 fetch` brings all")
    for run in runs:
        name = run.identity(names.SERVICE_NAME)
        run.earlier, last[name] = last.get(name), run
    return Loaded(runs, inputs.notes, inputs.losses)


def _add_capture(
    processes: dict[tuple[str, str], Process],
    file: Input,
    inputs: Inputs,
    on_read: Callable[[int], None],
) -> None:
    foreign, is_download, losses = 0, file.is_download, len(inputs.losses)
    own: dict[Process, None] = {}

    def process_of(resource: Attributes) -> Process:
        key = ("capture", str(resource.get(names.SERVICE_INSTANCE_ID) or resource))
        if key not in processes:
            # A Collector writes many jobs to one file, so sharing it means nothing.
            processes[key] = Process(resource, "capture", key[1])
        own[processes[key]] = None
        return processes[key]

    def take(request: Any) -> None:
        nonlocal foreign
        for resource, spans, others in list(decode_spans(request)):
            foreign += others
            process = process_of(resource)
            process.is_download |= is_download
            process.spans.update((span.ids, span) for span in spans)  # each once
        for resource, name, labels in list(decode_counted(request)):
            if _is_loss(name, labels):
                process_of(resource).had_faults = True

    read_capture(file, inputs, take, on_read)
    for process in own:
        process.is_damaged |= len(inputs.losses) > losses
    if foreign:
        inputs.notes.append(
            f"{file.name}: left out {count(foreign, 'span')} of other scopes than {names.SCOPE}"
        )


def _is_loss(metric: str, labels: Attributes) -> bool:
    """To the capture. What a backend refused is in it all the same."""
    if metric == names.BRIDGE_ERRORS:
        return labels.get(names.BRIDGE_COMPONENT) != "delivery"
    return metric == names.BRIDGE_DROPPED and labels.get(names.BRIDGE_REASON) == "write_failed"


def _add_log(
    processes: dict[tuple[str, str], Process],
    file: Input,
    inputs: Inputs,
    settings: Settings,
    on_read: Callable[[int], None],
) -> None:
    found: dict[LoggedProcess, Collector] = {}

    def listeners_for(logged: LoggedProcess) -> list[Listener]:
        return [found.setdefault(logged, Collector())]

    losses = len(inputs.losses)
    for logged in assemble_log(file, inputs, settings, listeners_for, on_read):
        process = Process(resource_of(logged), "log", file.name, found[logged].compiles)
        process.is_cut_short, process.is_damaged = logged.is_cut_short, len(inputs.losses) > losses
        process.base_settings = shown_settings(logged.configs.first, Redactor(settings.redact))
        # A copy of a log, such as its .gz beside it, counts once: the longer one.
        known = processes.setdefault(("log", logged.fingerprint), process)
        if _size(process) > _size(known):
            processes["log", logged.fingerprint] = process


def _size(process: Process) -> int:
    return sum(1 + len(each.phases) for each in process.compiles)
