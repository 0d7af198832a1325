"""What a finished compile's guards check, and the sizes that it saw.

A `SymInt` is only asked for its hint: comparing one would evaluate it, and could add a guard.
Neither one nor a guard is kept, since both lead to the job's tensors.
"""

import enum
import inspect
from collections.abc import Sequence
from itertools import islice
from threading import get_ident
from types import CodeType
from typing import Any

import torch

from otel_pt2.job.hooks import wrappers
from otel_pt2.job.hooks.patching import Ending, Patches, Slot
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.shared.model.code import frames_of
from otel_pt2.shared.model.events import SizePinned, TensorSizes, Traced

MAX_TENSORS = 2048  # whose sizes are read, since the job waits for that
MAX_KEYWORDS = 64


def hook_guards(patches: Patches, recorder: Recorder, build_guards: Slot) -> None:
    def note(
        ending: Ending, manager: Any, /, f_code: Any, output_graph: Any, *args: Any, **kwargs: Any
    ) -> None:
        if not ending.returned or (shapes := getattr(output_graph, "shape_env", None)) is None:
            return  # without those, the guards were loaded and not traced
        older = getattr(shapes, "user_specialization_stacks", {})
        for source, stack in getattr(shapes, "specialization_stacks", older).items():
            recorder.note(SizePinned(get_ident(), [_name(source)], frames_of(stack)))
        recorder.note(traced := _traced(manager, f_code, output_graph, shapes))
        wrappers.note_ran(traced.code)

    patches.observe_end(build_guards, note)


def _traced(manager: Any, f_code: Any, graph: Any, shapes: Any) -> Traced:
    # Its older name warns where the newer one exists.
    hints = shapes.backed_var_to_val if hasattr(shapes, "backed_var_to_val") else shapes.var_to_val
    variables = graph.local_scope
    owner = next((n for n, v in variables.items() if issubclass(type(v), torch.nn.Module)), "")
    module, (rest, keywords) = variables.get(owner), _variadic(f_code)
    given = variables[keywords] if type(variables.get(keywords)) is dict else {}
    stacks: dict[str, Sequence[Any]] = {}
    classes = {}
    for guard in graph.guards:
        if name := guard.name:
            stacks[name] = guard.user_stack or stacks.get(name, ())
            if guard.guarded_class_weakref:
                classes[name] = guard.guarded_class_weakref()
    on_sizes = manager.guard_manager.root.get_epilogue_lambda_guards()
    return Traced(
        get_ident(),
        code=list(getattr(graph, "traced_code", [f_code])),
        checks=manager.guard_manager.code_parts,
        stacks=stacks,
        conditions=[part for guard in on_sizes for part in guard.verbose_code_parts()],
        enums={name for name, kind in classes.items() if isinstance(kind, enum.EnumMeta)},
        tensors={
            _name(source): _sizes(found["size"] or (), found["stride"] or ())
            for source, found in islice(graph.input_source_to_sizes_strides.items(), MAX_TENSORS)
        },
        numbers={
            _name(sources[0]): (int if hints[symbol].is_integer else float)(hints[symbol])
            for symbol, sources in shapes.var_to_sources.items()
            if sources and symbol in hints and type(sources[0]).__name__ != "TensorPropertySource"
        },
        branches_on_size=bool(shapes.guards),
        training=None if module is None else vars(module).get("training") is True,
        instance=id(module),
        owner=owner,
        variadic=tuple(filter(None, (rest, keywords))),
        keywords=[
            f"L[{keywords!r}][{key!r}]" for key in islice(given, MAX_KEYWORDS) if type(key) is str
        ],
        is_static=not torch._dynamo.config.automatic_dynamic_shapes,
    )


def _variadic(code: CodeType) -> tuple[str, str]:
    names = iter(code.co_varnames[code.co_argcount + code.co_kwonlyargcount :])
    rest = next(names) if code.co_flags & inspect.CO_VARARGS else ""
    return rest, next(names) if code.co_flags & inspect.CO_VARKEYWORDS else ""


def _name(source: Any) -> str:
    name = source.name
    return name if type(name) is str else str(name())  # a method on older versions


def _sizes(sizes: Sequence[Any], strides: Sequence[Any]) -> TensorSizes:
    if {*map(type, sizes), *map(type, strides)} <= {int}:
        return tuple(sizes), tuple(strides), ()
    dynamic = tuple(index for index, size in enumerate(sizes) if type(size) is not int)
    return tuple(map(_hint, sizes)), tuple(map(_hint, strides)), dynamic


def _hint(size: Any) -> int:
    """A size that has no value is -1."""
    hint = getattr(getattr(size, "node", None), "_hint", size)
    return hint if type(hint) is int else -1
