"""What only a graph break or a failure needs to know of the compiled frame's arguments.

None of the job's code runs, and only a bounded part of any argument is looked at.
"""

from collections.abc import Mapping
from itertools import islice
from types import FunctionType
from typing import Any

import torch

from otel_pt2.shared.model.events import Submodule

MAX_MODULES = 5000
MAX_CLASSES = 32
MAX_VALUES = 1000  # that are searched for strings


def strings_in(variables: Mapping[str, Any]) -> list[str]:
    """The job's strings, at any depth of plain containers. A key that is a name is none."""
    found = []
    for value in (pending := list(islice(variables.values(), MAX_VALUES))):  # it grows meanwhile
        kind, room = type(value), MAX_VALUES - len(pending)
        if kind is str:
            found.append(value)
        elif kind in (list, tuple, set, frozenset):
            pending += islice(value, room)
        elif issubclass(kind, dict):
            items = list(islice(dict.items(value), room))
            pending += [item for _, item in items]
            found += [key for key, _ in items if type(key) is str and not key.isidentifier()]
    return found


def main_submodule(variables: Mapping[str, Any]) -> Submodule | None:
    """The child that holds most of the module's parameters."""
    first = (*arguments[:1], None)[0] if type(arguments := variables.get("args")) is tuple else None
    candidates = (variables.get("self"), first, variables.get("fn"))
    owner = next((each for each in candidates if issubclass(type(each), torch.nn.Module)), None)
    trees, room = {}, MAX_MODULES
    for name, child in _children(owner).items() if owner is not None else ():
        trees[name] = _tree_of(child, room)
        if (room := room - len(trees[name])) <= 0:
            break
    weights = {n: sum(len(vars(m).get("_parameters", ())) for m in t) for n, t in trees.items()}
    name = max(weights, key=weights.__getitem__, default="")
    if not name or 2 * weights[name] <= sum(weights.values()):
        return None
    classes = tuple({type(module).__name__: None for module in trees[name]})[:MAX_CLASSES]
    return Submodule(name, classes, _spells(type(owner), name))


def _spells(kind: type, name: str) -> bool:
    methods = (each for base in kind.__mro__ for each in vars(base).values())
    codes = (each.__code__ for each in methods if type(each) is FunctionType)
    is_position = len(name) == 1 and name.isdecimal()
    return is_position or any(name in code.co_names or name in code.co_consts for code in codes)


def _children(module: Any) -> Mapping[str, Any]:
    return vars(module).get("_modules", {})  # type: ignore[no-any-return]


def _tree_of(module: Any, limit: int) -> list[Any]:
    found = {id(module): module} if module is not None else {}
    for parent in (pending := list(found.values())):  # it grows meanwhile
        for child in islice(_children(parent).values(), limit - len(found)):
            if child is not None and id(child) not in found:
                pending.append(found.setdefault(id(child), child))
    return pending
