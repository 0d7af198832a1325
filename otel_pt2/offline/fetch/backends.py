"""Jaeger's and Tempo's query APIs. Times are whole seconds since 1970."""

from __future__ import annotations

import base64
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from otel_pt2.errors import BadInputError
from otel_pt2.export.otlp_json import convert_ids
from otel_pt2.model import names
from otel_pt2.offline import jaeger
from otel_pt2.offline.fetch.client import Client, RefusedError

LONGEST_SEARCH = 168 * 3600  # Tempo refuses a longer one


class Hit(NamedTuple):
    trace_id: str
    start: int
    read: Callable[[], Any]  # the whole trace, as an OTLP/JSON request


Search = Callable[[int, int, int], list[Hit]]  # from a start to an end, up to a limit


def searches(client: Client, run: str, service: str | None) -> Iterator[Search]:
    """Together they find every trace of the run."""
    try:
        services = client.json("/api/services")["data"] or []
    except RefusedError as error:  # expected of Tempo
        if error.status not in (200, 404):
            raise
        _require_tempo(client)
        yield partial(_search_tempo, client, run, service)
    else:  # Jaeger searches one service at a time
        for each in [service] if service else services:
            yield partial(_search_jaeger, client, run, each)


def _require_tempo(client: Client) -> None:
    try:
        if client.get("/api/echo").strip() == b"echo":
            return
    except RefusedError as error:
        if error.status != 404:
            raise
    raise BadInputError(
        f"{client.url} is neither Jaeger's query API (port 16686) nor Tempo's (port 3200)"
    )


def _search_jaeger(
    client: Client, run: str, service: str, start: int, end: int, limit: int
) -> list[Hit]:
    answer = client.json(
        "/api/traces",
        service=service,
        tags=json.dumps({names.JOB_ID: run}),
        start=start * 10**6,
        end=end * 10**6,
        limit=limit,
        raw="true",  # or else it shifts the spans of one host to fit another's
    )
    if problem := jaeger.errors_in(answer):
        raise BadInputError(f"{client.url} left out traces: {client.quoted(problem)}")
    return [
        Hit(
            trace["traceID"],
            min(span["startTime"] for span in trace["spans"]) // 10**6,
            partial(jaeger.request_of, trace),
        )
        for trace in answer["data"] or ()
    ]


def _search_tempo(
    client: Client, run: str, service: str | None, start: int, end: int, limit: int
) -> list[Hit]:
    text = partial(json.dumps, ensure_ascii=False)  # as TraceQL quotes it
    condition = f"(span.{names.JOB_ID} = {text(run)} || resource.{names.JOB_ID} = {text(run)})"
    if service:
        condition += f" && resource.{names.SERVICE_NAME} = {text(service)}"
    answer = client.json("/api/search", q=f"{{ {condition} }}", start=start, end=end, limit=limit)
    found = (
        (f"{int(trace['traceID'], 16):032x}", int(trace.get("startTimeUnixNano", 0)) // 10**9)
        for trace in answer.get("traces") or ()
    )
    return [Hit(trace, began, partial(_tempo_trace, client, trace)) for trace, began in found]


def _tempo_trace(client: Client, trace_id: str) -> Any:
    answer = client.json(f"/api/traces/{trace_id}")
    return {"resourceSpans": convert_ids(answer.get("batches") or answer["resourceSpans"], _as_hex)}


def _as_hex(text: str) -> str:
    """Tempo writes an id as protobuf's own JSON does, where OTLP asks for hex."""
    return text if re.fullmatch(r"[0-9a-fA-F]*", text) else base64.b64decode(text).hex()
