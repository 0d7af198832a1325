"""Jaeger's and Tempo's query APIs. Times are whole seconds since 1970."""

import base64
import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime, timezone
from functools import partial
from typing import Any, NamedTuple

from otel_pt2.desk.fetch.client import Client, RefusedError
from otel_pt2.desk.offline.otlp_json import decode_attributes
from otel_pt2.shared.export.messages import convert_ids
from otel_pt2.shared.facts.progress import COMPILING
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model import names
from otel_pt2.shared.model.names import JOB_ALLOCATION, JOB_ARRAY_TASK
from otel_pt2.shared.model.spans import Attributes

LONGEST_SEARCH = 168 * 3600  # Tempo refuses a longer one
# Every run has one of these spans, unless it was killed in its first second of compiling.
SIGNS_OF_A_RUN = (f"{names.STARTUP}.job", names.STARTUP, COMPILING)

_NAMES = (names.JOB_ID, JOB_ALLOCATION, JOB_ARRAY_TASK, names.SERVICE_NAME)


class Hit(NamedTuple):
    trace_id: str
    start: int
    read: Callable[[], Any]  # the whole trace, as an OTLP/JSON request


Search = Callable[[int, int, int], list[Hit]]  # from a start to an end, up to a limit


class Jaeger:
    """Its v3 API searches one service at a time, and returns whole traces."""

    def __init__(self, client: Client, services: list[str]) -> None:
        self._client = client
        self._services = list(filter(self._has_compiled, services))
        self._is_unfiltered = False  # an older Jaeger ignores the attributes of a search

    def _has_compiled(self, service: str) -> bool:
        found = self._client.json("/api/v3/operations", service=service).get("operations") or ()
        return any(each["name"].startswith(("compile ", "pt2.")) for each in found)

    def searches(self, run: str) -> Iterator[Search]:
        for service in self._services:
            for index, name in enumerate(attributes_naming(run)):
                if index == 0 or not self._is_unfiltered:
                    yield partial(self._of_run, service, name, run)

    def samples(self) -> Iterator[Search]:
        for service in self._services:
            for name in SIGNS_OF_A_RUN:
                yield partial(self._search, {"service_name": service, "operation_name": name})

    def _of_run(self, service: str, name: str, run: str, *range_and_limit: int) -> list[Hit]:
        query = {"service_name": service, "attributes": json.dumps({name: run})}
        hits = self._search(query, *range_and_limit)
        self._is_unfiltered |= not all(is_of_run(hit.read(), run, [name]) for hit in hits)
        return hits

    def _search(self, query: Mapping[str, str], start: int, end: int, limit: int) -> list[Hit]:
        since, until = (datetime.fromtimestamp(t, timezone.utc).isoformat() for t in (start, end))
        every = {**query, "start_time_min": since, "start_time_max": until, "num_traces": limit}
        every["raw_traces"] = "true"  # or else it shifts the spans of one host to fit another's
        try:
            answer = self._client.json(
                "/api/v3/traces", **{f"query.{k}": v for k, v in every.items()}
            )
        except RefusedError as error:  # expected: that is how it says that it found nothing
            if error.status == 404 and "No traces found" in str(error):
                return []
            raise
        return list(_split(answer["result"].get("resourceSpans") or ()))


def _split(groups: Any) -> Iterator[Hit]:
    """Jaeger puts all traces into one request."""
    traces: dict[str, list[Any]] = defaultdict(list)
    starts: dict[str, int] = {}
    for group, scope in ((g, s) for g in groups for s in g["scopeSpans"]):
        own = defaultdict(list)
        for span in scope.get("spans") or ():
            own[trace_id := span["traceId"]].append(span)
            start = int(span["startTimeUnixNano"]) // 10**9
            starts[trace_id] = min(starts.get(trace_id, start), start)
        for trace_id, spans in own.items():
            traces[trace_id].append({**group, "scopeSpans": [{**scope, "spans": spans}]})
    for trace_id, parts in traces.items():
        yield Hit(trace_id, starts[trace_id], partial(dict, resourceSpans=parts))


class Tempo:
    def __init__(self, client: Client, service: str | None) -> None:
        self._client = client
        self._of_service = f" && resource.{names.SERVICE_NAME} = {_quoted(service)}" * bool(service)

    def searches(self, run: str) -> Iterator[Search]:
        fields = (f"{s}.{name}" for name in attributes_naming(run) for s in ("span", "resource"))
        yield partial(
            self._search, " || ".join(f"{field} = {_quoted(run)}" for field in fields), ""
        )

    def samples(self) -> Iterator[Search]:
        for name in SIGNS_OF_A_RUN:
            yield partial(self._search, f"name = {_quoted(name)}", " with (most_recent=true)")

    def _search(self, condition: str, hint: str, start: int, end: int, limit: int) -> list[Hit]:
        query = f"{{ ({condition}){self._of_service} }}{hint}"
        answer = self._client.json("/api/search", q=query, start=start, end=end, limit=limit)
        found = (
            (f"{int(trace['traceID'], 16):032x}", int(trace.get("startTimeUnixNano", 0)) // 10**9)
            for trace in answer.get("traces") or ()
        )
        return [Hit(trace, began, partial(self._trace, trace)) for trace, began in found]

    def _trace(self, trace_id: str) -> Any:
        answer = self._client.json(f"/api/traces/{trace_id}")
        groups = answer.get("batches") or answer["resourceSpans"]
        return {"resourceSpans": convert_ids(groups, _as_hex)}


def backend_at(client: Client, service: str | None) -> Jaeger | Tempo:
    try:
        services = client.json("/api/v3/services").get("services") or []
        return Jaeger(client, [each for each in services if service in (None, each)])
    except RefusedError as error:  # expected of Tempo
        if error.status not in (200, 404):
            raise
    try:
        if client.get("/api/echo").strip() == b"echo":
            return Tempo(client, service)
    except RefusedError as error:
        if error.status != 404:
            raise
    raise BadInputError(
        f"{client.url} is neither Jaeger's query API (port 16686) nor Tempo's (port 3200)"
    )


def _quoted(text: str | None) -> str:
    """As TraceQL quotes it."""
    return json.dumps(text, ensure_ascii=False)


def _as_hex(text: str) -> str:
    """Tempo writes an id as protobuf's own JSON does, where OTLP asks for hex."""
    return text if re.fullmatch(r"[0-9a-fA-F]*", text) else base64.b64decode(text).hex()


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
