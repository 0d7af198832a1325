"""Turns the JSON that Jaeger's pages offer for download back into OTLP/JSON."""

import contextlib
import json
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from otel_pt2.shared.model import names

_SCOPE_TAGS = ("otel.scope.name", "otel.library.name")
# What Jaeger makes of a span's own fields.
_NO_ATTRIBUTES = ("otel.scope.", "otel.library.", "otel.status_", "span.kind", "internal.span.")


def requests_in(document: Any) -> Iterator[Any]:
    """One for each trace. A download has them under `data`, or is one."""
    return map(request_of, document.get("data", [document]) or ())


def errors_in(document: Any) -> str:
    """Why Jaeger left out some of the traces that were asked for."""
    return "; ".join(str(error.get("msg")) for error in document.get("errors") or ())


def request_of(trace: Any) -> Any:
    processes = {key: _values(each.get("tags")) for key, each in trace["processes"].items()}
    spans: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for span in trace["spans"]:
        tags = _values(span.get("tags"))
        holders = tags, processes[span["processID"]]  # Jaeger 1 has the scope on the process
        scope = next((each[name] for each in holders for name in _SCOPE_TAGS if name in each), "")
        spans[span["processID"]][scope].append(_span(span, tags))
    groups = [
        {
            "resource": _resource(trace["processes"][key]["serviceName"], processes[key]),
            "scopeSpans": [{"scope": {"name": n}, "spans": s} for n, s in scopes.items()],
        }
        for key, scopes in spans.items()
    ]
    return {"resourceSpans": groups}


def _resource(service: str, tags: dict[str, Any]) -> Any:
    own = {name: value for name, value in tags.items() if not name.startswith(_NO_ATTRIBUTES)}
    return {"attributes": _attributes({names.SERVICE_NAME: service, **own})}


def _span(span: Any, tags: dict[str, Any]) -> Any:
    own = {k: v for k, v in tags.items() if k != "error" and not k.startswith(_NO_ATTRIBUTES)}
    references = span.get("references") or ()
    parents = [_ids(each)["spanId"] for each in references if each["refType"] == "CHILD_OF"]
    failure = {"code": 2, "message": tags.get("otel.status_description", "")}
    return {
        **_ids(span),
        "parentSpanId": parents[0] if parents else "",
        "name": span["operationName"],
        "startTimeUnixNano": _nanoseconds(span["startTime"]),
        "endTimeUnixNano": _nanoseconds(span["startTime"] + span["duration"]),
        "attributes": _attributes(own),
        "events": [_event(log) for log in span.get("logs") or ()],
        "links": _links([_ids(r) for r in references if r["refType"] != "CHILD_OF"], tags),
        "status": failure if tags.get("error") is True else {},
    }


def _links(targets: list[dict[str, str]], tags: dict[str, Any]) -> list[Any]:
    """Jaeger drops a link's attributes, so its kind is worked out from the span's own."""
    links: list[Any] = []
    for target in targets:
        kind = None
        if target["traceId"] == tags.get("pt2.forward.trace_id"):
            kind = "forward"
        elif tags.get("pt2.compile.recompile") is True and target is targets[-1]:
            kind = "previous"
        links.append({**target, "attributes": _attributes({names.LINK_KIND: kind} if kind else {})})
    return links


def _event(log: Any) -> Any:
    fields = _values(log.get("fields"))
    name, time_ns = fields.pop("event", ""), _nanoseconds(log["timestamp"])
    return {"name": name, "timeUnixNano": time_ns, "attributes": _attributes(fields)}


def _ids(holder: Any) -> dict[str, str]:
    return {"traceId": holder["traceID"].zfill(32), "spanId": holder["spanID"].zfill(16)}


def _nanoseconds(microseconds: Any) -> str:
    return str(int(microseconds) * 1000)


def _values(tags: Any) -> dict[str, Any]:
    # JavaScript writes 2.0 as 2, and Jaeger writes a very large integer as a string.
    kinds = {"float64": float, "int64": int}
    return {
        tag["key"]: kinds[tag["type"]](tag["value"]) if tag.get("type") in kinds else tag["value"]
        for tag in tags or ()
    }


def _attributes(values: dict[str, Any]) -> list[Any]:
    return [{"key": key, "value": _any_value(value)} for key, value in values.items()]


def _any_value(value: Any) -> Any:
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int | float):
        return {"intValue": str(value)} if isinstance(value, int) else {"doubleValue": value}
    if isinstance(value, str) and (value.startswith('["') or value == "[]"):
        # Expected: Jaeger keeps a list as its JSON, but this is text.
        with contextlib.suppress(ValueError):
            value = json.loads(value)
    if isinstance(value, list):
        return {"arrayValue": {"values": [{"stringValue": str(item)} for item in value]}}
    return {"stringValue": str(value)}
