"""Phases and compiles as spans."""

from typing import Any

from otel_pt2.shared.facts.cache import Lookup
from otel_pt2.shared.facts.record import CompilationMetrics
from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model import names, stored
from otel_pt2.shared.model.compiles import Compile, Fact, Phase
from otel_pt2.shared.model.spans import Attributes, Span, SpanEvent, clean_attributes

MAX_EVENTS = 128  # on one span, as in the SDK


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
