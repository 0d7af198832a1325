"""Writes span records through the OpenTelemetry API, to any provider's tracer."""

import inspect
from collections.abc import Callable
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.metrics import Counter, Meter

from otel_pt2 import __version__
from otel_pt2.shared.model import names
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.spans import Attributes, Span, SpanIds, SpanSink

MAX_REMEMBERED = 4096  # ended spans that the tracer did not take as they were


def span_context(ids: SpanIds) -> trace.SpanContext:
    state = trace.TraceState.from_header([ids.trace_state]) if ids.trace_state else None
    flags = trace.TraceFlags(trace.TraceFlags.SAMPLED if ids.sampled else 0)
    return trace.SpanContext(ids.trace_id, ids.span_id, ids.is_remote, flags, state)


def _context_with(span: trace.SpanContext) -> Context:
    return trace.set_span_in_context(trace.NonRecordingSpan(span), Context())


def sampled_context(ids: SpanIds) -> Context:
    """As a capture knows the span, since it keeps them all."""
    return _context_with(span_context(ids._replace(sampled=True)))


NO_SPAN = trace.set_span_in_context(trace.INVALID_SPAN, Context())


def ids_of(context: trace.SpanContext) -> SpanIds | None:
    if not context.is_valid:
        return None
    state = context.trace_state.to_header() if context.trace_state else ""
    sampled = context.trace_flags.sampled
    return SpanIds(context.trace_id, context.span_id, sampled, state, context.is_remote)


def active_span() -> SpanIds | None:
    span = trace.get_current_span()
    return None if span is trace.INVALID_SPAN else ids_of(span.get_span_context())


class _GivenIds:
    """Hands the SDK the ids that a span already has. Its own generator uses the job's `random`."""

    ids: SpanIds

    def generate_trace_id(self) -> int:
        return self.ids.trace_id

    def generate_span_id(self) -> int:
        return self.ids.span_id

    def is_trace_id_random(self) -> bool:
        return True


class TracerSink(SpanSink):
    """`provider` is asked at every root, and returns None while the application has none."""

    def __init__(self, provider: Callable[[], Any], *, has_detail: bool) -> None:
        self._get_provider, self.has_detail = provider, has_detail
        self._provider: trace.TracerProvider | None = None
        self._tracer: Any = None
        self._given = _GivenIds()
        # Each with its links so far, and the context for its children.
        self._open: dict[SpanIds, tuple[trace.Span, int, Context]] = {}
        # A sampler may drop a span, and a tracer that is not the SDK's chooses its own ids.
        self._changed: Bounded[SpanIds, trace.SpanContext] = Bounded(MAX_REMEMBERED)

    def context_of(self, ids: SpanIds | None) -> Context:
        """As the tracer knows the span."""
        if ids is None:
            return NO_SPAN
        return begun[2] if (begun := self._open.get(ids)) else _context_with(self._known(ids))

    def begin(self, span: Span) -> None:
        if (started := self._start(span, span.attributes)) is not None:
            context = _context_with(started.get_span_context())
            self._open[span.ids] = started, len(span.links), context

    def _start(self, span: Span, attributes: Attributes) -> trace.Span | None:
        is_top = names.COMPILE_KIND in attributes or span.name.startswith(names.OF_NO_COMPILE)
        provider = self._get_provider() if is_top else None
        if provider is not None and provider is not self._provider:
            self._provider = provider
            self._tracer = provider.get_tracer(names.SCOPE, __version__, names.SCHEMA_URL)
            if hasattr(self._tracer, "id_generator"):  # only the bridge uses this tracer
                self._tracer.id_generator = self._given
        if self._tracer is None:
            return None
        self._given.ids = span.ids
        return self._tracer.start_span(  # type: ignore[no-any-return]
            span.name,
            self.context_of(span.parent_ids),
            attributes=attributes,
            links=[trace.Link(self._known(to), {names.LINK_KIND: kind}) for kind, to in span.links],
            start_time=span.start_ns,
        )

    def write(self, span: Span) -> None:
        begun = self._open.pop(span.ids, None)
        started, link_count = begun[:2] if begun else (self._start(span, {}), len(span.links))
        if started is None:
            return
        if started.is_recording():
            if begun:
                started.update_name(span.name)
            started.set_attributes(span.attributes)
            if getattr(started, "dropped_attributes", 0):
                _restore_first_attributes(started, span)
            for kind, target in span.links[link_count:]:
                started.add_link(self._known(target), {names.LINK_KIND: kind})
            for event in span.events:
                started.add_event(event.name, event.attributes, event.time_ns)
            if span.error is not None:
                started.set_status(trace.StatusCode.ERROR, span.error)
        chosen = started.get_span_context()
        is_referred_to = span.events or names.COMPILE_KIND in span.attributes or not span.parent_ids
        if is_referred_to and ids_of(chosen) != span.ids:
            self._changed.put(span.ids, chosen)
        started.end(max(span.end_ns, span.start_ns + 1))  # Jaeger warns of a span of no length

    def _known(self, ids: SpanIds) -> trace.SpanContext:
        if ids in self._open:
            return self._open[ids][0].get_span_context()
        return self._changed.get(ids) or span_context(ids)


def _restore_first_attributes(started: Any, span: Span) -> None:
    """Past its limit an older SDK drops the first attributes, which say what the span is."""
    kept = list(span.attributes)[: len(started.attributes)]
    if any(key not in started.attributes for key in kept):
        started.set_attributes({key: span.attributes[key] for key in kept})


def takes(function: Any, parameter: str) -> bool:
    return parameter in inspect.signature(function).parameters


HAS_EXEMPLARS = takes(Counter.add, "context")  # from 1.28
HAS_BUCKET_ADVICE = takes(Meter.create_histogram, "explicit_bucket_boundaries_advisory")  # 1.30


def under(context: Context) -> dict[str, Any]:
    """The keyword that gives a measurement its context."""
    return {"context": context} if HAS_EXEMPLARS else {}
