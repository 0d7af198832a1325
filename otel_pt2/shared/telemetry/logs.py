"""Writes each span event and finding as a log record too, through a logger provider."""

import functools
import importlib
import importlib.util
import sys
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context

from otel_pt2 import __version__
from otel_pt2.shared.facts.failure import Raised
from otel_pt2.shared.facts.recompile import LimitHit
from otel_pt2.shared.model import names
from otel_pt2.shared.model.spans import Span, SpanEvent, SpanIds, SpanSink
from otel_pt2.shared.telemetry.tracer import takes

_SEVERITIES = {Raised.EVENT: (17, "ERROR"), LimitHit.EVENT: (13, "WARN")}


@functools.cache
def logs_api() -> Any:
    """The module has its public name from 1.46 on, where the private one warns."""
    public = importlib.util.find_spec("opentelemetry.logs") is not None
    return importlib.import_module("opentelemetry.logs" if public else "opentelemetry._logs")


class LoggerSink(SpanSink):
    """`provider` is asked at every root, and returns None while the application has none."""

    def __init__(
        self, provider: Callable[[], Any], context_of: Callable[[SpanIds], Context]
    ) -> None:
        self._get_provider, self._context_of = provider, context_of
        self._logger: Any = None
        self._takes_keywords = True

    def begin(self, span: Span) -> None:
        is_wanted = self._logger is None and span.attributes
        if is_wanted and (provider := self._get_provider()) is not None:
            self._logger = provider.get_logger(names.SCOPE, __version__, names.SCHEMA_URL)
            self._takes_keywords = takes(logs_api().Logger.emit, "event_name")

    def write(self, span: Span) -> None:
        events = span.events
        if span.name == names.FINDING:
            self.begin(span)
            events = [SpanEvent(span.name, span.end_ns, span.attributes)]
        for event in events if self._logger is not None else ():
            number, text = _SEVERITIES.get(event.name, (9, "INFO"))
            emit = self._logger.emit if self._takes_keywords else self._emit_record
            emit(
                timestamp=event.time_ns,
                context=self._context_of(span.ids),
                severity_number=logs_api().SeverityNumber(number),
                severity_text=text,
                body=event.attributes.get("pt2.finding.title", event.name),
                attributes=event.attributes,
                event_name=event.name,
            )

    def _emit_record(self, context: Context, event_name: str, **fields: Any) -> None:
        """Before 1.38 a logger takes its SDK's own kind of record."""
        sdk = sys.modules.get("opentelemetry.sdk._logs")
        if sdk is None or not hasattr(self._logger, "resource"):
            return
        if takes(sdk.LogRecord, "event_name"):
            fields["event_name"] = event_name
        else:
            fields["attributes"] = {"event.name": event_name, **fields["attributes"]}
        if takes(sdk.LogRecord, "context"):
            fields["context"] = context
        else:
            span = trace.get_current_span(context).get_span_context()
            fields.update(
                trace_id=span.trace_id, span_id=span.span_id, trace_flags=span.trace_flags
            )
        self._logger.emit(sdk.LogRecord(resource=self._logger.resource, **fields))
