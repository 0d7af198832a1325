"""The official OTLP messages, for any signal: counting, splitting, and reading replies."""

from __future__ import annotations

import contextlib
import copy
import importlib
import json
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError

MAX_BATCH_BYTES = 900_000  # under the 1 MiB that many proxies and the file receiver take

# What is counted of each signal: as a value of `pt2.bridge.item`, and in a sentence.
ITEM_NAMES = {"traces": "span", "metrics": "metric", "logs": "log_record"}
ITEM_NOUNS = {"traces": "span", "metrics": "metric data point", "logs": "log record"}

# The module and stem of each signal's messages, and the fields that lead down to its items.
_SHAPES = {
    "traces": ("trace", "Trace", "resource_spans", "scope_spans", "spans"),
    "metrics": (
        "metrics",
        "Metrics",
        "resource_metrics",
        "scope_metrics",
        "metrics",
        "data_points",
    ),
    "logs": ("logs", "Logs", "resource_logs", "scope_logs", "log_records"),
}


class UnreadableReplyError(Exception):
    """A reply that does not say what became of the request."""


class Batch(NamedTuple):
    """One encoded request. Two of one signal, joined, are a request that holds both."""

    data: bytes
    items: int


def message_class(signal: str, role: str = "Request") -> Any:
    module, stem = _SHAPES[signal][:2]
    path = f"opentelemetry.proto.collector.{module}.v1.{module}_service_pb2"
    return getattr(importlib.import_module(path), f"Export{stem}Service{role}")


def _children(message: Any, field: str) -> Any:
    if field == "data_points":  # they lie in the metric's sum, gauge or histogram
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
    pending, done = [Batch(request.SerializeToString(), count_items(signal, request))], []
    while pending:
        batch = pending.pop()
        if len(batch.data) > limit and batch.items > 1:
            pending += reversed(halve(signal, batch))
        elif batch.items:
            done.append(batch)
    return done


def halves(signal: str, request: Any) -> list[Any]:
    items, parts = count_items(signal, request), [copy.deepcopy(request) for _ in range(2)]
    _keep(parts[0], _SHAPES[signal][2:], 0, items // 2)
    _keep(parts[1], _SHAPES[signal][2:], items // 2, items)
    return parts


def halve(signal: str, batch: Batch) -> list[Batch]:
    parts = halves(signal, message_class(signal).FromString(batch.data))
    return [Batch(part.SerializeToString(), count_items(signal, part)) for part in parts]


def partial_failure(signal: str, reply_body: bytes) -> tuple[int, str]:
    """How many items a backend rejected from a request that it accepted, and why."""
    with contextlib.suppress(DecodeError):  # expected: then it is read as JSON
        partial = message_class(signal, "Response").FromString(reply_body).partial_success
        return max(getattr(partial, partial.DESCRIPTOR.fields[0].name), 0), partial.error_message
    # Against the specification, some backends answer in JSON, or with a bare "OK".
    if reply_body.strip().lower() == b"ok":
        return 0, ""
    try:
        partial = _json_field(json.loads(reply_body), "partial") or {}
        rejected, why = _json_field(partial, "rejected"), _json_field(partial, "error")
        return max(int(rejected or 0), 0), str(why or "")
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        is_page = reply_body.lstrip().startswith(b"<")
        what = "a web page, perhaps to sign in, and not OTLP" if is_page else "not OTLP"
        raise UnreadableReplyError(f"the reply is {what}") from None


def _json_field(message: dict[str, Any], first_word: str) -> Any:
    """By its first word, so that `errorMessage` and `error_message` are both found."""
    return next((value for key, value in message.items() if key.startswith(first_word)), None)
