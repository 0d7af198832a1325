"""What Inductor's manager of CUDA graphs is doing, read from its frames.

A hook there would run at each replay. These run only at a recording, or when a graph is given up.
"""

import os
from collections.abc import Mapping
from types import FrameType
from typing import Any

from otel_pt2.job.hooks.stacks import callers

_TREES = os.path.join("torch", "_inductor", "cudagraph_trees.py")


def _variables_of_run(frame: FrameType | None) -> Mapping[str, Any]:
    for found in callers(frame):
        if found.f_code.co_name == "_run" and found.f_code.co_filename.endswith(_TREES):
            return found.f_locals
    return {}


def graph_being_run(frame: FrameType) -> tuple[str | None, bool]:
    """Its compile id, and whether it is a backward."""
    manager = _variables_of_run(frame).get("self")
    compile_id, mode = getattr(manager, "compile_id", None), getattr(manager, "mode", None)
    return None if compile_id is None else str(compile_id), getattr(mode, "name", "") == "BACKWARD"


def recorded_sizes(frame: FrameType | None) -> int:
    """A graph with dynamic sizes is recorded for each set of them."""
    for found in callers(frame):
        if found.f_code.co_name == "deferred_cudagraphify":
            return len(found.f_locals.get("fn_cache", ()))
    return 0


def recording_cause(frame: FrameType | None) -> str | None:
    """PyTorch's words on why the last recording that it tried did not fit."""
    if not (variables := _variables_of_run(frame)):
        return None
    if "status_logger" not in variables:
        return ""
    try:
        return str(variables["status_logger"]())
    except AssertionError:  # expected: it has no names for this graph's inputs
        return str(variables.get("status"))
