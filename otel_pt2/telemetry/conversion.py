"""Phases and compiles as spans, and back."""

from __future__ import annotations

from typing import Any

from otel_pt2.facts.cache import Lookup, TimeSaved
from otel_pt2.facts.kinds import FACTS
from otel_pt2.facts.record import CompilationMetrics
from otel_pt2.faults import count_dropped
from otel_pt2.model import names, stored
from otel_pt2.model.compiles import Compile, Fact, Function, Phase
from otel_pt2.model.spans import Attributes, Span, SpanEvent, clean_attributes

MAX_EVENTS = 128  # on one span, as in the SDK

_BY_EVENT = {kind.EVENT: kind for kind in FACTS if kind.EVENT}
_BY_MARKER = {kind.MARKER: kind for kind in FACTS if kind.MARKER}


def phase_span(phase: Phase, first: dict[str, Any] | None = None) -> Span:
    """A limit on attributes drops the last ones, so the `first` are those that matter most."""
    found = first | stored.write(phase) if first else stored.write(phase)
    events, inline = [], set()
    if not phase.stage:  # it only marks a moment
        del found[names.PHASE_SELF_TIME]
    for fact in sorted(phase.facts, key=_goes_last):
        if fact.MARKER and type(fact) not in inline:
            inline.add(type(fact))
            found.update(stored.write(fact))
        else:
            # PyTorch dates a cache event before the phase that reports it.
            time_ns = min(max(fact.time_ns or phase.end_ns, phase.start_ns), phase.end_ns)
            events.append(SpanEvent(fact.EVENT, time_ns, clean_attributes(stored.write(fact))))
    if len(events) > MAX_EVENTS:
        count_dropped("event", "limit", len(events) - MAX_EVENTS)
        del events[MAX_EVENTS // 2 : -MAX_EVENTS // 2]  # the last say how it ended
    if first and any(map(_is_masked, (found, *(event.attributes for event in events)))):
        found = {**first, names.REDACTED: names.HOW_TO_UNMASK, **found}
    attributes, times = clean_attributes(found), (phase.start_ns, phase.end_ns)
    return Span(phase.name, phase.ids, phase.parent, *times, attributes, events, (), phase.status)


def _is_masked(attributes: dict[str, Any]) -> bool:
    return names.MASK in str([v for v in attributes.values() if not isinstance(v, (int, float))])


def _goes_last(fact: Fact) -> bool:
    """A remote lookup is only a step of the phase's own, and the record is long."""
    return (
        fact.cache.endswith("_remote") if type(fact) is Lookup else type(fact) is CompilationMetrics
    )


def root_span(compile: Compile, identity: Attributes) -> Span:
    first = {
        **headline(compile, identity),
        **stored.write(compile.function),
        **stored.write(compile),
    }
    span = phase_span(compile.root, first)
    span.links = compile.links
    return span


def headline(compile: Compile, identity: Attributes) -> Attributes:
    """What a sampler may want to see when a root starts."""
    compile_id = compile.root.compile_id or None
    return clean_attributes(
        {names.COMPILE_KIND: compile.kind, names.COMPILE_ID: compile_id, **identity}
    )


def phase_from(span: Span) -> Phase:
    found = span.attributes
    kinds = [_BY_MARKER[name] for name in found if name in _BY_MARKER]
    if names.COMPILE_KIND in found:
        kinds += [CompilationMetrics] * any(n.startswith(CompilationMetrics.MARKER) for n in found)
    elif TimeSaved in kinds:  # on a phase, that attribute is its lookup's
        kinds.remove(TimeSaved)
    facts = [kind(**stored.read(kind, found)) for kind in kinds]
    for name, time_ns, attributes in span.events:
        if kind := _BY_EVENT.get(name):
            facts.append(kind(**stored.read(kind, attributes), time_ns=time_ns))
    times, fields = (span.start_ns, span.end_ns), stored.read(Phase, found)
    return Phase(span.name, span.ids, span.parent_ids, *times, facts, span.error, **fields)


def compile_from(span: Span) -> Compile:
    """Without its phases."""
    function = Function(**stored.read(Function, span.attributes))
    fields = stored.read(Compile, span.attributes)
    compile = Compile(phase_from(span), function, list(span.links), **fields)
    busy = round(compile.root.seconds - compile.idle_time, 6)  # a span lasts a nanosecond at least
    compile.stages = compile.stages or {"other": max(busy, 0)}
    return compile
