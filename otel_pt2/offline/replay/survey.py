"""A first pass over the inputs, so that bad input is refused before anything is sent."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from otel_pt2.model.spans import Attributes
from otel_pt2.offline.captures import read_capture
from otel_pt2.offline.inputs import Input, Inputs
from otel_pt2.offline.logs import resource_of
from otel_pt2.offline.replay.times import latest_time
from otel_pt2.sources.log.reader import LogReader


@dataclass(slots=True)
class Surveyed:
    """A log's process. Its rank and version can come long after its first span."""

    file: Input
    resource: Attributes
    latest_ns: int


@dataclass(slots=True)
class Survey:
    processes: dict[str, Surveyed] = field(default_factory=dict)  # by fingerprint
    ends_ns: list[int] = field(default_factory=list)  # of each process and each capture file


def survey_inputs(files: list[Input], on_read: Callable[[int], None]) -> Survey:
    survey = Survey()
    for file in files:
        if file.kind == "log":
            _survey_log(file, survey, on_read)
        elif end_ns := _end_of_capture(file, on_read):
            survey.ends_ns.append(end_ns)
    survey.ends_ns += [process.latest_ns for process in survey.processes.values()]
    return survey


def _survey_log(file: Input, survey: Survey, on_read: Callable[[int], None]) -> None:
    reader = LogReader(file.name, lambda process: lambda event: None)
    reader.read(file.chunks(on_read))
    file.records = reader.records.whole
    for process in reader.processes:
        # A copy of a log, such as its .gz beside it, is sent once: the longer one.
        known = survey.processes.get(process.fingerprint)
        if process.latest_ns > (known.latest_ns if known else 0):
            surveyed = Surveyed(file, resource_of(process), process.latest_ns)
            survey.processes[process.fingerprint] = surveyed


def _end_of_capture(file: Input, on_read: Callable[[int], None]) -> int:
    end_ns = 0

    def take(request: Any) -> None:
        nonlocal end_ns
        end_ns = max(end_ns, latest_time(request))

    read_capture(file, Inputs(), take, on_read)  # the second pass notes what is skipped
    return end_ns
