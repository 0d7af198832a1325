"""What a line of the user's does, read from its syntax tree."""

import ast
import functools
from collections.abc import Iterator
from typing import TypeVar

from otel_pt2.shared.model.source_text import words_in

_N = TypeVar("_N", bound=ast.AST)
_READ_NO_DATA = ("len", "tuple", "list", "type", "size", "dim")
_CLOSERS = {"(": ")", "[": "]", "{": "}"}


@functools.lru_cache(maxsize=256)
def statements_in(line: str) -> list[ast.stmt]:
    """A line that only begins a statement is given an end. One that is no Python has none."""
    words, closers = words_in(line), list[str]()
    for word in words:
        if word in _CLOSERS:
            closers.append(_CLOSERS[word])
        elif closers[-1:] == [word]:
            closers.pop()
    start = ["if" if word == "elif" else word for word in words]
    text = " ".join([*start, *reversed(closers)])
    # The parser would print a warning about a bad escape, into the job's output.
    for ending in ("", " pass", ": pass") if "\\" not in text else ():
        try:
            return ast.parse(text + ending).body
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            # Expected: a line is often only a part of a statement.
            continue
    return []


def nodes_in(line: str, *kinds: type[_N]) -> Iterator[_N]:
    for statement in statements_in(line):
        yield from (node for node in ast.walk(statement) if isinstance(node, kinds))


def called(call: ast.Call) -> str:
    """The last name of what it calls."""
    return getattr(call.func, "attr", None) or getattr(call.func, "id", "")


def calls_any(line: str, *names: str) -> bool:
    return any(called(call) in names for call in nodes_in(line, ast.Call))


def is_test(line: str) -> bool:
    return any(isinstance(each, ast.If | ast.While | ast.Assert) for each in statements_in(line))


def is_while(line: str) -> bool:
    return any(isinstance(each, ast.While) for each in statements_in(line))


def is_loop(line: str) -> bool:
    return any(nodes_in(line, ast.For, ast.comprehension)) or calls_any(line, "range")


def is_decorator(line: str) -> bool:
    """Python 3.10 places a decorator's call on the line of its `def`."""
    return words_in(line)[:1] in (["@"], ["def"])


def assigned_names(line: str) -> set[str]:
    return {name.id for name in nodes_in(line, ast.Name) if isinstance(name.ctx, ast.Store)}


def counts_with(name: str, line: str) -> bool:
    """Whether the line needs the very value of an integer, as the count of a loop."""
    ranges = (call for call in nodes_in(line, ast.Call) if called(call) == "range")
    return any(_is(node, name) for call in ranges for node in ast.walk(call))


def picks_with(name: str, line: str) -> bool:
    """Whether it is an index, or is handed to a call as it is."""
    indices = (node for each in nodes_in(line, ast.Subscript) for node in ast.walk(each.slice))
    arguments = (node for call in nodes_in(line, ast.Call) for node in call.args)
    return any(_is(node, name) for node in (*indices, *arguments))


def computes_an_argument(line: str) -> bool:
    calls = [call for call in nodes_in(line, ast.Call) if called(call) not in _READ_NO_DATA]
    return len(calls) > 1 or any(nodes_in(line, ast.BinOp, ast.JoinedStr))


def prints_to(line: str) -> str:
    """The `file` that it gives to `print`, if any."""
    prints = (call for call in nodes_in(line, ast.Call) if called(call) == "print")
    files = (each.value for call in prints for each in call.keywords if each.arg in ("file", None))
    return next(map(ast.unparse, files), "")


def prints_plainly(line: str) -> bool:
    """With no keyword, and no sequence such as a shape. Dynamo can put off only such a print."""
    prints = (call for call in nodes_in(line, ast.Call) if called(call) == "print")
    return not any(
        isinstance(node, ast.keyword | ast.Tuple | ast.List | ast.Dict | ast.Starred)
        or getattr(node, "attr", getattr(node, "id", "")) in ("shape", "size", "tuple", "list")
        for call in prints
        for node in ast.walk(call)
    )


def custom_operator(line: str) -> str:
    """`library::name`, for a call of `torch.ops.library.name`."""
    for call in nodes_in(line, ast.Call):
        path = ast.unparse(call.func).split(".")
        if "ops" in path[1:-2] and (at := path.index("ops", 1)) and path[at + 1] != "aten":
            return "::".join(path[at + 1 : at + 3])
    return ""


def owners_of(method: str, line: str) -> list[str]:
    functions = (call.func for call in nodes_in(line, ast.Call) if called(call) == method)
    return [ast.unparse(each.value) for each in functions if isinstance(each, ast.Attribute)]


def _is(node: ast.AST, name: str) -> bool:
    return isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and ast.unparse(node) == name
