"""PyTorch's reports of graph breaks, recompiles, probes and missed reinplacing, logged or not.

The first two also pass through `trace_structured`, but so does every phase: a wrapper there
would tax each one, and a handler would make PyTorch render all its dumps.
"""

import sys
import time
from collections.abc import Callable
from functools import partial
from threading import get_ident
from types import FrameType
from typing import Any

from otel_pt2.job.hooks.arguments import main_submodule, strings_in
from otel_pt2.job.hooks.patching import Ending, Patches, Slot, shielded
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.hooks.stacks import callers
from otel_pt2.job.hooks.subjects import compile_frame
from otel_pt2.shared.facts.cost import CpuProbe
from otel_pt2.shared.facts.kernels import kept_copy
from otel_pt2.shared.faults import warn_once
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.events import GraphBreakReported, Observed, RecompileReported

MAX_REASONS = 256  # of one recompile, at PyTorch's own limit


def hook_graph_breaks(patches: Patches, recorder: Recorder, *log_calls: Slot) -> None:
    @shielded
    def note(caller: FrameType, message: str, *values: object) -> None:
        if get_ident() not in recorder.open:
            return
        # With the log off, the message leaves out the user's stack, though Dynamo has formatted it.
        text = caller.f_locals.get("user_stack_trace") or (message % values if values else message)
        variables = found.f_locals["locals"] if (found := compile_frame(caller)) else {}
        about = strings_in(variables), main_submodule(variables)
        recorder.note_trouble(GraphBreakReported(get_ident(), time.time_ns(), str(text), *about))

    def wrapper_of(original: Any) -> Callable[..., None]:
        def debug(*args: Any, stacklevel: int = 1, **kwargs: Any) -> None:
            note(sys._getframe(1), *args)
            original(*args, stacklevel=stacklevel + 1, **kwargs)

        return debug

    for slot in log_calls:
        patches.wrap(slot, wrapper_of)


def hook_recompile_reasons(
    patches: Patches, recorder: Recorder, find_reasons: Slot, shorten: Slot | None
) -> None:
    # PyTorch takes each `L['...']` out of a reason by a pattern, which also strips the quotes from
    # a key of the job's, as in `config.MODEL['key']`. So the reason is read as it was before.
    whole: Bounded[str, str] = Bounded(MAX_REASONS)

    def note_whole(ending: Ending, reason: str, *args: Any, **kwargs: Any) -> None:
        whole.put(ending.result, reason)

    def note(ending: Ending, /, *args: Any, **kwargs: Any) -> None:
        reasons = [whole.get(reason, reason) for reason in ending.result or ()]
        whole.clear()
        if reasons:
            recorder.note_trouble(RecompileReported(get_ident(), reasons))

    patches.observe_end(shorten, note_whole)
    patches.observe_end(find_reasons, note)


def hook_cpu_probe(patches: Patches, recorder: Recorder, check_build: Slot) -> None:
    def note(ending: Ending, /, isa: Any, code: str, *args: Any, **kwargs: Any) -> None:
        if get_ident() in recorder.open:
            now_ns = time.time_ns()
            probe = CpuProbe((now_ns - ending.start_ns) / 1e9, code != isa._avx_code)
            recorder.note(Observed(get_ident(), now_ns, lambda _: probe))

    patches.observe_end(check_build, note)


def hook_reinplacing(patches: Patches, recorder: Recorder, count_missed: Slot) -> None:
    def note(trigger: Any, count: int, *args: Any, **kwargs: Any) -> None:
        if count:
            operator, size, stack = _missed_operator(sys._getframe(1))
            fact = partial(kept_copy, operator, count, size, stack)
            recorder.note(Observed(get_ident(), time.time_ns(), fact))

    patches.observe(count_missed, note)


def _missed_operator(frame: FrameType) -> tuple[str, int, str]:
    """The operator, the bytes and the user's stack, which only the pass's own variables hold."""
    found: dict[str, Any] = {}
    node = None
    for caller in callers(frame):
        if caller.f_code.co_filename.endswith("reinplace.py"):
            found = {**caller.f_locals, **found}
            node = caller.f_locals.get("node", node)  # further in, it is the copied tensor
    operator = str(found.get("old_node_name") or found.get("node_name"))
    if operator.startswith("auto_functionalized"):  # older versions name only the wrapper
        operator = getattr(found.get("_mutable_op"), "_name", operator)
    stack = getattr(node, "meta", {}).get("stack_trace") or ""
    if "missed_bytes" not in found:
        warn_once("hook bytes", "PyTorch's `missed_bytes` was not found; copies count as 0 bytes.")
    return operator, int(found.get("missed_bytes", 0)), stack
