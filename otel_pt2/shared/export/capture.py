"""Writes one process's capture: a file for each signal, with one OTLP/JSON request a line."""

import base64
import contextlib
import json
import math
import os
from collections.abc import Callable
from typing import Any

from google.protobuf import json_format

from otel_pt2 import __version__
from otel_pt2.shared.export.delivery import CAPTURE, Channel
from otel_pt2.shared.export.messages import (
    MAX_BATCH_BYTES,
    MAX_BATCH_ITEMS,
    Batch,
    convert_ids,
    count_items,
    halves,
)
from otel_pt2.shared.faults import warn_once
from otel_pt2.shared.model import names
from otel_pt2.shared.model.spans import Attributes, Link, Span, SpanIds, SpanSink, Value
from otel_pt2.shared.model.words import file_stem

# OTLP's flags: the trace's own, whether it is known where the other span lives, and where.
_SAMPLED, _RANDOM_ID, _PLACE_KNOWN, _REMOTE = 0x1, 0x2, 0x100, 0x200
_INTERNAL, _ERROR = 1, 2

_dumps = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


class CaptureChannel(Channel):
    """It has a thread of its own, since a disk can block for good."""

    def __init__(self) -> None:
        super().__init__(CAPTURE)

    def send(self, batch: Batch) -> str:
        """Returns what kept it from being written. The folder appears with the first line."""
        line, size = memoryview(batch.data), None
        try:
            os.makedirs(os.path.dirname(batch.file), exist_ok=True)
            # Opened for each line and unbuffered, so that a forked child has nothing to flush.
            with open(batch.file, "ab", buffering=0) as file:
                size = file.tell()
                while line:
                    line = line[file.write(line) :]
        except (OSError, ValueError) as error:  # a path may hold what no file's name can
            if size is not None:  # half a line would spoil the next one too
                with contextlib.suppress(OSError):  # expected: the loss is counted
                    os.truncate(batch.file, size)
            return str(getattr(error, "strerror", None) or error)
        return ""

    def settle(self, batch: Batch, result: str) -> None:
        self.problem = result
        if result:
            self.lose(batch, "write_failed")
        else:
            self.delivered += batch.items

    def lose(self, batch: Batch, reason: str) -> None:
        super().lose(batch, reason)
        problem = self.problem if reason == "write_failed" else "the disk does not answer"
        warn_once(
            "capture", f"cannot write the capture in {os.path.dirname(batch.file)}: {problem}."
        )


class Capture(SpanSink):
    """It keeps every span whole, whatever the sampler and the limits. `put` takes each line."""

    def __init__(self, folder: str, resource: Attributes, put: Callable[[Batch], object]) -> None:
        service = file_stem(str(resource.get(names.SERVICE_NAME)))
        rank = f"-rank{resource[names.RANK]}" if isinstance(resource.get(names.RANK), int) else ""
        self._stem, self._put = os.path.join(folder, f"{service}{rank}-{os.urandom(6).hex()}"), put
        scope = {"name": names.SCOPE, "version": __version__}
        scoped = {"scope": scope, "spans": [], "schemaUrl": names.SCHEMA_URL}
        group = {"resource": {"attributes": _attributes(resource)}, "scopeSpans": [scoped]}
        self._before, _, self._after = _dumps({"resourceSpans": [group]}).rpartition("[]")
        self._spans: list[str] = []
        self._size = len(self._before) + len(self._after)
        self._open: dict[SpanIds, int] = {}  # with their trace flags

    def begin(self, span: Span) -> None:
        self._open[span.ids] = self._trace_flags(span)

    def write(self, span: Span) -> None:
        text = _dumps(self._fields(span))
        if self._size + len(text) >= MAX_BATCH_BYTES or len(self._spans) >= MAX_BATCH_ITEMS:
            self.flush()
        self._spans.append(text)
        self._size += len(text) + 1

    def flush(self) -> None:
        spans, self._spans, self._size = self._spans, [], len(self._before) + len(self._after)
        self._write_line("traces", f"{self._before}[{','.join(spans)}]{self._after}", len(spans))

    def write_request(self, signal: str, request: Any) -> None:
        """For metrics, and for what a backend or another capture has encoded."""
        document = json_format.MessageToDict(request, use_integers_for_enums=True)
        text = _dumps(convert_ids(document, lambda ids: base64.b64decode(ids).hex()))
        if (items := count_items(signal, request)) > 1 and len(text) >= MAX_BATCH_BYTES:
            for half in halves(signal, request):
                self.write_request(signal, half)
        else:
            self._write_line(signal, text, items)

    def _write_line(self, signal: str, text: str, items: int) -> None:
        if items:
            self._put(Batch(signal, f"{text}\n".encode(), items, f"{self._stem}.{signal}.jsonl"))

    def _trace_flags(self, span: Span) -> int:
        parent = span.parent_ids
        return self._open.get(parent, _SAMPLED) if parent else _SAMPLED | _RANDOM_ID

    def _fields(self, span: Span) -> dict[str, Any]:
        parent, flags = span.parent_ids, self._open.pop(span.ids, 0) or self._trace_flags(span)
        fields = {
            **_ids(span.ids),
            "parentSpanId": parent and f"{parent.span_id:016x}",
            "name": span.name,
            "kind": _INTERNAL,
            "startTimeUnixNano": str(span.start_ns),
            "endTimeUnixNano": str(max(span.end_ns, span.start_ns + 1)),  # as on the wire
            "attributes": _attributes(span.attributes),
            "events": [
                _present({"timeUnixNano": str(at), "name": name, "attributes": _attributes(found)})
                for name, at, found in span.events
            ],
            "links": list(map(self._link, span.links)),
            "flags": flags | _PLACE_KNOWN | _REMOTE * bool(parent and parent.is_remote),
        }
        status = {} if span.error is None else _present({"message": span.error, "code": _ERROR})
        return _present(fields) | {"status": status}

    def _link(self, link: Link) -> dict[str, Any]:
        is_sampled = link.target.sampled or link.kind != "caller"  # the others are in the capture
        flags = self._open.get(link.target, _SAMPLED * is_sampled)
        flags |= _PLACE_KNOWN | _REMOTE * link.target.is_remote
        attributes = _attributes({names.LINK_KIND: link.kind})
        return _present({**_ids(link.target), "attributes": attributes, "flags": flags})


def _present(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _ids(ids: SpanIds) -> dict[str, str]:
    trace_id, span_id = f"{ids.trace_id:032x}", f"{ids.span_id:016x}"
    return {"traceId": trace_id, "spanId": span_id, "traceState": ids.trace_state}


def _attributes(attributes: Attributes) -> list[dict[str, Any]]:
    return [{"key": key, "value": _value(value)} for key, value in attributes.items()]


def _value(value: Value) -> dict[str, Any]:
    if isinstance(value, str):
        return {"stringValue": value}
    if isinstance(value, bool):
        return {"boolValue": value}
    if isinstance(value, int):
        return {"intValue": str(value)}
    if isinstance(value, float):  # JSON has no infinity, so that is a string
        return {"doubleValue": value if math.isfinite(value) else _dumps(value)}
    return {"arrayValue": _present({"values": list(map(_value, value))})}
