"""Graph breaks whose place decides the fix, whatever their kind."""

import keyword
from collections.abc import Iterator

from otel_pt2.shared.diagnose import settings
from otel_pt2.shared.diagnose.break_rule import BreakGroupRule, BreakRule, cure_for, rule_for
from otel_pt2.shared.diagnose.case import costs_of
from otel_pt2.shared.diagnose.rule import Cure
from otel_pt2.shared.diagnose.rules.breaks_by_kind import UnrecognisedBreak
from otel_pt2.shared.diagnose.trouble import Break, Trouble
from otel_pt2.shared.facts import break_kinds as kinds
from otel_pt2.shared.facts.break_kinds import DISABLED_CALL, DISABLED_INLINE
from otel_pt2.shared.facts.graph import operations_in
from otel_pt2.shared.facts.wrapper import MainSubmodule
from otel_pt2.shared.model.code import SourceLine, is_users
from otel_pt2.shared.model.findings import Finding, Urgency
from otel_pt2.shared.model.names import MASK
from otel_pt2.shared.model.words import count, listed


class TrainingStep(BreakGroupRule):
    """A whole training step is compiled, with `backward()` and the optimizer in it.

    Both break the graph, and their pieces are compiled one by one. Compile only the forward and the
    loss. The backward of a compiled forward is compiled anyway. `zero_grad` has to stay.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
        backward = next(filter(_is_backward, case.breaks), None)
        if backward is None or case.job.uses_compiled_autograd:
            return
        line = backward.line
        others = [each for each in case.breaks if each is not backward]
        breaks = [backward, *(each for each in others if _follows(each, line))]
        pieces = case.split_by(breaks)
        texts = {each.line.line: each.line.text for each in breaks if each.line[:2] == line[:2]}
        lines = [f"line {number} `{text}`" for number, text in sorted(texts.items())]
        cure = Cure(
            "Compile only the forward part, and call backward() and the optimizer outside it. The "
            "backward graph is still compiled. Keep every line, zero_grad() too. The optimizer's "
            "step then runs eagerly, unless you compile it by itself."
        )
        case.take_waves([wave for wave in case.waves if wave.pieces[0] in pieces])
        title = f"{case.entry.label} compiles backward() and the optimizer"
        finding = self.report(case, breaks, title, cure)
        finding.subject = listed(lines, "; ")
        finding.saving = finding.seconds  # those pieces do not move into the forward: they go
        yield finding


def _is_backward(each: Break) -> bool:
    return any(piece.breaks[each.place].id == kinds.BACKWARD for piece in each.hit)


def _follows(each: Break, backward: SourceLine) -> bool:
    is_later = each.line[:2] == backward[:2] and each.line.line > backward.line
    return is_later or is_optimizers(each)


class RecurrentLayer(BreakRule):
    """An RNN, GRU or LSTM is left out of the graph.

    Dynamo does not trace these layers unless `allow_rnn` is set, so they run eagerly. With the
    setting, a layer is unrolled over its sequence, which makes long sequences slow to compile.
    """

    WHAT = "an RNN, GRU or LSTM, which runs eagerly,"
    IDS = (kinds.RECURRENT,)

    def urgency(self, case: Trouble) -> Urgency:
        is_compiled = any(map(operations_in, case.compiles))
        return Urgency.SLOWS_COMPILING if is_compiled else Urgency.RUNS_EAGERLY

    def cure(self, each: Break, case: Trouble) -> Cure:
        return Cure(
            "Let Dynamo trace it. The support is experimental, and unrolls the layer over its "
            "sequence, so a long one compiles slowly and may run slower than cuDNN.",
            settings.config("torch._dynamo.config.allow_rnn"),
        )


class OptimizerBreaks(BreakRule):
    """An optimizer's own graph breaks.

    PyTorch's optimizers break the graph on purpose around their step. A rule of `expected`.
    """

    VERDICT, WHAT = "expected", "the optimizer's step"

    def recognises(self, each: Break) -> bool:
        return is_optimizers(each)

    def cure(self, each: Break, case: Trouble) -> Cure:
        return Cure("PyTorch's optimizers do this on purpose, and the step is still compiled.")


def is_optimizers(each: Break) -> bool:
    # Older versions cannot trace a step that a scheduler has wrapped, and compile it by itself.
    pieces = (piece for hit in each.hit[:1] for piece in hit.target.pieces)
    callees = [piece for piece in pieces if piece.compile.label == each.fact.callee]
    files = (each.place.file, *(piece.compile.function.file for piece in (*each.hit, *callees)))
    is_inside = any("torch/optim/" in path.replace("\\", "/") for path in files)
    return is_inside or each.fact.callee.startswith(("Optimizer.", "torch.optim."))


LEAST_OWN_BREAKS = 3  # fewer are better mended one by one


class SubmoduleBoundary(BreakGroupRule):
    """The graph breaks lie outside the submodule that does the work.

    A model's loss, its metrics, or a framework's call such as Lightning's `self.log` breaks the
    graph again and again, often in code that is not yours. Mending one such line saves nothing.
    Compile the submodule that holds the parameters, and let the rest run eagerly.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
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
        # If a call recompiled only code outside the submodule, moving the boundary saves that.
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


def _cure(main: MainSubmodule, case: Trouble) -> Cure:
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


class LibraryBreak(BreakGroupRule):
    """A graph break inside a library's model.

    The line is not yours to change, and no setting mends it. The code around the break is still
    compiled, in several graphs. A rule of `expected`; PyTorch's hints are passed on.
    """

    VERDICT = "expected"

    def check(self, case: Trouble) -> Iterator[Finding]:
        is_compiled = any(map(operations_in, case.compiles))
        if not (is_compiled or case.is_parallel_wrapper):
            return
        inside = [each for each in case.breaks if each.is_all_library]
        mistakes = [each for each in inside if rule_for(each).VERDICT == "fix"]
        if breaks := [each for each in mistakes if not rule_for(each).cure(each, case).fix]:
            library = case.library or ("torch" if case.is_parallel_wrapper else breaks[0].library)
            cure = Cure(
                f"Only {library} can mend that. What lies around it is still compiled.",
                hints=breaks[0].fact.hints,
            )
            title = f"{case.entry.label} has {count(len(breaks), 'graph break')} inside {library}"
            yield self.report(case, breaks, title, cure)


class BreakInCheckpoint(BreakGroupRule):
    """A graph break under activation checkpointing sends the checkpointed code to eager.

    Dynamo has to capture the function under `checkpoint`, or under `torch.cond` and its kin, as a
    whole. After one break, none of it is compiled. Mend the break.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
        if breaks := [each for each in case.breaks if each.fact.within not in ("", "loop")]:
            first = breaks[0]
            name, operator = first.line.function or "the function", first.fact.within
            title = f"{name} runs eagerly: {rule_for(first).WHAT} breaks the graph under {operator}"
            finding = self.report(case, breaks, title, cure_for(breaks, case))
            finding.effect = f"All that is under {operator} runs eagerly."
            finding.urgency = min(finding.urgency, Urgency.RUNS_EAGERLY)
            yield finding


_AS_AN_OPERATOR = " Or wrap what is kept out with torch.library.custom_op, which needs no break."


class BreakInLoop(BreakGroupRule):
    """A graph break in a loop sends the whole function to eager.

    Dynamo cannot resume in the middle of a loop, a `try` or some `with` blocks, so it gives up on
    the function. Mend the break, or compile the loop's body and leave the loop in Python.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
        given_up = {
            each: piece.compile
            for each in case.breaks
            for piece in reversed(each.hit)
            if piece.compile.outcome == "fallback"
            # Dynamo also gives up for a cause of its own, and then nothing is known of a block.
            and (
                piece.breaks[each.place].within or not isinstance(rule_for(each), UnrecognisedBreak)
            )
        }
        if not given_up:
            return
        breaks, eager = list(given_up), next(iter(given_up.values()))
        in_loop = any(p.breaks[each.place].within == "loop" for each in breaks for p in each.hit)
        cure = cure_for(breaks, case)
        if not (cure.fix or breaks[0].is_all_library):
            is_mistake = rule_for(breaks[0]).VERDICT == "fix"
            rest = f" Or mend the break. {cure.advice}" if is_mistake else ""
            rest += _AS_AN_OPERATOR * (breaks[0].fact.id in (DISABLED_CALL, DISABLED_INLINE))
            part = "loop" if in_loop else "block"
            what = "the loop's body" if in_loop else "the parts around it"
            line = breaks[0].line.line
            advice = f"Compile {what}, and leave the {part} and line {line} in Python.{rest}"
            cure = Cure(advice, hints=cure.hints)
        where = "a loop" if in_loop else "a block that Dynamo cannot resume"
        title = (
            f"{eager.label} runs eagerly: {rule_for(breaks[0]).WHAT} breaks the graph in {where}"
        )
        finding = self.report(case, breaks, title, cure)
        finding.effect = f"All of {eager.label} runs eagerly. {finding.effect}".strip()
        if is_users(eager.function.file) or eager is case.entry:
            finding.urgency = min(finding.urgency, Urgency.RUNS_EAGERLY)
        yield finding


class SharedBreaks(BreakGroupRule):
    """Several graph breaks share their cost, so all of them must go.

    A break inside a called function makes Dynamo throw away all that it has traced since the
    compiled function began. With one break mended, the next throws away the same work, and nothing
    is saved.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
        breaks = [each for each in case.breaks if rule_for(each).VERDICT == "fix"]
        nested = [each for each in breaks if any(p.breaks[each.place].depth for p in each.hit)]
        # One line of the user's that breaks twice inside a library is one mistake of one kind.
        if len({each.line.place if each.line.text else each.place for each in nested}) < 2:
            return
        cure = cure_for(nested, case)
        advice = f"Mend all of them: any one that stays throws away the same tracing. {cure.advice}"
        cure = cure._replace(advice=advice)
        title = f"{len(nested)} graph breaks in {case.entry.label} share their cost"
        yield self.report(case, nested, title, cure)
