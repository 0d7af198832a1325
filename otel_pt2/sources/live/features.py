"""Which of the settings that rules recommend this PyTorch has."""

from __future__ import annotations

import functools
import sys

from otel_pt2.model.features import ALL, PER_DIMENSION, SKIPS_OWN_MODULES, working


@functools.cache
def features() -> tuple[str, ...]:
    builder = sys.modules.get("torch._dynamo.variables.builder")
    asks = getattr(getattr(builder, "is_dynamic_source", None), "__code__", None)
    offered = tuple(
        name
        for name in ALL
        if (name == PER_DIMENSION and asks is not None and "dim" in asks.co_varnames) or _has(name)
    )
    offered = working(offered, sys.modules["torch"].__version__)
    wrapper = getattr(sys.modules.get("torch._dynamo.eval_frame"), "OptimizedModule", None)
    wraps_own_modules = hasattr(wrapper, "_should_wrap_module_call_impl")
    return offered if wraps_own_modules else (*offered, SKIPS_OWN_MODULES)


def _has(setting: str) -> bool:
    module, _, name = setting.rpartition(".")
    owner = sys.modules.get(module)
    return name in getattr(owner, "_config", getattr(owner, "__dict__", ()))
