"""Tells which compiled graphs a call runs, by names that are equal only for equal graphs."""

import functools
import sys
from typing import Any

import torch
from torch._dynamo.output_graph import OutputGraph

from otel_pt2.job.hooks.patching import shielded
from otel_pt2.shared.model.features import is_volatile
from otel_pt2.shared.model.words import short_digest

_SETTINGS = ("torch._inductor.config", "torch._functorch.config")


def watch_graphs(ran: list[str | None]) -> None:
    """Each run of a graph adds its name to `ran`, or None if it could not be named."""
    call_backend = OutputGraph.call_user_compiler
    add_name = shielded(lambda names, *arguments: names.append(_name(*arguments)))

    def call_and_watch(output: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
        add_name(names := list[str | None](), output.compiler_fn, graph)
        compiled = call_backend(output, graph, *args, **kwargs)

        @functools.wraps(compiled, updated=())
        def watched(*args: Any, **kwargs: Any) -> Any:
            ran.extend(names or [None])
            return compiled(*args, **kwargs)

        return watched

    OutputGraph.call_user_compiler = call_and_watch


def _name(backend: Any, graph: Any) -> str:
    while hasattr(backend, "_torchdynamo_orig_backend"):
        backend = backend._torchdynamo_orig_backend
    kind = getattr(backend, "compiler_name", None) or getattr(backend, "__name__", "")
    parts = [kind, getattr(backend, "config", None), getattr(backend, "kwargs", None)]
    parts += [torch.is_grad_enabled(), *map(torch.is_autocast_enabled, ("cpu", "cuda"))]
    for module in filter(None, map(sys.modules.get, _SETTINGS)):
        settings = module.get_config_copy().items()
        parts += [each for each in settings if "cache" not in each[0] and not is_volatile(each[0])]
    for part in (each for each in graph.modules() if isinstance(each, torch.fx.GraphModule)):
        inputs = [
            node.meta.get("example_value") for node in part.graph.find_nodes(op="placeholder")
        ]
        parts += [str(part.graph), *(_input(each, kind == "inductor") for each in inputs)]
    return short_digest(repr(parts))


def _input(value: Any, is_tuned: bool) -> object:
    if isinstance(value, torch.Tensor):
        return value.dtype, value.device, value.requires_grad, value.shape, value.stride()
    # Inductor tunes its kernels for the magnitude that a dynamic size first had.
    hint = value.node.hint if is_tuned and isinstance(value, torch.SymInt) else None
    return type(value), hint and int(hint).bit_length()
