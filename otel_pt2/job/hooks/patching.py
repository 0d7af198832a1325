"""Putting observers around functions, out of Dynamo's sight, and taking them off again."""

import contextlib
import functools
import importlib
import inspect
import sys
import time
from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

from torch._C._dynamo import eval_frame

from otel_pt2.shared.faults import count_error

_F = TypeVar("_F", bound=Callable[..., Any])
_ABSENT = object()


class Ending(NamedTuple):
    start_ns: int
    returned: bool  # or else it raised
    result: Any


class Slot(NamedTuple):
    """An attribute that is to be replaced."""

    owner: Any
    name: str


def slot_of(name: str) -> Slot | None:
    """For a name of the table. None if it is absent and may be, or else an error."""
    module, _, path = name.removesuffix("?").partition(":")
    *owners, last = path.split(".")
    # Expected: it is absent, which is handled below.
    with contextlib.suppress(ModuleNotFoundError, AttributeError):
        found = sys.modules.get(module) or importlib.import_module(module)
        if hasattr(owner := functools.reduce(getattr, owners, found), last):
            return Slot(owner, last)
    if name.endswith("?"):
        return None
    raise AttributeError(f"no {module}.{path}")


def skip_frame(function: _F) -> _F:
    """Dynamo will not compile this function, though it still sees the ones that it calls."""
    action = eval_frame._FrameAction
    strategy = eval_frame._FrameExecStrategy(action.SKIP, action.DEFAULT)
    eval_frame.set_code_exec_strategy(function.__code__, strategy)
    return function


def shielded(note: Callable[..., object], component: str = "hook") -> Callable[..., None]:
    """`note`, made safe to call from anywhere in the job: never traced, and never raising.

    Under compiled autograd Dynamo watches every frame, and would compile the bridge's too.
    """
    set_eval_frame = eval_frame.set_eval_frame

    @skip_frame
    def call(*args: Any, **kwargs: Any) -> None:
        prior = set_eval_frame(None)
        try:
            note(*args, **kwargs)
        except Exception as error:
            count_error(component, error)
        finally:
            set_eval_frame(prior)

    return call


# An observer of one call. It runs up to its `yield` before the call, and is then sent the result.
Steps = Generator[None, Any, None]


@shielded
def begin_steps(begun: list[Steps], observer: Callable[..., Steps], args: Any, kwargs: Any) -> None:
    steps = observer(*args, **kwargs)
    for _ in steps:  # unless it returns at once
        begun.append(steps)
        break


@shielded
def end_steps(begun: list[Steps], result: object) -> None:
    with contextlib.suppress(StopIteration):  # expected: the observer has ended
        begun.pop().send(result)


class Patches:
    def __init__(self) -> None:
        self.active = True
        self._undo: list[Callable[[], object]] = []

    def on_undo(self, action: Callable[[], object]) -> None:
        self._undo.append(action)

    def set(self, owner: Any, name: str, value: object) -> None:
        before = vars(owner).get(name, _ABSENT)
        setattr(owner, name, value)

        def undo() -> None:
            # If someone has wrapped the wrapper since, it stays, and passes calls through.
            if vars(owner).get(name) is not value:
                return
            if before is _ABSENT:
                delattr(owner, name)
            else:
                setattr(owner, name, before)

        self._undo.append(undo)

    def wrap(self, slot: Slot | None, wrapper_of: Callable[[Any], Callable[..., Any]]) -> None:
        if slot is None:
            return
        owner, name = slot
        bound = isinstance(inspect.getattr_static(owner, name), (classmethod, staticmethod))
        original = getattr(owner, name)
        wrapper = functools.wraps(original)(skip_frame(wrapper_of(original)))
        if inspect.ismodule(owner):  # where pickle will look for it
            wrapper.__module__ = owner.__name__
        self.set(owner, name, staticmethod(wrapper) if bound else wrapper)

    def observe(self, slot: Slot | None, note: Callable[..., object]) -> None:
        """Call `note` with the function's arguments before each call of the function."""
        safe_note = shielded(note)

        def wrapper_of(original: Any) -> Callable[..., Any]:
            def observed(*args: Any, **kwargs: Any) -> Any:
                if self.active:
                    safe_note(*args, **kwargs)
                return original(*args, **kwargs)

            return observed

        self.wrap(slot, wrapper_of)

    def observe_end(self, slot: Slot | None, note: Callable[..., object]) -> None:
        """Call `note` after each call, with an `Ending` and then the function's arguments."""

        @shielded  # Dynamo would trace even the making of an `Ending`
        def safe_note(start_ns: int, returned: bool, result: Any, args: Any, kwargs: Any) -> None:
            note(Ending(start_ns, returned, result), *args, **kwargs)

        def wrapper_of(original: Any) -> Callable[..., Any]:
            def observed(*args: Any, **kwargs: Any) -> Any:
                start_ns, result, returned = time.time_ns(), None, False
                try:
                    result, returned = original(*args, **kwargs), True
                    return result
                finally:
                    if self.active:
                        safe_note(start_ns, returned, result, args, kwargs)

            return observed

        self.wrap(slot, wrapper_of)

    def surround(self, slot: Slot | None, observer: Callable[..., Steps]) -> None:
        """If the call raises, the observer is sent None, and `sys.exc_info()` has the exception."""

        def wrapper_of(original: Any) -> Callable[..., Any]:
            def surrounded(*args: Any, **kwargs: Any) -> Any:
                begun: list[Steps] = []
                result = None
                try:
                    if self.active:
                        begin_steps(begun, observer, args, kwargs)
                    result = original(*args, **kwargs)
                    return result
                finally:
                    if begun:
                        end_steps(begun, result)

            return surrounded

        self.wrap(slot, wrapper_of)

    def undo(self) -> None:
        self.active = False
        while self._undo:
            self._undo.pop()()
