"""Puts a watcher around each compiled function, and around the model that holds it.

A fix can move `torch.compile` from a model to its blocks. Watching the model keeps the steps and
the outputs of both forms the same.
"""

import functools
import gc
import inspect
import os
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch._dynamo.eval_frame import OptimizeContext, OptimizedModule
from torch.optim.optimizer import register_optimizer_step_post_hook

from otel_pt2.desk.trial.inside.steps import StepRecorder
from otel_pt2.desk.trial.plan import Plan
from otel_pt2.job.hooks.patching import shielded, skip_frame
from otel_pt2.job.hooks.stacks import callers

_TORCH = os.path.dirname(torch.__file__) + os.sep
_WAY_IN = tuple(
    os.path.join(_TORCH, *path.split("/"))
    for path in ("__init__.py", "compiler/__init__.py", "_dynamo/eval_frame.py", "nn/modules")
)
_MODULE_CALLS = ("forward", "_call_impl", "_wrapped_call_impl")


def watch_calls(plan: Plan) -> None:
    watchers = _Watchers(plan)

    @skip_frame
    def make_wrapper(context: Any, function: Any) -> Any:
        wrapper = super(OptimizeContext, context).__call__(function)
        # For a module, Dynamo has come here again with its `__call__`.
        if not inspect.isfunction(wrapper) or _is_pytorchs_own_compile():
            return wrapper
        return watchers.around_compiled(wrapper)

    OptimizeContext.__call__ = make_wrapper
    _watch_optimizers(watchers.recorder)


def _watch_optimizers(recorder: StepRecorder) -> None:
    stepped = shielded(recorder.optimizer_stepped)

    # Dynamo calls such a function once, and does not trace it.
    stepped_in_a_graph = torch.compiler.assume_constant_result(lambda: stepped(0))

    @skip_frame
    def after_step(optimizer: Any, args: Any, kwargs: Any) -> None:
        if torch.compiler.is_dynamo_compiling():
            stepped_in_a_graph()
        else:
            stepped(id(optimizer))

    register_optimizer_step_post_hook(after_step)


def _is_pytorchs_own_compile() -> bool:
    """Such as that of `torch.cond` or of export, which cannot run eagerly."""
    paths = (frame.f_code.co_filename for frame in callers(sys._getframe()))
    caller = next((path for path in paths if not path.startswith((*_WAY_IN, __file__))), "")
    return caller.startswith(_TORCH)


class _Watchers:
    def __init__(self, plan: Plan) -> None:
        self._plan, self.recorder = plan, StepRecorder(plan)
        self._in_watched_model: weakref.WeakValueDictionary[int, Any]
        self._in_watched_model = weakref.WeakValueDictionary()

    def around_compiled(self, wrapper: Any) -> Callable[..., Any]:
        function = wrapper._torchdynamo_orig_callable
        owner, method = _module_and_method(function)
        if owner is not None:
            self._watch_models_around(owner)
            return self._watcher(wrapper, function, _name(owner, method), id(owner))
        name = getattr(function, "__qualname__", type(function).__qualname__)
        if name.endswith(".forward"):  # compiled once, and then bound to each block
            for module in _live_modules():
                if type(module).forward is function:
                    self._watch_models_around(module)
        return self._watcher(wrapper, function, name, 0)

    def _watch_models_around(self, part: Any) -> None:
        if id(part) in self._in_watched_model:
            return
        holders = [m for m in _live_modules() if m is not part and part in m.modules()]
        for model in holders:
            self._in_watched_model.update({id(module): module for module in model.children()})
            if model._compiled_call_impl is None and not isinstance(model, OptimizedModule):
                call = model._call_impl
                model._compiled_call_impl = self._watcher(call, call, _name(model), id(model))
            # A framework may call other methods, as Lightning calls `training_step`.
            for name in self._plan.first_names:
                method = name.rpartition(".")[2]
                if name == _name(model, method) and method not in vars(model):
                    call = getattr(model, method)
                    vars(model)[method] = self._watcher(call, call, name, id(model))

    def _watcher(self, wrapper: Any, eager: Any, name: str, owner: int) -> Callable[..., Any]:
        recorder = self.recorder
        begin, end = shielded(recorder.begin_call), shielded(recorder.end_call)

        @functools.wraps(wrapper)
        @skip_frame
        def watcher(*args: Any, **kwargs: Any) -> Any:
            # Dynamo may be on here, and would trace any other Python function that this called.
            if recorder.is_compiling or not recorder.in_call.acquire(blocking=False):
                return (eager if recorder.is_eager else wrapper)(*args, **kwargs)
            try:
                begin(name, owner)
                result = (eager if recorder.is_eager else wrapper)(*args, **kwargs)
                end(result)
                return result
            finally:
                recorder.in_call.release()

        # Lightning reads a hook's signature one `__wrapped__` down.
        vars(watcher)["__wrapped__"] = getattr(wrapper, "__wrapped__", wrapper)
        # With these, Dynamo looks through a watcher as it does through its own wrapper.
        vars(watcher).setdefault("_torchdynamo_inline", eager)
        vars(watcher).update(_torchdynamo_orig_callable=eager, _torchdynamo_wrapper_id=id(watcher))
        return watcher


def _module_and_method(function: Any) -> tuple[Any, str]:
    for each in (function, getattr(function, "__wrapped__", None)):
        owner = getattr(each, "__self__", each)
        if isinstance(owner, torch.nn.Module):
            return owner, "forward" if owner is each else getattr(each, "__name__", "")
    return None, ""


def _name(module: Any, method: str = "forward") -> str:
    return type(module).__qualname__ + f".{method}" * (method not in _MODULE_CALLS)


def _live_modules() -> list[Any]:
    modules = (each for each in gc.get_objects() if issubclass(type(each), torch.nn.Module))
    return [module for module in modules if "_modules" in vars(module)]
