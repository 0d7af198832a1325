"""Phases and compiles from the spans that stored them."""

import importlib
import pkgutil

from otel_pt2.shared import facts as subjects
from otel_pt2.shared.facts.record import CompilationMetrics
from otel_pt2.shared.facts.savings import TimeSaved
from otel_pt2.shared.model import names, stored
from otel_pt2.shared.model.compiles import Compile, Fact, Function, Phase
from otel_pt2.shared.model.spans import Span

_FILES = pkgutil.iter_modules(subjects.__path__, f"{subjects.__name__}.")
_DEFINED = (value for file in _FILES for value in vars(importlib.import_module(file.name)).values())
FACTS = list({kind: None for kind in _DEFINED if type(kind) is type and issubclass(kind, Fact)})

_BY_EVENT = {kind.EVENT: kind for kind in FACTS if kind.EVENT}
_BY_MARKER = {kind.MARKER: kind for kind in FACTS if kind.MARKER}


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
