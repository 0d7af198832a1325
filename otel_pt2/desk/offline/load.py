"""Loads the processes under some paths into memory, and sorts them into runs."""

import gc
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from otel_pt2.desk.log.process import LoggedProcess
from otel_pt2.desk.offline.captures import read_capture
from otel_pt2.desk.offline.inputs import Input, Inputs, open_inputs
from otel_pt2.desk.offline.logs import assemble_log, resource_of
from otel_pt2.desk.offline.otlp_json import decode_counted, decode_spans
from otel_pt2.desk.offline.trees import compiles_in
from otel_pt2.desk.progress import ProgressLine
from otel_pt2.shared.facts.record import shown_settings
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Collector, Listener
from otel_pt2.shared.model.names import JOB_ID_SOURCE, JOB_RESTART, REPEATING_SOURCES
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import Attributes
from otel_pt2.shared.model.words import count
from otel_pt2.shared.settings import Settings, load_settings
from otel_pt2.shared.summary.run import Process, Run

# Without a job id: how long after the others' last compile a further rank may start its first.
RANK_SKEW_SECONDS = 600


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


def group_into_runs(processes: Collection[Process]) -> list[Run]:
    """The runs, oldest first. A process that compiled nothing is in none."""
    active = [process for process in processes if process.roots]
    for process in active:
        process.compiles.sort(key=lambda each: each.root.start_ns)
    active.sort(key=lambda process: process.roots[0].start_ns)

    groups: list[_Group] = []
    named: dict[tuple[str, ...], _Group] = {}
    ranked: dict[str, _Group] = {}
    for process in active:
        if job := process.identity(names.JOB_ID):
            key = (process.source, "job", job)
        else:
            key = (process.source, "file", process.path)
        by_time = not job and process.rank is not None
        group = ranked.get(process.source) if by_time else named.get(key)
        if group is None or (by_time and not group.lacks(process)) or group.is_repeated_by(process):
            group = _Group()
            groups.append(group)
        group.add(process)
        named[key] = group
        if by_time:
            ranked[process.source] = group
    runs = [Run(group.processes) for group in groups]
    ready = {p.identity(names.JOB_ID): seconds for p in processes if (seconds := p.ready_seconds)}
    for run in runs if ready else ():
        run.ready_seconds = ready.get(run.identity(names.JOB_ID))
    return runs


class _Group:
    def __init__(self) -> None:
        self.processes: list[Process] = []
        self._ranks: set[int | None] = set()
        self._attempts: set[tuple[int | None, object]] = set()
        self._end_ns = 0

    def add(self, process: Process) -> None:
        self.processes.append(process)
        self._ranks.add(process.rank)
        self._end_ns = max(self._end_ns, *(root.end_ns for root in process.roots))
        self._attempts.add((process.rank, process.resource.get(JOB_RESTART)))

    def is_repeated_by(self, process: Process) -> bool:
        """Whether the process is of a later launch that came by the same id."""
        return (
            process.resource.get(JOB_ID_SOURCE) in REPEATING_SOURCES
            and (process.rank, process.resource.get(JOB_RESTART)) in self._attempts
            and process.roots[0].start_ns > self._end_ns
        )

    def lacks(self, process: Process) -> bool:
        """Whether the process can be a further rank of this job."""
        gap_ns = process.roots[0].start_ns - self._end_ns
        return process.rank not in self._ranks and gap_ns < RANK_SKEW_SECONDS * 1e9
