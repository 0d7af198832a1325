"""Graph breaks, by what Dynamo could not trace."""

import re
from collections.abc import Iterator

from otel_pt2.shared.diagnose import settings, syntax
from otel_pt2.shared.diagnose.break_rule import (
    BreakRule,
    cure_for,
    cure_for_branch,
    cure_for_counters,
    kind_of,
)
from otel_pt2.shared.diagnose.messages import CURES
from otel_pt2.shared.diagnose.rule import Cure
from otel_pt2.shared.diagnose.trouble import Break, Trouble
from otel_pt2.shared.facts import break_kinds as kinds
from otel_pt2.shared.facts.failure import kind_of_error
from otel_pt2.shared.model import features
from otel_pt2.shared.model.code import is_pythons, is_users, package_of, short_path
from otel_pt2.shared.model.findings import Finding, Fix, Urgency, joined
from otel_pt2.shared.model.words import first_line


class DeliberateBreak(BreakRule):
    """A graph break that was asked for.

    `torch.compiler.disable` and `torch._dynamo.graph_break()` say that the graph should end here. A
    rule of `expected`, unless the break is in a loop and so sends a whole function to eager.
    """

    VERDICT, WHAT = "expected", "code that is kept out of it on purpose"
    IDS = (kinds.GRAPH_BREAK, kinds.DISABLED_CALL, kinds.DISABLED_INLINE)

    def cure(self, each: Break, case: Trouble) -> Cure:
        return Cure("The code asks for this break.")


_FUNCTIONS = {"print": "builtins.print", "_warnings.warn": "warnings.warn"}
_STANDARD = ("debug", "info", "warning", "error", "exception", "critical", "log")
_PRICE = "It then no longer runs in compiled code, so nothing is logged from there."
_SCREENS = ("", "sys.stdout", "sys.stderr", "stdout", "stderr")
_REORDERED = "torch._dynamo.config.reorderable_logging_functions"
_PUT_OFF = (
    "Have Dynamo put off each print until its graph has run. A tensor that is changed in place "
    "meanwhile is printed with its new value."
)


class LogCall(BreakRule):
    """A log call, a warning or a print breaks the graph.

    Dynamo cannot put it in a graph, so it ends the graph there and traces much of the code again.
    Tell Dynamo to ignore a logger or a warning, or guard the line: it then no longer runs in
    compiled code. A print can be put off until the graph has run. One that goes to a file is data,
    and no log call.
    """

    WHAT, IDS = "a log call", (kinds.LOGGER,)

    def recognises(self, each: Break) -> bool:
        is_data = each.fact.callee == "print" and syntax.prints_to(each.line.text) not in _SCREENS
        return super().recognises(each) or (bool(_function(each)) and not is_data)

    def cure(self, each: Break, case: Trouble) -> Cure:
        (module, _, name), offered = _function(each).partition("."), case.job.features
        setting = features.IGNORED_FUNCTIONS
        if setting not in offered:
            setting = features.IGNORED_METHODS if name.startswith("Logger.") else ""
        # Text that is made from a tensor breaks the graph before the call is reached.
        formats = not each.origin.file and syntax.computes_an_argument(each.line.text)
        is_added = name.startswith("Logger.") and name[7:] not in _STANDARD  # to Python's class
        is_known = module and (not is_added or package_of(each.origin.file))
        is_stuck = formats or (name == "print" and not _can_be_put_off(each))
        if not is_known or setting not in offered or is_stuck or cure_for_counters(each, case):
            return Cure(
                "Move the call out of the compiled code, or make it only when "
                f"torch.compiler.is_compiling() is false. {_PRICE}"
            )
        if name == "print":  # ignoring it would also drop each print to a file, anywhere
            return Cure(_PUT_OFF, Fix(setup=("import torch._dynamo", f"{_REORDERED}.add(print)")))
        add = f"{setting}.add({module}.{name})"
        last = _once_added(add, name[7:], each.origin.file) if is_added else (add,)
        setup = (f"import {module}", "import torch._dynamo", *last)
        return Cure(f"Have Dynamo ignore {module}.{name}. {_PRICE}", Fix(setup=setup))


def _can_be_put_off(each: Break) -> bool:
    return each.fact.within in ("", "loop") and syntax.prints_plainly(each.line.text)


def _once_added(statement: str, method: str, callers_file: str) -> tuple[str, ...]:
    """The library that calls the method has most likely added it by the time it is imported."""
    path = short_path(callers_file).removesuffix(".py").removesuffix("__init__")
    caller = ".".join(filter(None, re.split(r"[/\\]", path)))
    return (
        "import importlib",
        f"importlib.import_module({caller!r})",
        f"if hasattr(logging.Logger, {method!r}): {statement}",
    )


def _function(each: Break) -> str:
    """Its name, with its module."""
    callee, place = each.fact.callee, each.place
    if each.fact.id == kinds.LOGGER and re.fullmatch(r"Logger\.\w+", callee):
        return f"logging.{callee}"
    in_logging = is_pythons(place.file) and short_path(place.file).startswith("logging")
    if in_logging and each.fact.function in _STANDARD:
        return f"logging.{each.fact.function}"
    return _FUNCTIONS.get(callee, "")


class DataBranch(BreakRule):
    """A branch on a tensor's value breaks the graph.

    An `if`, a `while` or an `assert` needs the value, which a graph does not have while it is
    traced. Compute both sides and choose with `torch.where`, use `torch.cond` if a side is costly,
    and make a check outside the compiled code.
    """

    WHAT, IDS = "a branch on a tensor's value", (kinds.BRANCH, kinds.ASSERTION)

    def recognises(self, each: Break) -> bool:
        reads = each.fact.id in (kinds.ITEM, kinds.DATA_OPERATOR) and not each.origin.file
        return super().recognises(each) or (reads and syntax.is_test(each.line.text))

    def cure(self, each: Break, case: Trouble) -> Cure:
        if syntax.is_while(each.line.text):
            return Cure("Leave the loop and its test in Python, and compile its body.")
        return Cure(
            "Choose with torch.where, or with torch.cond. torch.where computes both sides, so each "
            "must be safe to run. If the branch only raises or logs, make that check outside the "
            "compiled code. If it skips much work, leave it in Python and compile each side."
        )


class DataShape(BreakRule):
    """An operation whose size depends on the data breaks the graph.

    Indexing with a mask, `nonzero` and `unique` give a result of unknown size.
    `capture_dynamic_output_shape_ops` keeps them in the graph. Working with the mask at full size,
    as `torch.where` does, is often faster.
    """

    WHAT, IDS = "a size that depends on the data", (kinds.DYNAMIC_SHAPE, kinds.ONE_HOT)

    def cure(self, each: Break, case: Trouble) -> Cure:
        if cure := cure_for_branch(each) or cure_for_counters(each, case):
            return cure
        names = (
            "TORCHDYNAMO_CAPTURE_DYNAMIC_OUTPUT_SHAPE_OPS",
            "TORCHDYNAMO_CAPTURE_SCALAR_OUTPUTS",
        )
        return Cure(
            "Let Dynamo keep the operation in the graph. It still waits for the device, and a "
            "branch on the result's size still breaks the graph; a mask at full size avoids both.",
            joined(map(settings.variable, names)),
        )


class ScalarRead(BreakRule):
    """Reading a tensor as a Python number breaks the graph.

    `.item()`, `int()` and `float()` end the graph, and the number then reaches the rest of the
    function as a constant, which may recompile it for each value. `capture_scalar_outputs` keeps
    the read in the graph. `.tolist()` of floats has no such setting: keep the values in a tensor.
    """

    WHAT, IDS = "a read of a tensor's value", (kinds.ITEM, kinds.TOLIST, kinds.DATA_OPERATOR)

    def cure(self, each: Break, case: Trouble) -> Cure:
        if each.fact.id == kinds.TOLIST or each.fact.callee not in ("", "_local_scalar_dense"):
            return Cure("Keep the values in a tensor, and read them after the compiled call.")
        if cure := cure_for_branch(each) or cure_for_counters(each, case):
            return cure
        return Cure(
            "Let Dynamo keep the read in the graph. It still waits for the device, and a branch on "
            "the number still breaks the graph; keeping the value in a tensor avoids both.",
            settings.variable("TORCHDYNAMO_CAPTURE_SCALAR_OUTPUTS"),
        )


_OF_A_CLASS = kinds.CLASS, kinds.CLASS_CALL


class OpaqueCall(BreakRule):
    """A call that Dynamo cannot look into breaks the graph.

    A function of a C extension, a clock, a file or a random generator of NumPy has no Python to
    trace. Call it outside the compiled code and pass its result in. If it works on tensors, wrap it
    in a custom operator. A `class` statement is such a call too: define the class once, outside.
    These kinds of break have many causes, so PyTorch's hints are passed on.
    """

    WHAT = "a call that Dynamo cannot trace"
    IDS = (
        *(kinds.SKIPPED_CALL, kinds.SKIPPED_INLINE, kinds.FUNCTION_CALL, kinds.METHOD_CALL),
        *(kinds.BUILTIN, kinds.NON_TENSOR, kinds.CLOCK, kinds.GENERATOR),
        *(kinds.NUMPY, kinds.NUMPY_RANDOM, *_OF_A_CLASS),
    )

    def cure(self, each: Break, case: Trouble) -> Cure:
        if each.fact.id in _OF_A_CLASS:
            return Cure(
                "That is the definition of a class. Define it once, outside the compiled code. "
                "What it took from the function around it has to be passed to it."
            )
        return Cure(
            f"Call {each.fact.callee or 'it'} outside the compiled code, and pass its result in. "
            "If it computes on tensors, wrap it with torch.library.custom_op.",
            hints=each.fact.hints,
        )


class UnrecognisedBreak(BreakRule):
    """A graph break of a kind that no rule knows.

    The finding has PyTorch's explanation, its hints, and the link to its page. Nobody has checked
    the hints for your job, and some would change what it computes. Where PyTorch's cure is only a
    link, as for an operator with no fake kernel, the finding has it in words.
    """

    WHAT = "a cause that is not recognised"

    def recognises(self, each: Break) -> bool:
        return True

    def cure(self, each: Break, case: Trouble) -> Cure:
        if known := CURES.get(kind_of_error(each.fact.reason)):
            return known
        advice = "No rule knows this kind. If you can, run that line outside the compiled code."
        return Cure(advice, hints=each.fact.hints, is_known=False)

    def check(self, case: Trouble) -> Iterator[Finding]:
        while case.breaks:  # each kind has its own explanation
            same = [each for each in case.breaks if kind_of(each) == kind_of(case.breaks[0])]
            kind = same[0].fact.reason[:80] if same[0].fact.type == "other" else same[0].fact.type
            title = f"Graph break in {case.entry.label}, not recognised: {first_line(kind)}"
            finding = self.report(case, same, title, cure_for(same, case))
            finding.saving = None
            for eager in (p.compile for p in same[0].hit if p.compile.outcome == "fallback"):
                finding.effect = f"All of {eager.label} runs eagerly."
                if is_users(eager.function.file) or eager is case.entry:
                    finding.urgency = min(finding.urgency, Urgency.RUNS_EAGERLY)
            yield finding
