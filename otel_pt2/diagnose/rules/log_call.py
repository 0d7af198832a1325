"""A log call, a warning or a print breaks the graph.

Dynamo cannot put it in a graph, so it ends the graph there and traces much of the code again. Tell
Dynamo to ignore a logger or a warning, or guard the line: it then no longer runs in compiled code.
A print can be put off until the graph has run. One that goes to a file is data, and no log call.
"""

from __future__ import annotations

import re

from otel_pt2.diagnose import syntax
from otel_pt2.diagnose.break_rule import BreakRule, cure_for_counters
from otel_pt2.diagnose.case import Break, Case
from otel_pt2.diagnose.rule import Cure
from otel_pt2.facts import break_kinds as kinds
from otel_pt2.model import features
from otel_pt2.model.code import is_pythons, package_of, short_path
from otel_pt2.model.findings import Fix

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
    WHAT, IDS = "a log call", (kinds.LOGGER,)

    def recognises(self, each: Break) -> bool:
        is_data = each.fact.callee == "print" and syntax.prints_to(each.line.text) not in _SCREENS
        return super().recognises(each) or (bool(_function(each)) and not is_data)

    def cure(self, each: Break, case: Case) -> Cure:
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
