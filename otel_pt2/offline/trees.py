"""Sorts the spans of a capture's process into compiles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from otel_pt2.facts.progress import COMPILING, Progress
from otel_pt2.model import names, stored
from otel_pt2.model.compiles import Compile, Function, Phase
from otel_pt2.model.spans import Span, SpanIds
from otel_pt2.telemetry.conversion import compile_from, phase_from


def compiles_in(spans: Mapping[SpanIds, Span]) -> list[Compile]:
    children: dict[SpanIds, list[Span]] = defaultdict(list)
    orphans: dict[tuple[int, str], list[Span]] = defaultdict(list)
    compiles: dict[SpanIds, Compile] = {}
    for span in sorted(spans.values(), key=lambda span: span.start_ns):
        if span.name.startswith(names.OF_NO_COMPILE) or names.CAPTION in span.attributes:
            continue
        if is_root := names.COMPILE_KIND in span.attributes:
            compiles[span.ids] = compile_from(span)
        if span.parent_ids in spans and span.parent_ids:
            children[span.parent_ids].append(span)
        elif not is_root:
            orphans[span.ids.trace_id, str(span.attributes.get(names.COMPILE_ID))].append(span)

    def collect(owner: Compile, pending: list[Span]) -> Compile:
        phases = []
        for span in pending:  # it grows meanwhile
            if span.ids in compiles:
                compiles[span.ids].outer = owner.ids
            elif span.name != COMPILING:
                phases.append(phase_from(span))
                pending += children.get(span.ids, ())
        owner.phases = sorted(phases, key=lambda phase: (phase.start_ns, -phase.end_ns))
        return owner

    found = [collect(each, list(children.get(ids, ()))) for ids, each in compiles.items()]
    return found + [_timed(collect(_killed(group), list(group))) for group in orphans.values()]


def _killed(orphans: list[Span]) -> Compile:
    """A killed process leaves the phases that had ended and its signs of life, but no root."""
    phases = list(map(phase_from, orphans))
    start_ns, end_ns = phases[0].start_ns, max(phase.end_ns for phase in phases)
    function, last = Function(), Progress()
    for span, phase in zip(orphans, phases, strict=True):
        for sign in (fact for fact in phase.facts if isinstance(fact, Progress)):
            function = Function(**stored.read(Function, span.attributes))
            start_ns = max(0, min(start_ns, phase.end_ns - int(sign.age * 1e9)))
            ended = {each.name for each in phases if each.start_ns <= phase.end_ns < each.end_ns}
            still_open = tuple(name for name in sign.open_phases if name not in ended)
            last = Progress(sign.age, still_open, sign.root_name, sign.kind)
    name = last.root_name or f"compile {'.'.join(function.name.split('.')[-2:]) or '(unnamed)'}"
    kind = last.kind or ("forward" if any(each.stage == "dynamo" for each in phases) else "other")
    ids = SpanIds(phases[0].ids.trace_id, -phases[0].ids.span_id)  # like no real span's
    root = Phase(name, ids, None, start_ns, end_ns, [last], compile_id=phases[0].compile_id)
    return Compile(root, function, kind=kind, outcome="interrupted")


def _timed(killed: Compile) -> Compile:
    stages: dict[str, float] = defaultdict(float)
    for phase in killed.phases:
        if not phase.concurrent:
            stages[phase.stage or "other"] += phase.self_time
    stages["other"] += max(0.0, killed.root.seconds - sum(stages.values()))
    killed.stages = dict(stages)
    return killed
