"""What is being compiled, read from PyTorch's frames when a root starts.

The job's objects are only asked for their types, so none of its code runs.
"""

import functools
import inspect
import re
import sys
import weakref
from collections.abc import Mapping
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any

import torch

from otel_pt2.job.hooks import wrappers
from otel_pt2.job.hooks.cudagraphs import recorded_sizes, recording_cause
from otel_pt2.job.hooks.stacks import call_site, callers, qualified_name
from otel_pt2.shared.faults import never_raises, warn_once
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.events import Origin, Subject
from otel_pt2.shared.model.features import ALL, PER_DIMENSION, SKIPS_OWN_MODULES, working
from otel_pt2.shared.model.stages import CUDAGRAPH_RECORD, FRAME_COMPILE

_WRAPPER_NAME = re.compile(r"wrap|inner|decorate")
_EXPORT_FILE = re.compile(r"torch[/\\](export[/\\]|_dynamo[/\\]functional_export)")

# PyTorch keeps a forward's context for as long as its backward may be compiled.
_origins: weakref.WeakKeyDictionary[Any, Origin] = weakref.WeakKeyDictionary()


def compile_frame(frame: FrameType | None) -> FrameType | None:
    """The frame of Dynamo's `_compile`, whose variables say what is compiled and how."""
    found = next((f for f in callers(frame) if f.f_code.co_name == "_compile"), None)
    if found is None:
        warn_once("hook _compile", "PyTorch's `_compile` was not found; not reported: names.")
    return found


def subject_of(phase: str, frame: FrameType | None) -> tuple[Subject, Mapping[str, Any] | None]:
    """Also the Inductor options that were passed to `torch.compile`, which no record holds."""
    subject, options = Subject(), None
    if phase == "dynamo" and (found := compile_frame(frame)):
        frame, arguments = found, found.f_locals
        _describe_code(subject, arguments["code"], arguments["locals"])
        subject.python_module = dict.get(arguments["globals"], "__name__")
        subject.exporting = arguments.get("export") is True
        made, subject.is_nested = wrappers.compiled_at(found)
        if made:
            subject.compiled_at, subject.compiles_module = made.site, made.is_module
            is_decorated = made.outermost is arguments["code"] is not made.code
            if is_decorated and not subject.module_class:
                subject.wraps = qualified_name(made.code)
        subject.features = features()
        options = _inductor_options(arguments.get("compiler_fn"))
    elif phase == "compile_fx_aot":
        subject.module_class = _exported_class(frame)
    elif phase == CUDAGRAPH_RECORD:
        subject.recording_cause = recording_cause(frame)
        subject.recorded_sizes = recorded_sizes(frame)
    elif phase == FRAME_COMPILE:
        _describe_precompiled(subject, frame)
    elif phase != "entire_backward_compile":
        _describe_export(subject, frame)
    if phase in ("dynamo", "entire_backward_compile"):
        subject.origin = _origin()
    subject.call_site = call_site(frame)
    return subject, options


@never_raises("hook")
def _origin() -> Origin | None:
    context = torch._guards.CompileContext.try_get()
    return _origins.setdefault(context, Origin()) if context else None


def _describe_precompiled(subject: Subject, frame: FrameType | None) -> None:
    for found in callers(frame):
        if found.f_code.co_name == "_compile_frame_context":
            code = found.f_locals["code"]
            subject.code = Frame(qualified_name(code), code.co_filename, code.co_firstlineno)
            wrappers.note_ran([code])
            return


def _module_class(value: Any) -> str | None:
    kind = type(value)
    return kind.__name__ if issubclass(kind, torch.nn.Module) else None


def _describe_code(subject: Subject, code: CodeType, variables: dict[str, Any]) -> None:
    name, owner = qualified_name(code), variables.get("self")
    if owner is not None:
        subject.module_class = _module_class(owner)
        # Python 3.10 has no qualified names, and a dataclass's methods have a useless one.
        if not _WRAPPER_NAME.search(name) and ("." not in name or "__create_fn__" in name):
            name = f"{type(owner).__qualname__}.{code.co_name}"
    subject.code = Frame(name, code.co_filename, code.co_firstlineno)
    if code.co_freevars and (code.co_flags & inspect.CO_VARARGS or _WRAPPER_NAME.search(name)):
        _describe_wrapped(subject, code, variables)


def _describe_wrapped(subject: Subject, code: CodeType, variables: dict[str, Any]) -> None:
    if type(arguments := variables.get("args")) is tuple and arguments:
        subject.module_class = subject.module_class or _module_class(arguments[0])
    if not _WRAPPER_NAME.search(code.co_name):
        return
    for variable in code.co_freevars:
        wrapped = variables.get(variable)
        if type(wrapped) is MethodType:
            subject.module_class = _module_class(wrapped.__self__) or subject.module_class
            wrapped = wrapped.__func__
        if module_class := _module_class(wrapped):
            subject.module_class, subject.wraps = module_class, f"{module_class}.forward"
            return
        if type(wrapped) is FunctionType:
            subject.wraps = wrapped.__qualname__
            if subject.module_class and wrapped.__name__ in ("_wrapped_call_impl", "_call_impl"):
                subject.wraps = f"{subject.module_class}.forward"
            return


def _inductor_options(backend: Any) -> Mapping[str, Any] | None:
    for _ in range(6):  # through Dynamo's wrappers, and DDP's optimizer
        backend = backend.__self__ if type(backend) is MethodType else backend
        if not type(backend).__module__.startswith("torch"):
            return None
        fields = getattr(backend, "__dict__", {})
        if type(options := fields.get("config")) is dict:
            return options
        backend = (
            fields.get("_torchdynamo_orig_backend")
            or fields.get("_torchdynamo_orig_callable")
            or fields.get("backend_compile_fn")
        )
    return None


def _describe_export(subject: Subject, frame: FrameType | None) -> None:
    for found in callers(frame):
        if found.f_code.co_name == "aot_compile_fullgraph":
            _describe_function(subject, found.f_locals.get("model"))
        elif "export" in (path := found.f_code.co_filename) and _EXPORT_FILE.search(path):
            subject.exporting = True
            model = found.f_locals.get("mod")
            if issubclass(type(model), torch.fx.GraphModule):  # as when one is decomposed
                subject.module_class, subject.code = _class_behind(model), None
            elif module_class := _module_class(model):  # the outermost is the user's own
                subject.module_class = module_class
                _describe_function(subject, inspect.getattr_static(type(model), "forward", None))


def subject_of_module(module: Any) -> Subject:
    subject = Subject(module_class=_module_class(module))
    _describe_function(subject, inspect.getattr_static(type(module), "forward", None))
    return subject


def _describe_function(subject: Subject, function: Any) -> None:
    if type(function) is MethodType:
        subject.module_class, function = _module_class(function.__self__), function.__func__
    if type(function) is FunctionType:
        code = function.__code__
        subject.code = Frame(function.__qualname__, code.co_filename, code.co_firstlineno)
        subject.python_module = function.__module__


def _exported_class(frame: FrameType | None) -> str | None:
    for found in callers(frame):
        if found.f_code.co_name == "compile_fx_aot":
            return _class_behind(found.f_locals.get("model_"))
    return None


def _class_behind(graph_module: Any) -> str | None:
    """A graph's nodes remember the model that they came from."""
    for node in getattr(getattr(graph_module, "graph", None), "nodes", ()):
        for _, kind in node.meta.get("nn_module_stack", {}).values():
            return str(getattr(kind, "__name__", kind)).rpartition(".")[2]
    return None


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
