"""Lists a backend's latest runs, and writes one as a capture."""

import os
import statistics
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from otel_pt2.desk.fetch.backends import LONGEST_SEARCH, Hit, Part, Search, parts_in, parts_of_run
from otel_pt2.desk.offline.captures import read_capture
from otel_pt2.desk.offline.decoding import read_chunks
from otel_pt2.desk.offline.inputs import Input, Inputs
from otel_pt2.desk.offline.otlp_json import decode_spans, request_from_json
from otel_pt2.desk.progress import ProgressLine
from otel_pt2.shared.export.capture import Capture, CaptureChannel
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model import names
from otel_pt2.shared.model.names import JOB_ALLOCATION, JOB_ARRAY_TASK
from otel_pt2.shared.model.words import count, printable
from otel_pt2.shared.summary.summary import timestamp

PAGE = 100  # traces
READERS = 4

_Ids = tuple[int, int]  # of a trace, and of a span in it

MOST_RUNS = 30
SAMPLE = 100  # traces of one search


@dataclass
class Fetched:
    traces: int = 0
    services: set[str] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)
    kept: int = 0  # spans that only the file had


def download(searches: Iterable[Search], run: str, times: range, target: Path) -> Fetched:
    """Adds what `target` lacks. It changes only once all has come, and loses nothing."""
    fetched, seen = Fetched(), set[str]()
    known = _spans_in(target)
    unmet = set(known)
    with (
        tempfile.TemporaryDirectory(prefix=".fetching-", dir=target.parent) as scratch,
        ThreadPoolExecutor(READERS) as readers,
        ProgressLine("fetched", 0) as progress,
    ):
        files = CaptureChannel()
        capture = Capture(scratch, {}, lambda line: files.settle(line, files.send(line)))
        for page in (page for search in searches for page in _pages(search, times)):
            new = {hit.trace_id: hit for hit in page if hit.trace_id not in seen}
            seen.update(new)
            for trace in readers.map(lambda hit: hit.read(), new.values()):
                if parts := parts_of_run(trace, run):
                    groups = [part.group for part in parts]
                    request = request_from_json("traces", {"resourceSpans": groups})
                    unmet -= _take_out(request, known)
                    capture.write_request("traces", request)
                    fetched.traces += 1
                    fetched.services.update(_named(parts, names.SERVICE_NAME))
                    fetched.runs.update(_named(parts, names.JOB_ID))
                if files.lost:
                    raise BadInputError("the capture could not be written whole, and is unchanged")
                progress.show(f"fetched {count(fetched.traces, 'trace')}")
        for written in Path(scratch).iterdir():
            with written.open("ab") as file:
                file.writelines(read_chunks(target) if target.exists() else ())
            os.replace(written, target)
    fetched.kept = len(unmet)
    return fetched


def _named(parts: list[Part], name: str) -> list[str]:
    return [str(part.identity[name]) for part in parts if name in part.identity]


def _spans_in(capture: Path) -> set[_Ids]:
    found: set[_Ids] = set()

    def take(request: Any) -> None:
        found.update(span.ids[:2] for _, spans, _ in decode_spans(request) for span in spans)

    if capture.exists():
        read_capture(Input(str(capture), capture, "capture", 0), Inputs(), take, lambda size: None)
    return found


def _take_out(request: Any, known: set[_Ids]) -> set[_Ids]:
    """Removes the spans that are known, and returns their ids."""
    removed = set()
    for scope in (scope for group in request.resource_spans for scope in group.scope_spans):
        for index, span in reversed(list(enumerate(scope.spans))):
            ids = int.from_bytes(span.trace_id, "big"), int.from_bytes(span.span_id, "big")
            if ids in known:
                removed.add(ids)
                del scope.spans[index]
    return removed


def _pages(search: Search, times: range) -> Iterator[list[Hit]]:
    """Neither API has a cursor, and each returns any traces that match, up to the limit.

    So a full page is searched again as two halves of its time. Where its traces started too close
    together for that, as the ranks of a job do, the limit is raised.
    """
    starts = range(times.start, times.stop, LONGEST_SEARCH)
    pending = [(start, min(start + LONGEST_SEARCH, times.stop), PAGE) for start in starts]
    while pending:
        start, end, limit = pending.pop()
        yield (hits := search(start, end, limit))
        if len(hits) >= limit:
            middle = statistics.median_low(hit.start for hit in hits)
            if start < middle < end:
                pending += [(start, middle, limit), (middle, end, limit)]
            else:
                pending.append((start, end, limit * 4))


def list_runs(samples: Iterable[Search], times: range) -> str:
    """A table, or nothing if there is no run."""
    runs: dict[tuple[object, object], Part] = {}
    for search in samples:
        for end in range(times.stop, times.start, -LONGEST_SEARCH):
            hits = search(max(end - LONGEST_SEARCH, times.start), end, SAMPLE)
            for part in (part for hit in hits for part in parts_in(hit.read())):
                if run := part.identity.get(names.JOB_ID):
                    key = run, part.identity.get(names.SERVICE_NAME)
                    runs[key] = min(runs.get(key, part), part, key=lambda each: each.start_ns)
            if len(hits) >= SAMPLE:
                break
    latest = sorted(runs.values(), key=lambda part: -part.start_ns)[:MOST_RUNS]
    rows = [("Started", "Service", "Run", "All attempts"), *map(_row, latest)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join(lines) if latest else ""


def _row(part: Part) -> tuple[str, ...]:
    known = part.identity.get
    scheduled = known(JOB_ARRAY_TASK) or known(JOB_ALLOCATION, "")
    cells = timestamp(part.start_ns), known(names.SERVICE_NAME, ""), known(names.JOB_ID), scheduled
    return tuple(printable(str(cell), limit=128) for cell in cells)
