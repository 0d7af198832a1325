"""The latest runs that a backend has, by a sample of their traces."""

from __future__ import annotations

from collections.abc import Iterable

from otel_pt2.model import names
from otel_pt2.model.words import printable
from otel_pt2.offline.fetch.backends import LONGEST_SEARCH, Search
from otel_pt2.offline.fetch.matching import Part, parts_in
from otel_pt2.report.summary import timestamp
from otel_pt2.telemetry.resource_names import JOB_ALLOCATION, JOB_ARRAY_TASK

MOST_RUNS = 30
SAMPLE = 100  # traces of one search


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
