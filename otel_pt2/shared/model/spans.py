"""Spans as plain data, and values made fit for them. One that cannot be costs only itself."""

import random
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from otel_pt2.shared.faults import count_dropped

MAX_CHARS = 2048
MAX_ITEMS = 32  # of a list
MAX_ATTRIBUTES = 128  # of a span or an event, as in the SDK

Value = str | bool | int | float | list[str]
Attributes = dict[str, Value]


class SpanIds(NamedTuple):
    trace_id: int
    span_id: int
    sampled: bool = True
    trace_state: str = ""
    is_remote: bool = False


class IdSource:
    """Never the `random` module's own generator: the job seeds it, and Dynamo rewinds it."""

    def __init__(self, seed: str | None = None) -> None:
        self._bits = random.Random(seed).getrandbits

    def under(self, parent: SpanIds | None) -> SpanIds:
        span_id = self._bits(64) or 1
        if parent is None:
            return SpanIds(self._bits(128) or 1, span_id)
        return SpanIds(parent.trace_id, span_id, parent.sampled, parent.trace_state)


class SpanEvent(NamedTuple):
    name: str
    time_ns: int
    attributes: Attributes


class Link(NamedTuple):
    kind: str  # the value of `pt2.link.kind`
    target: SpanIds


@dataclass(slots=True)
class Span:
    name: str
    ids: SpanIds
    parent_ids: SpanIds | None
    start_ns: int
    end_ns: int
    attributes: Attributes
    events: Sequence[SpanEvent] = ()
    links: Sequence[Link] = ()
    error: str | None = None  # the status message, on a span whose status is ERROR


class SpanSink:
    """Where spans go. A child is written before its parent."""

    has_detail = True  # without it there are no phases, and a nested root moves up to its outer

    def begin(self, span: Span) -> None:
        """A span has started. One without children may be written without this."""

    def write(self, span: Span) -> None:
        """A span has ended."""


def clean_text(text: str, limit: int = MAX_CHARS) -> str:
    """Cut long text in the middle, and replace what UTF-8 cannot hold."""
    if len(text) > limit:
        text = f"{text[: limit // 2 - 2]}...{text[-(limit // 2 - 1) :]}"
    return text if text.isascii() else text.encode(errors="replace").decode()


def clean_value(value: Any) -> Value | None:
    """Never calls the value's own methods: it belongs to the job, and may be a tensor."""
    kind = type(value)
    if kind is float or kind is bool or (kind is int and -(2**63) <= value < 2**63):
        return value  # type: ignore[no-any-return]
    if isinstance(value, str):
        return clean_text(str.__str__(value))
    if kind in (list, tuple, set, frozenset):
        items = list(value)
        texts = [
            item if type(item) is str else str(item)
            for item in map(_clean_item, items[:MAX_ITEMS])
            if item is not None
        ]
        if len(items) > MAX_ITEMS:
            count_dropped("value", "limit", len(items) - MAX_ITEMS)
        return sorted(texts) if kind in (set, frozenset) else texts
    return None


def _clean_item(item: Any) -> Value | None:
    if isinstance(item, str):
        return clean_text(str.__str__(item), MAX_CHARS // 2)
    return clean_value(item) if type(item) in (int, float, bool) else None


def clean_attributes(values: Mapping[str, Any]) -> Attributes:
    """None stands for an absent attribute. Past the limit, the later ones are dropped."""
    attributes = {}
    for key, value in values.items():
        kind = type(value)
        if kind is str:
            is_fit = len(value) <= MAX_CHARS and value.isascii()
        else:
            is_fit = kind is float or kind is bool or (kind is int and 0 <= value < 2**63)
        if not is_fit and (value is None or (value := clean_value(value)) is None):
            continue
        attributes[key] = value
    if len(attributes) > MAX_ATTRIBUTES:
        count_dropped("attribute", "limit", len(attributes) - MAX_ATTRIBUTES)
        return dict(list(attributes.items())[:MAX_ATTRIBUTES])
    return attributes
