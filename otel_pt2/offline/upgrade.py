"""Gives a compile from an earlier release's capture the facts that rules expect today."""

from __future__ import annotations

from otel_pt2.facts.break_kinds import id_of
from otel_pt2.facts.changes import Changes, change_in
from otel_pt2.facts.graph_break import GraphBreak, callee_in
from otel_pt2.facts.guard_count import ManyGuards, is_modules_table
from otel_pt2.facts.recompile import Recompile
from otel_pt2.model.compiles import Compile
from otel_pt2.model.redaction import Redactor

_AS_STORED = Redactor("none")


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
