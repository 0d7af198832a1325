"""Hands each compile's spans to sinks, in any order."""

from collections.abc import Sequence
from dataclasses import replace

from otel_pt2.shared.faults import never_raises
from otel_pt2.shared.model import names, stored
from otel_pt2.shared.model.compiles import Compile, Listener, Phase
from otel_pt2.shared.model.spans import Attributes, IdSource, Span, SpanIds, SpanSink
from otel_pt2.shared.telemetry.conversion import headline, phase_span, root_span


class SpanWriter(Listener):
    """`identity` goes on every span but the phases, and `on_roots` on a finished root."""

    def __init__(
        self, sinks: Sequence[SpanSink], identity: Attributes, on_roots: Attributes | None = None
    ) -> None:
        self.new_ids = IdSource().under
        self._sinks, self._detailed = sinks, [sink for sink in sinks if sink.has_detail]
        self._identity, self._on_roots = identity, on_roots or {}

    def compile_started(self, compile: Compile) -> None:
        span = _opening(compile.root)
        span.attributes, span.links = headline(compile, self._identity), compile.links
        for sink in self._sinks:
            _begin(sink, _placed(span, compile, sink))

    def phase_started(self, phase: Phase) -> None:
        for sink in self._detailed:
            _begin(sink, _opening(phase))

    def phase_finished(self, phase: Phase) -> None:
        if self._detailed:
            span = phase_span(phase)
            for sink in self._detailed:
                _write(sink, span)

    def compile_finished(self, compile: Compile) -> None:
        span = root_span(compile, self._identity | self._on_roots)
        for sink in self._sinks:
            _write(sink, _placed(span, compile, sink))

    def marked(self, marker: Phase) -> None:
        self.write_marker(phase_span(marker))

    def write_progress(self, sign: Phase, compile: Compile) -> None:
        """It repeats what the root would say, because the root of a killed job never arrives."""
        self.write_marker(phase_span(sign, {**self._identity, **stored.write(compile.function)}))

    def write_marker(self, span: Span) -> None:
        """A span that is neither a root nor a phase. Ranks without detail send it too."""
        for sink in self._sinks:
            _write(sink, self._identified(span))

    def begin_marker(self, span: Span) -> None:
        for sink in self._sinks:
            _begin(sink, self._identified(span))

    def write_family(self, spans: Sequence[Span]) -> None:
        """Markers that only ranks with detail send. Each comes after its parent."""
        parents, spans = {span.parent_ids for span in spans}, list(map(self._identified, spans))
        for sink in self._detailed:
            for span in (span for span in spans if span.ids in parents):
                _begin(sink, span)
            for span in reversed(spans):
                _write(sink, span)

    def caption(self, text: str, parent: SpanIds, start_ns: int, end_ns: int) -> Span:
        """Jaeger shows nothing of a span but its name, until it is clicked.

        The text starts with `pt2.`, as the name of every span does that is no phase and no root.
        """
        return Span(text, self.new_ids(parent), parent, start_ns, end_ns, {names.CAPTION: True})

    def _identified(self, span: Span) -> Span:
        return replace(span, attributes=self._identity | span.attributes)


@never_raises("span_sink")  # one broken destination must not starve the others
def _begin(sink: SpanSink, span: Span) -> None:
    sink.begin(span)


@never_raises("span_sink")
def _write(sink: SpanSink, span: Span) -> None:
    sink.write(span)


def _opening(phase: Phase) -> Span:
    return Span(phase.name, phase.ids, phase.parent, phase.start_ns, phase.start_ns, {})


def _placed(span: Span, compile: Compile, sink: SpanSink) -> Span:
    stays = sink.has_detail or compile.outer is None
    return span if stays else replace(span, parent_ids=compile.outer)
