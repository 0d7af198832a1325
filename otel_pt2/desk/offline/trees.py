"""Sorts the spans of a capture's process into compiles, with the facts that rules expect today."""

from collections import defaultdict
from collections.abc import Mapping

from otel_pt2.desk.offline.killed import completed, made_up_root
from otel_pt2.shared.facts.break_kinds import id_of
from otel_pt2.shared.facts.changes import Changes, change_in
from otel_pt2.shared.facts.graph_break import GraphBreak, callee_in
from otel_pt2.shared.facts.guard_count import ManyGuards, is_modules_table
from otel_pt2.shared.facts.progress import COMPILING
from otel_pt2.shared.facts.recompile import Recompile
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import Span, SpanIds
from otel_pt2.shared.telemetry.reading import compile_from, phase_from

_AS_STORED = Redactor("none")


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


def upgraded(compile: Compile) -> Compile:
    """Each step goes by what is missing, so it leaves today's captures as they are."""
    facts = list(compile.root.facts)
    for found in compile.all(GraphBreak):  # it had only PyTorch's words
        found.id = found.id or id_of(found.link, found.reason or found.type)
        found.callee = found.callee or callee_in(found.reason, _AS_STORED)
    if recompile := compile.one(Recompile):  # likewise
        if not (known := compile.one(Changes)):
            facts.append(known := Changes())
        known.changes = known.changes or (change_in(recompile.reason),)
    if (guards := compile.one(ManyGuards)) and is_modules_table(guards.source):
        facts.remove(guards)  # a module's ordinary guards were counted too
    compile.root.facts = facts
    return compile
