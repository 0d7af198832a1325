"""Which run the spans of a fetched trace belong to."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from otel_pt2.export.otlp_json import decode_attributes
from otel_pt2.model import names
from otel_pt2.model.spans import Attributes
from otel_pt2.telemetry.resource_names import JOB_ALLOCATION, JOB_ARRAY_TASK

_NAMES = (names.JOB_ID, JOB_ALLOCATION, JOB_ARRAY_TASK, names.SERVICE_NAME)


class Part(NamedTuple):
    """What one process has in a trace. A trace may also hold an application's spans."""

    group: Any  # an entry of `resourceSpans`, with only the bridge's spans
    identity: Attributes
    start_ns: int

    def is_of(self, run: str, attributes: Sequence[str]) -> bool:
        return any(self.identity.get(name) == run for name in attributes)


def attributes_naming(run: str) -> list[str]:
    """The job id, or the scheduler's own id that all attempts share."""
    return [JOB_ARRAY_TASK if re.fullmatch(r"\d+_\d+", run) else JOB_ALLOCATION, names.JOB_ID]


def parts_in(trace: Any) -> Iterator[Part]:
    for group in trace["resourceSpans"]:
        scopes = group.get("scopeSpans") or ()
        ours = [each for each in scopes if (each.get("scope") or {}).get("name") == names.SCOPE]
        if spans := [span for each in ours for span in each.get("spans") or ()]:
            holders = map(decode_attributes, (*spans, group.get("resource") or {}))
            identity = {name: each[name] for each in holders for name in _NAMES if name in each}
            start_ns = min(int(span["startTimeUnixNano"]) for span in spans)
            yield Part({**group, "scopeSpans": ours}, identity, start_ns)


def is_of_run(trace: Any, run: str, attributes: Sequence[str]) -> bool:
    return any(part.is_of(run, attributes) for part in parts_in(trace))


def parts_of_run(trace: Any, run: str) -> list[Part]:
    """Through an application's provider, a batch of phases names less than its root, or no run."""
    parts = list(parts_in(trace))
    ids = {p.identity.get(names.JOB_ID) for p in parts if p.is_of(run, attributes_naming(run))}
    return [part for part in parts if ids and part.identity.get(names.JOB_ID) in (*ids, None)]
