"""The official OTLP messages, for any signal: counting their items, and splitting them."""

import copy
import importlib
from collections.abc import Callable
from typing import Any, NamedTuple

MAX_BATCH_BYTES = 900_000  # under the 1 MiB that many proxies and the file receiver take
MAX_BATCH_ITEMS = 512

_ID_FIELDS = ("traceId", "spanId", "parentSpanId")

# What is counted of each signal: as a value of `pt2.bridge.item`, and in a sentence.
ITEM_NAMES = {"traces": "span", "metrics": "metric", "logs": "log_record"}
ITEM_NOUNS = {"traces": "span", "metrics": "metric data point", "logs": "log record"}

# The module and stem of each signal's messages, and the fields that lead down to its items.
_SHAPES = {
    "traces": ("trace", "Trace", "resource_spans", "scope_spans", "spans"),
    "metrics": ("metrics", "Metrics", "resource_metrics", "scope_metrics", "metrics", "points"),
    "logs": ("logs", "Logs", "resource_logs", "scope_logs", "log_records"),
}


class Batch(NamedTuple):
    """One encoded request. Two of one signal, joined, are a request that holds both."""

    signal: str
    data: bytes
    items: int
    file: str = ""  # the capture's file, if this is a line for one


def message_class(signal: str, role: str = "Request") -> Any:
    module, stem = _SHAPES[signal][:2]
    path = f"opentelemetry.proto.collector.{module}.v1.{module}_service_pb2"
    return getattr(importlib.import_module(path), f"Export{stem}Service{role}")


def _children(message: Any, field: str) -> Any:
    if field == "points":  # they lie in the metric's sum, gauge or histogram
        kind = message.WhichOneof("data")
        return getattr(message, kind).data_points if kind else []
    return getattr(message, field)


def _count(message: Any, fields: tuple[str, ...]) -> int:
    children = _children(message, fields[0])
    return sum(_count(child, fields[1:]) for child in children) if fields[1:] else len(children)


def _keep(message: Any, fields: tuple[str, ...], start: int, stop: int) -> None:
    """Delete all but the items from `start` to `stop`, and whatever that leaves empty."""
    children, end = _children(message, fields[0]), _count(message, fields)
    for index in reversed(range(len(children))):
        begin = end - (_count(children[index], fields[1:]) if fields[1:] else 1)
        if max(begin, start) >= min(end, stop):
            del children[index]
        elif fields[1:]:
            _keep(children[index], fields[1:], start - begin, stop - begin)
        end = begin


def count_items(signal: str, request: Any) -> int:
    return _count(request, _SHAPES[signal][2:])


def to_batches(signal: str, request: Any, limit: int = MAX_BATCH_BYTES) -> list[Batch]:
    """The request, split until each part is within `limit` bytes or holds one item."""
    pending, done = [_encoded(signal, request)], []
    while pending:
        batch = pending.pop()
        if len(batch.data) > limit and batch.items > 1:
            pending += reversed(halve(batch))
        elif batch.items:
            done.append(batch)
    return done


def halves(signal: str, request: Any) -> list[Any]:
    items, parts = count_items(signal, request), [copy.deepcopy(request) for _ in range(2)]
    _keep(parts[0], _SHAPES[signal][2:], 0, items // 2)
    _keep(parts[1], _SHAPES[signal][2:], items // 2, items)
    return parts


def halve(batch: Batch) -> list[Batch]:
    parts = halves(batch.signal, message_class(batch.signal).FromString(batch.data))
    return [_encoded(batch.signal, part) for part in parts]


def _encoded(signal: str, request: Any) -> Batch:
    return Batch(signal, request.SerializeToString(), count_items(signal, request))


def convert_ids(node: Any, convert: Callable[[str], str]) -> Any:
    """In JSON. OTLP has ids in hex, where protobuf has base64."""
    if isinstance(node, list):
        return [convert_ids(item, convert) for item in node]
    if not isinstance(node, dict):
        return node
    return {
        key: convert(value)
        if key in _ID_FIELDS and isinstance(value, str)
        else convert_ids(value, convert)
        for key, value in node.items()
    }
