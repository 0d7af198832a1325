"""What `doctor` tries on this PyTorch. No job runs any of it."""

import importlib
import inspect
import re
from typing import Any

import torch


def is_present(name: str) -> bool:
    """For a name of the table. A variable, or an instance's attribute, is looked for in source."""
    module, _, path = name.removesuffix("?").partition(":")
    *owners, last = path.split(".")
    try:
        owner: Any = importlib.import_module(module)
        for each in owners:
            owner = getattr(owner, each)
        if hasattr(owner, last):
            return True
        classes = owner.__mro__[:-1] if isinstance(owner, type) else [owner]
        return any(re.search(rf"\b{last}\b", inspect.getsource(each)) for each in classes)
    except (AttributeError, ImportError, OSError, TypeError):
        # Expected: `doctor` lists it as missing.
        return False


def compile_something() -> None:
    """A small real job with a graph break, a recompile and lazy backwards."""

    def step(x: torch.Tensor) -> torch.Tensor:
        y = x.sin()
        torch._dynamo.graph_break()
        return y.sum()

    compiled = torch.compile(step, backend="aot_eager", dynamic=False)
    for size in (2, 3):
        compiled(torch.ones(size, requires_grad=True)).backward()
