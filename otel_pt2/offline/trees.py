"""Sorts the spans of a capture's process into compiles."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from otel_pt2.facts.progress import COMPILING
from otel_pt2.model import names
from otel_pt2.model.compiles import Compile
from otel_pt2.model.spans import Span, SpanIds
from otel_pt2.offline.killed import completed, made_up_root
from otel_pt2.offline.upgrade import upgraded
from otel_pt2.telemetry.conversion import compile_from, phase_from


def compiles_in(spans: Mapping[SpanIds, Span]) -> list[Compile]:
    children: dict[SpanIds, list[Span]] = defaultdict(list)
    orphans: dict[tuple[int, str], list[Span]] = defaultdict(list)
    compiles: dict[SpanIds, Compile] = {}
    for span in sorted(spans.values(), key=lambda span: span.start_ns):
        if span.name.startswith(names.OF_NO_COMPILE) or names.CAPTION in span.attributes:
            continue
        if is_root := names.COMPILE_KIND in span.attributes:
            compiles[span.ids] = upgraded(compile_from(span))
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
    return found + [
        completed(collect(made_up_root(group), list(group))) for group in orphans.values()
    ]
