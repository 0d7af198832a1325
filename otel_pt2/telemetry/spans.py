"""Hands each compile's spans to sinks, in any order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from otel_pt2.faults import never_raises
from otel_pt2.model import names, stored
from otel_pt2.model.compiles import Compile, Listener, Phase
from otel_pt2.model.spans import Attributes, Span, SpanIds, SpanSink
from otel_pt2.telemetry.conversion import headline, phase_span, root_span


class Outlet(NamedTuple):
    sink: SpanSink
    detail: bool = True  # without it there are no phases, and a nested root moves up to its outer


class SpanWriter(Listener):
    """`identity` goes on every span but the phases, and `on_roots` on a finished root."""

    def __init__(
        self,
        outlets: Sequence[Outlet],
        identity: Attributes,
        on_roots: Attributes | None = None,
    ) -> None:
        # One broken destination must not starve the others.
        guard = never_raises("span_sink")
        self._begins = [(guard(sink.begin), detail) for sink, detail in outlets]
        self._writes = [(guard(sink.write), detail) for sink, detail in outlets]
        self._identity, self._on_roots = identity, on_roots or {}
        self._wants_phases = any(outlet.detail for outlet in outlets)

    def compile_started(self, compile: Compile) -> None:
        span = _opening(compile.root)
        span.attributes, span.links = headline(compile, self._identity), compile.links
        for begin, detail in self._begins:
            begin(_placed(span, compile, detail))

    def phase_started(self, phase: Phase) -> None:
        for begin, detail in self._begins:
            if detail:
                begin(_opening(phase))

    def phase_finished(self, phase: Phase) -> None:
        if self._wants_phases:
            span = phase_span(phase)
            for write, detail in self._writes:
                if detail:
                    write(span)

    def compile_finished(self, compile: Compile, major: Sequence[tuple[str, float]]) -> None:
        span = root_span(compile, self._identity | self._on_roots)
        for write, detail in self._writes:
            write(_placed(span, compile, detail))

    def write_progress(self, sign: Phase, compile: Compile) -> None:
        """It repeats what the root would say, because the root of a killed job never arrives."""
        self.write_marker(phase_span(sign, {**self._identity, **stored.write(compile.function)}))

    def write_marker(self, span: Span) -> None:
        """A span that is neither a root nor a phase. Ranks without detail send it too."""
        span.attributes = {**self._identity, **span.attributes}
        for write, _ in self._writes:
            write(span)

    def begin_marker(self, span: Span) -> None:
        span.attributes = {**self._identity, **span.attributes}
        for begin, _ in self._begins:
            begin(span)

    def write_family(self, spans: Sequence[Span]) -> None:
        """Markers that only ranks with detail send. Each comes after its parent."""
        parents = {span.parent_ids for span in spans}
        for span in spans:
            span.attributes = {**self._identity, **span.attributes}
        for (begin, detail), (write, _) in zip(self._begins, self._writes, strict=True):
            if detail:
                for span in (span for span in spans if span.ids in parents):
                    begin(span)
                for span in reversed(spans):
                    write(span)


def caption(text: str, span_id: int, parent: SpanIds, start_ns: int, end_ns: int) -> Span:
    """Jaeger shows nothing of a span but its name, until it is clicked.

    The text starts with `pt2.`, as the name of every span does that is no phase and no root.
    """
    ids = parent._replace(span_id=span_id)
    return Span(text, ids, parent, start_ns, end_ns, {names.CAPTION: True})


def _opening(phase: Phase) -> Span:
    return Span(phase.name, phase.ids, phase.parent, phase.start_ns, phase.start_ns, {})


def _placed(span: Span, compile: Compile, detail: bool) -> Span:
    return span if detail or compile.outer is None else replace(span, parent_ids=compile.outer)
