"""What the rules about graph breaks share."""

from collections.abc import Iterator
from typing import ClassVar

from otel_pt2.shared.diagnose.change_rule import note_limit
from otel_pt2.shared.diagnose.rule import Cure, joined_cures
from otel_pt2.shared.diagnose.rules import trouble_rules
from otel_pt2.shared.diagnose.trouble import Break, Trouble, TroubleRule
from otel_pt2.shared.model.code import file_name
from otel_pt2.shared.model.findings import Finding, Urgency
from otel_pt2.shared.model.words import count, listed

# Of the compiles that a break split off, this much goes with it. The rest of the work only moves.
SAVED_SHARE = 0.1


class BreakGroupRule(TroubleRule):
    KIND = "graph_break"

    def report(self, case: Trouble, breaks: list[Break], title: str, cure: Cure) -> Finding:
        first, waves = breaks[0], case.waves_made_by(breaks)
        hit = [(p.compile, p.breaks[each.place]) for each in breaks for p in each.hit]
        wasted = sum(c.seconds if c.outcome == "fallback" else b.wasted_time for c, b in hit)
        costs, again = case.take_breaks(breaks), case.take_waves(waves)
        moved = max(sum(v for ids, v in costs.items() if ids not in again) - wasted, 0)
        saving = wasted + SAVED_SHARE * moved + sum(again.values())
        is_mended = self.VERDICT == "fix" and cure.is_known
        finding = self.finding(
            first.hit[0].compile,
            title,
            first.line,
            cure,
            key=(file_name(first.line.file), first.line.function, kind_of(first)),
            subject=listed(map(describe, breaks), "; "),
            reason=f"{first.fact.reason} {first.fact.link}".strip(),
            effect=_effect(case, breaks),
            origin=first.origin,
            costs=costs | again,
            saving=min(saving, sum((costs | again).values())) if is_mended else None,
        )
        if waves:
            finding.effect += f" A value from the break caused {count(len(waves), 'recompile')}."
        note_limit(finding, waves)
        return finding


def kind_of(each: Break) -> str:
    """PyTorch's id, which outlasts a title. Old versions have neither, and only give a reason."""
    fact = each.fact
    return fact.id or (fact.reason[:40] if fact.type == "other" else fact.type)


def describe(each: Break) -> str:
    what = each.fact.callee or ("a break" if each.fact.type == "other" else each.fact.type)
    if each.is_all_library:
        return f"{what} at {each.origin.short}"
    code = f" `{each.line.text}`" if each.line.text and not each.origin.file else ""
    return f"{what} at line {each.line.line}{code}" if each.line.line else what


def _effect(case: Trouble, breaks: list[Break]) -> str:
    forwards = [piece for piece in case.pieces if piece.compile.kind == "forward"]
    extra = sum(piece.compile.kind == "forward" for piece in case.split_by(breaks))
    whole = sum(not piece.split_by for piece in forwards)
    if extra and whole + extra == len(forwards):
        return f"The break turns {count(whole, 'compile')} into {len(forwards):,}."
    return f"The break adds {count(extra, 'compile')}." if extra else ""


class BreakRule(BreakGroupRule):
    """It takes the breaks of one kind."""

    WHAT: ClassVar[str]  # as in "a log call breaks the graph"
    IDS: ClassVar[tuple[str, ...]] = ()  # PyTorch's, of the kinds that it takes

    def recognises(self, each: Break) -> bool:
        return each.fact.id in self.IDS

    def cure(self, each: Break, case: Trouble) -> Cure:
        raise NotImplementedError

    def urgency(self, case: Trouble) -> Urgency:
        return Urgency.SLOWS_COMPILING

    def check(self, case: Trouble) -> Iterator[Finding]:
        if breaks := list(filter(self.recognises, case.breaks)):
            title = f"{self.WHAT[0].upper()}{self.WHAT[1:]} breaks the graph of {case.entry.label}"
            finding = self.report(case, breaks, title, cure_for(breaks, case))
            finding.urgency = min(finding.urgency, self.urgency(case))
            yield finding


def rule_for(each: Break) -> BreakRule:
    rules = (rule for rule in trouble_rules() if isinstance(rule, BreakRule))
    return next(rule for rule in rules if rule.recognises(each))


def cure_for(breaks: list[Break], case: Trouble) -> Cure:
    """Where the line is a library's, the advice is about the user's code."""
    cures = []
    for each in breaks:
        rule = rule_for(each)
        cure = rule.cure(each, case)
        if each.origin.file and rule.VERDICT == "fix" and not cure.fix:
            cure = _cure_in_library(each)
        cures.append(cure)
    return joined_cures(cures)


def cure_for_counters(each: Break, case: Trouble) -> Cure | None:
    """No setting is offered where the break hides a counter, which would then recompile."""
    # One that recompiles a module today has a setting of its own.
    seen = {c.name for c in case.culprits(case.waves) if c.compile.function.module}
    if not (names := [name for name in each.fact.counters if name not in seen]):
        return None
    return Cure(
        f"Keep the value in a tensor, and change it in place. Do the same for {listed(names)}: "
        "as a Python number it would recompile the function at every call, once the break is gone."
    )


def cure_for_branch(each: Break) -> Cure | None:
    """Nor where a branch on the value follows, which would break the graph all the same."""
    if not each.fact.branch_line:
        return None
    return Cure(
        f"Line {each.fact.branch_line} branches on this value, so no setting mends the break. "
        "Keep it in a tensor of fixed size and choose with torch.where, or make the choice outside "
        "the compiled code."
    )


def _cure_in_library(each: Break) -> Cure:
    what = (
        "In place of the whole, compile the largest submodules that do not run that line."
        if each.is_all_library
        else "Make your call into it outside the compiled code, or compile the parts around it."
    )
    return Cure(
        f"The line is in {each.library}, and no setting is known for it. {what} What lies between "
        "the compiled parts then runs eagerly.",
        hints=each.fact.hints,
    )
