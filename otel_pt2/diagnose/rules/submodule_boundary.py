"""The graph breaks lie outside the submodule that does the work.

A model's loss, its metrics, or a framework's call such as Lightning's `self.log` breaks the graph
again and again, often in code that is not yours. Mending one such line saves nothing. Compile the
submodule that holds the parameters, and let the rest run eagerly.
"""

from __future__ import annotations

import keyword
from collections.abc import Iterator

from otel_pt2.diagnose.break_rule import BreakGroupRule, rule_for
from otel_pt2.diagnose.case import Case, costs_of
from otel_pt2.diagnose.rule import Cure
from otel_pt2.facts.wrapper import MainSubmodule
from otel_pt2.model.code import is_users
from otel_pt2.model.findings import Finding
from otel_pt2.model.names import MASK
from otel_pt2.model.words import count, listed

LEAST_OWN_BREAKS = 3  # fewer are better mended one by one


class SubmoduleBoundary(BreakGroupRule):
    def check(self, case: Case) -> Iterator[Finding]:
        if (main := case.entry.one(MainSubmodule)) is None or not main.classes:
            return
        if main.classes[0] in ("ModuleList", "ModuleDict", "ParameterList", "ParameterDict"):
            return  # nothing calls it, so compiling it would compile nothing
        if case.is_parallel_wrapper:
            return
        owner = case.entry.function.module
        classes = set(main.classes) - {owner}
        inside = {piece for piece in case.pieces if piece.compile.function.module in classes}
        outside = [each for each in case.breaks if inside.isdisjoint(each.hit)]
        own = [each for each in outside if not each.origin.file and rule_for(each).VERDICT == "fix"]
        breaks = [each for each in outside if each.origin.file]
        breaks += own if len(own) >= LEAST_OWN_BREAKS else []
        fixes = (rule_for(each).cure(each, case).fix for each in breaks)
        if all(fixes):  # a setting is the smaller change
            return
        gone = [piece for piece in case.split_by(breaks) if piece not in inside]
        # Where the submodule has compiles of its own, a call that spared them concerns the rest.
        spared = [wave for wave in case.waves if inside and inside.isdisjoint(wave.pieces)]
        spared += [wave for wave in case.waves if wave.pieces[0] in gone]
        saved = case.take_waves(spared) | costs_of(gone)
        lie = "lie" if breaks[1:] else "lies"
        title = f"{count(len(breaks), 'graph break')} {lie} outside {owner}.{main.name}"
        finding = self.report(case, breaks, title, _cure(main, case))
        outer = (piece.compile for piece in case.pieces if piece not in inside)
        finding.costs = {each.ids: each.restart_time for each in outer if each.restart_time} | saved
        finding.saving = finding.seconds
        # Each method that a framework compiles shows the same mistake.
        finding.fingerprint = self.fingerprint((owner, main.name))
        if is_users(case.entry.function.file):
            places = {f"line {each.line.line} `{each.line.text}`": None for each in breaks}
        else:
            places = {each.origin.short: None for each in breaks}
        if len(places) > 1 or not is_users(case.entry.function.file):
            finding.line = case.compiled_at
        holds = f"{main.name} ({main.classes[0]}) holds the parameters"
        finding.subject = f"{holds}; the breaks are under {listed(places)}"
        yield finding


def _cure(main: MainSubmodule, case: Case) -> Cure:
    advice = (
        f"Compile only the submodule {main.name} ({main.classes[0]}). The code around it then runs "
        "eagerly, as much of it does now, which can make each step slower."
    )
    if main.name == MASK or not (call := case.compile_call):
        return Cure(advice)
    is_plain = main.name.isidentifier() and not keyword.iskeyword(main.name)
    child = f".{main.name}" if is_plain else f".get_submodule({main.name!r})"
    if not (compiled := call.in_place(call.module + child, case.job.features)):
        return Cure(advice)
    return Cure(advice, call.replaced_by(compiled))
