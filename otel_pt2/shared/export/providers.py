"""Private SDK providers for spans and log records, whose output the official encoders turn into
OTLP requests. They have no thread and no exit hook, and never become the global providers.
"""

import importlib
from collections.abc import Callable, Sequence
from typing import Any

from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import SpanLimits, SpanProcessor, TracerProvider, sampling

from otel_pt2.shared.export.messages import MAX_BATCH_ITEMS
from otel_pt2.shared.export.resource import NotForChildren
from otel_pt2.shared.faults import warn_once
from otel_pt2.shared.model.spans import Attributes
from otel_pt2.shared.telemetry.logs import logs_api
from otel_pt2.shared.threads import mute

Send = Callable[[str, Any], None]  # takes a signal and a request

# The SDK logs what its limits drop. The spans' dropped counts say the same.
mute("opentelemetry.attributes", "opentelemetry.sdk.trace", "opentelemetry.sdk.util")


class _Batches(SpanProcessor):
    signal: str

    def __init__(self, encode: Callable[[Sequence[Any]], Any], send: Send) -> None:
        self._encode, self._send = encode, send
        self._items: list[Any] = []

    def on_end(self, span: Any) -> None:
        self._items.append(span)
        if len(self._items) >= MAX_BATCH_ITEMS:
            self.flush()

    def flush(self) -> None:
        items, self._items = self._items, []
        if items:
            self._send(self.signal, self._encode(items))


class _Tracers(NotForChildren, TracerProvider):
    pass


class _OwnResource(Resource):
    """The encoders hash each item's resource, which the SDK does by writing it out as JSON."""

    __hash__, __eq__ = object.__hash__, object.__eq__


class PrivateTraces(_Batches):
    """It obeys the standard sampler and limits."""

    signal = "traces"

    def __init__(self, resource: Attributes, send: Send) -> None:
        super().__init__(_encode_with_flags, send)
        sampler: Any = sampling.ALWAYS_ON
        limits = SpanLimits(*[SpanLimits.UNSET] * 8)
        try:
            sampler = _Tracers(resource=Resource.get_empty(), shutdown_on_exit=False).sampler
            limits = SpanLimits()
        except ValueError as error:
            warn_once("sdk_settings", f"the sampler and the span limits are ignored: {error}")
        self.provider = _Tracers(sampler, _OwnResource(resource), False, span_limits=limits)
        self.provider.add_span_processor(self)


def _encode_with_flags(spans: Sequence[Any]) -> Any:
    """The encoder leaves out the trace flags, and a link's trace state."""
    request = encode_spans(spans)
    for span, message in zip(spans, request.resource_spans[0].scope_spans[0].spans, strict=True):
        message.flags |= span.context.trace_flags
        for link, encoded in zip(span.links, message.links, strict=True):
            encoded.flags |= link.context.trace_flags
            encoded.trace_state = link.context.trace_state.to_header()
    return request


class PrivateLogs(_Batches):
    signal = "logs"

    def __init__(self, resource: Attributes, send: Send) -> None:
        name = logs_api().__name__.rpartition(".")[2]  # `logs`, or `_logs` before 1.46
        sdk = importlib.import_module(f"opentelemetry.sdk.{name}")
        encoder = f"opentelemetry.exporter.otlp.proto.common.{name.removesuffix('s')}_encoder"
        super().__init__(importlib.import_module(encoder).encode_logs, send)
        loggers = type("Loggers", (NotForChildren, sdk.LoggerProvider), {})
        self.provider = loggers(_OwnResource(resource), shutdown_on_exit=False)
        processors = importlib.import_module(f"{sdk.__name__}.export")
        self.provider.add_log_record_processor(processors.SimpleLogRecordProcessor(self))

    def export(self, records: Sequence[Any]) -> None:
        for record in records:
            self.on_end(record)
