"""OTLP/JSON, which differs from protobuf's own JSON: ids are hex, and enums are numbers.

Protobuf is imported only where it is needed, since `report` and `diff` read spans without it.
"""

import base64
import sys
from collections.abc import Iterator
from typing import Any

from otel_pt2.shared.export.messages import convert_ids, message_class
from otel_pt2.shared.model import names
from otel_pt2.shared.model.spans import Attributes, Link, Span, SpanEvent, SpanIds, Value

# What decoding raises when valid JSON does not have OTLP's shape.
SHAPE_ERRORS = (AttributeError, KeyError, OverflowError, TypeError, ValueError)
_ERROR_STATUS = (2, "STATUS_CODE_ERROR")


def request_from_json(signal: str, document: Any) -> Any:
    """Raises ValueError if the document is not a request of that signal."""
    from google.protobuf import json_format

    converted = convert_ids(document, lambda text: base64.b64encode(bytes.fromhex(text)).decode())
    try:
        return json_format.ParseDict(converted, message_class(signal)(), ignore_unknown_fields=True)
    except json_format.ParseError as error:
        raise ValueError(str(error)) from None


def decode_spans(request: Any) -> Iterator[tuple[Attributes, list[Span], int]]:
    """Each resource, the bridge's spans, and how many are others', as in a Collector's file."""
    for group in request.get("resourceSpans") or ():
        spans = [
            _span(span)
            for scoped in group.get("scopeSpans") or ()
            if (scoped.get("scope") or {}).get("name") == names.SCOPE
            for span in scoped.get("spans") or ()
        ]
        every = sum(len(scoped.get("spans") or ()) for scoped in group.get("scopeSpans") or ())
        yield decode_attributes(group.get("resource") or {}), spans, every - len(spans)


def decode_counted(request: Any) -> Iterator[tuple[Attributes, str, Attributes]]:
    """The resource, the name and the labels of each counter's point that is above zero."""
    for group in request.get("resourceMetrics") or ():
        resource = decode_attributes(group.get("resource") or {})
        for metric in (m for s in group.get("scopeMetrics") or () for m in s.get("metrics") or ()):
            for point in (metric.get("sum") or {}).get("dataPoints") or ():
                if int(point.get("asInt", 0)):
                    yield resource, metric["name"], decode_attributes(point)


def _span(span: Any) -> Span:
    ids = _ids(span)
    parent = span.get("parentSpanId")
    status = span.get("status") or {}
    start_ns = _time(span["startTimeUnixNano"])
    return Span(
        name=sys.intern(span.get("name", "")),
        ids=ids,
        parent_ids=SpanIds(ids.trace_id, _number(parent)) if parent else None,
        start_ns=start_ns,
        end_ns=max(start_ns, _time(span["endTimeUnixNano"])),
        attributes=decode_attributes(span),
        events=tuple(
            SpanEvent(
                str(event["name"]), _time(event.get("timeUnixNano", 0)), decode_attributes(event)
            )
            for event in span.get("events") or ()
        ),
        links=tuple(
            Link(str(decode_attributes(link).get(names.LINK_KIND, "")), _ids(link))
            for link in span.get("links") or ()
        ),
        error=str(status.get("message", "")) if status.get("code") in _ERROR_STATUS else None,
    )


def _time(text: Any) -> int:
    if not 0 <= (time_ns := int(text)) < 2**63:
        raise ValueError("time out of range")
    return time_ns


def _number(text: str) -> int:
    return int.from_bytes(bytes.fromhex(text), "big")


def _ids(holder: Any) -> SpanIds:
    return SpanIds(_number(holder["traceId"]), _number(holder["spanId"]))


def decode_attributes(holder: Any) -> Attributes:
    return {
        sys.intern(item["key"]): _value(item.get("value") or {})
        for item in holder.get("attributes") or ()
    }


def _value(value: Any) -> Value:
    if "stringValue" in value:
        return sys.intern(value["stringValue"])
    if "doubleValue" in value:
        return float(value["doubleValue"])
    if "intValue" in value:
        return int(value["intValue"])
    if "boolValue" in value:
        return bool(value["boolValue"])
    if "arrayValue" in value:
        return [str(_value(item)) for item in value["arrayValue"].get("values") or ()]
    return ""
