"""The rules, by subject. A subject is imported only when its rules are asked for.

A rule takes the breaks, recompiles and bypasses that it explains, so the order matters: that of
the subjects here, and within each, that of its classes.
"""

from __future__ import annotations

import functools
import importlib
from typing import TYPE_CHECKING, Any

from otel_pt2.shared.diagnose.rule import CostRule, Rule

if TYPE_CHECKING:
    from otel_pt2.shared.diagnose.trouble import TroubleRule


@functools.cache
def trouble_rules() -> list[TroubleRule]:
    breaks = "breaks_by_place", "breaks_by_kind"
    recompiles = "planned_recompiles", "varying_values", "varying_tensors"
    return _rules_in("errors", *breaks, *recompiles, "bypasses")


@functools.cache
def cost_rules() -> list[CostRule]:
    return _rules_in("caches", "slow_steps", "not_compiled", "slow_compiles")


def all_rules() -> list[Rule]:
    return [*trouble_rules(), *cost_rules()]


def _rules_in(*subjects: str) -> list[Any]:
    """A class with no docstring of its own has no page, and is only a base."""
    modules = [importlib.import_module(f"{__name__}.{name}") for name in subjects]
    return [
        kind()
        for module in modules
        for kind in vars(module).values()
        if type(kind) is type and kind.__module__ == module.__name__ and kind.__doc__
    ]
