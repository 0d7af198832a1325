"""A first pass over the inputs, so that bad input is refused before anything is sent."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from otel_pt2.desk.log.reader import LogReader
from otel_pt2.desk.offline.captures import read_capture
from otel_pt2.desk.offline.inputs import Input, Inputs
from otel_pt2.desk.offline.logs import resource_of
from otel_pt2.shared.model.spans import Attributes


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


def _time_fields(node: Any) -> Iterator[tuple[dict[str, Any], str]]:
    """In OTLP/JSON. Zero stands for no time."""
    if isinstance(node, list):
        for item in node:
            yield from _time_fields(item)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key.endswith("imeUnixNano"):
                if int(value):
                    yield node, key
            elif key != "attributes":
                yield from _time_fields(value)


def latest_time(document: Any) -> int:
    times = [int(holder[key]) for holder, key in _time_fields(document)]
    if not all(0 < time_ns < 2**63 for time_ns in times):
        raise ValueError("time out of range")
    return max(times, default=0)


def shift_times(document: Any, shift_ns: int) -> None:
    for holder, key in _time_fields(document):
        holder[key] = str(int(holder[key]) + shift_ns)
