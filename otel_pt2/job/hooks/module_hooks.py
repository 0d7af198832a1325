"""Forward hooks that were added to a module after it was compiled, and so are in no graph.

Registering one runs no code of ours. The bridge's thread looks at the modules now and then.
"""

import time
import weakref
from collections.abc import Collection, Mapping
from functools import partial
from itertools import islice
from threading import get_ident
from types import FunctionType, MethodType
from typing import Any

import torch

from otel_pt2.shared.facts.wrapper import late_hook
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.code import Frame, is_users
from otel_pt2.shared.model.events import Marked

MAX_MODULES = 4096
MAX_REPORTED = 8
_TABLES = ("_forward_hooks", "_forward_pre_hooks")

Unhooked = tuple[weakref.ref[Any], list[str]]  # a module, and its tables that were empty
_compiled: Bounded[str, Unhooked] = Bounded(MAX_MODULES)  # by id, as a graph's nodes have it
_reported: set[Frame] = set()


def modules_in(graph: Any) -> dict[str, Unhooked]:
    """All that Dynamo met in one compile."""
    if not torch._dynamo.config.skip_nnmodule_hook_guards:
        return {}
    met = (each for each in graph.side_effects.keepalive if issubclass(type(each), torch.nn.Module))
    return {
        str(id(each)): (weakref.ref(each), [name for name in _TABLES if not vars(each).get(name)])
        for each in islice(met, MAX_MODULES)
    }


def note_compiled(modules: Mapping[str, Unhooked], called: Collection[str]) -> None:
    for key in modules.keys() & called:
        _compiled.put(key, modules[key])


def forget() -> None:
    _compiled.clear()
    _reported.clear()


def take_late_hooks() -> list[Marked]:
    """Each hook's function is reported once."""
    found = []
    for reference, tables in list(_compiled.values()):
        module = reference()
        for table in tables if module is not None else ():
            for hook in map(_users_function, list(vars(module).get(table, {}).values())):
                if hook and hook not in _reported and len(_reported) < MAX_REPORTED:
                    _reported.add(hook)
                    found.append(partial(late_hook, hook, type(module).__name__))
    return [Marked(get_ident(), time.time_ns(), fact) for fact in found]


def _users_function(hook: Any) -> Frame | None:
    hook = hook.func if type(hook) is partial else hook
    hook = hook.__func__ if type(hook) is MethodType else hook
    if type(hook) is not FunctionType or not is_users(hook.__code__.co_filename):
        return None
    return Frame(hook.__code__.co_name, hook.__code__.co_filename, hook.__code__.co_firstlineno)
