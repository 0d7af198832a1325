"""The wrappers that the user made with `torch.compile`: where, of what, and whether they ran.

A call of one runs no code of ours. So a wrapper counts as run once any wrapper of the same
function or module class has compiled, or that code was traced as a part of something else.
"""

import os
import sys
import time
import weakref
from collections.abc import Iterable
from functools import partial
from threading import get_ident
from types import CodeType, FrameType, FunctionType, MethodType
from typing import Any, NamedTuple

import torch

from otel_pt2.job.hooks.patching import Patches, Slot
from otel_pt2.job.hooks.stacks import callers, describe
from otel_pt2.shared.facts.wrapper import never_ran
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.code import Frame, is_users
from otel_pt2.shared.model.events import Marked

MAX_WRAPPED = 256
MAX_DECORATORS = 32


class Made(NamedTuple):
    """One call of `torch.compile`."""

    site: Frame
    code: CodeType
    outermost: CodeType | None  # a decorator's wrapper, if `code` is inside one
    is_module: bool
    thread: int
    recompile_limit: int  # in that thread, at that time


_TORCH = os.path.dirname(torch.__file__) + os.sep
_made: weakref.WeakKeyDictionary[Any, Made] = weakref.WeakKeyDictionary()
_waiting: Bounded[CodeType, Marked | None] = Bounded(MAX_WRAPPED)  # None once it has run
_wrapped: Bounded[CodeType, CodeType] = Bounded(MAX_WRAPPED)  # by what a decorator's wrapper calls


def hook_wrappers(patches: Patches, _: object, make_wrapper: Slot) -> None:
    patches.observe(make_wrapper, _note_wrapper)
    patches.on_undo(forget)


def forget() -> None:
    """A forked child does not answer for its parent's calls of `torch.compile`."""
    _waiting.clear()


def _note_wrapper(context: Any, fn: Any, *args: Any, **kwargs: Any) -> None:
    if (site := _users_compile_call(sys._getframe())) is None or context in _made:
        return
    owner = fn.__self__ if type(fn) is MethodType else fn
    is_module = issubclass(type(owner), torch.nn.Module)
    function = fn.__func__ if type(fn) is MethodType else fn
    methods = []
    is_call = fn is owner or getattr(function, "__name__", "").endswith("call_impl")
    if is_module and is_call:
        function = getattr(type(owner), "forward", None)
        methods = _own_methods(type(owner))
    outermost = function.__code__ if type(function) is FunctionType else None
    for _ in range(MAX_DECORATORS):  # `__wrapped__` can lead in a circle
        if type(function) is FunctionType:
            function = vars(function).get("__wrapped__", function)
    if type(function) is FunctionType:
        limit = torch._dynamo.config.recompile_limit
        about = function.__code__, outermost, is_module and is_call
        _made[context] = Made(site, *about, get_ident(), limit)
        if outermost and outermost is not function.__code__:
            _wrapped.put(function.__code__, outermost)
        if _is_in_reimport(sys._getframe()):
            return
        name = type(owner).__name__ if is_module else function.__name__
        if is_module and not is_call:
            name = f"{name}.{function.__name__}"
        fact = partial(never_ran, name, site, is_module and is_call, methods)
        event = Marked(get_ident(), time.time_ns(), fact)
        _waiting.put(function.__code__, _waiting.get(function.__code__, event))


def _users_compile_call(frame: FrameType) -> Frame | None:
    """PyTorch and libraries also compile on their own account, as `torch.cond` does."""
    inside = False
    for found in callers(frame):
        path = found.f_code.co_filename
        if path.startswith(_TORCH) and found.f_code.co_name in ("compile", "fn"):
            inside = True
        elif inside and found.f_code is not getattr(torch.compile, "__code__", None):  # patched
            return describe(found) if is_users(path) else None
    return None


def _is_in_reimport(frame: FrameType) -> bool:
    """A spawned child imports its parent's script, and need not use what that defines."""
    modules = (found for found in callers(frame) if found.f_code.co_name == "<module>")
    return any(dict.get(found.f_globals, "__name__") == "__mp_main__" for found in modules)


def _own_methods(kind: type) -> list[str]:
    own = [base for base in kind.__mro__ if not base.__module__.startswith(("torch.", "builtins"))]
    names = [n for base in own for n, value in vars(base).items() if type(value) is FunctionType]
    names = [name for name in names if not name.startswith("_") and name != "forward"]
    return sorted(names, key=lambda name: name != "generate")[:4]


def compiled_at(frame: FrameType | None) -> tuple[Made | None, bool]:
    """The `torch.compile` under whose wrapper `frame` runs, and if other code lies in between."""
    is_nested = False
    for found in callers(frame):
        code = found.f_code
        if code.co_name == "compile_wrapper" and code.co_filename.startswith(_TORCH):
            context = found.f_locals.get("self")
            made = _made.get(context) if context else None
            note_ran([made.code] if made else [])
            return made, is_nested
        is_nested |= is_users(code.co_filename) or not code.co_filename.startswith(_TORCH)
    return None, False


def note_ran(functions: Iterable[CodeType]) -> None:
    for code in _waiting.keys() & functions:
        _waiting[code] = None


def note_limit_hit(code: CodeType) -> None:
    """Whatever else shares that wrapper now runs without a compile, and so is never seen."""
    note_ran([inner for inner, outermost in list(_wrapped.items()) if outermost is code])


def take_never_called() -> list[Marked]:
    found = [event for event in _waiting.values() if event]
    note_ran(list(_waiting))
    return found
