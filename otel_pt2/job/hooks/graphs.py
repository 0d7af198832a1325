"""Where a graph comes from: its operations, and the user's line that is being traced."""

import weakref
from collections.abc import Callable, Mapping
from functools import partial
from itertools import zip_longest
from threading import get_ident
from typing import Any

from torch import SymInt
from torch.fx import GraphModule

from otel_pt2.job.hooks import module_hooks
from otel_pt2.job.hooks.patching import Ending, Patches, Slot
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.shared.model.code import Frame, is_users
from otel_pt2.shared.model.events import Event, GraphCaptured, Operation

MAX_SIZED = 4096  # operations whose sizes are read, since the job waits for that

# By thread. `TracingContext.try_get()` answers only for the thread that asks.
_tracing: dict[int, Callable[[], Any]] = {}


def hook_graphs(patches: Patches, recorder: Recorder, call_backend: Slot, start: Slot) -> None:
    def note_graph(graph: Any, gm: Any, *args: Any, **kwargs: Any) -> None:
        calls = [node for node in gm.graph.nodes if node.op.startswith("call")]
        metas = [node.meta for node in calls]
        columns = (
            [node.name for node in calls],
            [meta.get("stack_trace") for meta in metas],
            [meta.get("nn_module_stack") for meta in metas],
            list(map(_static_sizes, metas[:MAX_SIZED])),
        )
        modules = module_hooks.modules_in(graph)
        graphs = (each.graph for each in gm.modules() if isinstance(each, GraphModule))
        size = sum(len(each.nodes) for each in graphs)
        inputs = (n.meta.get("example_value") for n in gm.graph.find_nodes(op="placeholder"))
        is_dynamic = SymInt in map(type, inputs)
        recorder.note_later(partial(_captured, get_ident(), columns, modules, size, is_dynamic))

    def note_context(ending: Ending, graph: Any, /, *args: Any, **kwargs: Any) -> None:
        for thread in _tracing.keys() - recorder.open.keys():
            _tracing.pop(thread, None)
        if ending.returned:
            _tracing[get_ident()] = weakref.ref(graph.tracing_context)

    patches.observe(call_backend, note_graph)
    patches.observe_end(start, note_context)
    patches.on_undo(module_hooks.forget)


def _static_sizes(meta: Mapping[str, Any]) -> int:
    shape = getattr(meta.get("example_value"), "shape", ()) if "nn_module_stack" in meta else ()
    return hash((*[n for n in shape if type(n) is int],)) if isinstance(shape, tuple) else 0


def _captured(
    thread: int,
    columns: tuple[list[Any], ...],
    met: Mapping[str, module_hooks.Unhooked],
    size: int,
    is_dynamic: bool,
) -> Event:
    operations = [
        Operation(name, stack or "", modules or {}, sizes)
        for name, stack, modules, sizes in zip_longest(*columns)
    ]
    module_hooks.note_compiled(met, {key for each in operations for key in each.modules})
    return GraphCaptured(thread, operations, size, is_dynamic)


def users_line_being_traced(thread: int) -> Frame | None:
    """Called on another thread, so it reads two plain attributes and calls nothing of PyTorch's."""
    context = _tracing.get(thread, lambda: None)()
    if context is None:
        return None
    places = [(found.filename, found.lineno, found.name) for found in context.frame_summary_stack]
    if type(here := context.loc_in_frame) is tuple:
        places.append(here[:3])
    return next(
        (Frame(name, file, line or 0) for file, line, name in places[::-1] if is_users(file)), None
    )
