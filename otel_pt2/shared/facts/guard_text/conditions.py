"""A guard on dynamic sizes: whether it holds for other sizes, and whose condition it is."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from otel_pt2.shared.facts.guard_text.sources import MAX_SEARCHED, sources_in
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.messages import MAX_LINE_CHARS, text_of, tokens_of

_FUNCTIONS = {"min": min, "max": max, "abs": abs, "round": round, "torch.sym_float": float}
_FUNCTIONS |= {f"math.{name}": getattr(math, name) for name in ("floor", "ceil", "trunc", "sqrt")}
_KEYWORDS = {"and", "or", "not", "if", "else"}
_SIGNS = {*"+-*/%(),<>", "==", "!=", "<=", ">="}
# The innermost traced line, and the line of PyTorch's that asked for the size's value.
_PLACES = re.compile(r"(\S+):(\d{1,9}) in (\S+) \((\S+):(\d{1,9}) in ([\w<>]+)\)")


class Condition(NamedTuple):
    """Arithmetic alone: each name in it was replaced by an item of `values`."""

    expression: str
    names: list[str]

    def fails_for(self, values: Mapping[str, float]) -> bool:
        """False too if that cannot be told."""
        known = [_FUNCTIONS.get(name, values.get(name)) for name in self.names]
        try:
            return None not in known and not eval(self.expression, {"__builtins__": {}, "v": known})
        except (ArithmeticError, SyntaxError, TypeError, ValueError):
            # Expected: not every guard is plain arithmetic.
            return False


def condition_of(guard: str) -> Condition:
    """Only for the guards of this process, which PyTorch itself evaluates on every call."""
    tokens = tokens_of(guard.partition("  #")[0])
    parts = [t.space + t.text if t.kind == "number" or t.text in _SIGNS else " ?" for t in tokens]
    names: list[str] = []
    for _, start, end in sources_in(tokens) if len(tokens) <= MAX_SEARCHED else ():
        name = text_of(tokens[start:end])
        word = f" {name} " if name in _KEYWORDS else f" v[{len(names)}]"
        parts[start:end] = [word, *[""] * (end - start - 1)]
        names += [name] * (name not in _KEYWORDS)
    return Condition("".join(parts).strip(), names)


def maker_of(guard: str, files: Iterable[str]) -> Frame | None:
    """The traced line that tested the size, or the operator of PyTorch's that did.

    PyTorch cuts the start off each path. `files` are those that were traced.
    """
    comment = guard[:MAX_LINE_CHARS].partition("\n")[0].rpartition("  # ")[2]
    if not (found := _PLACES.match(comment)):
        return None
    if not found[4].startswith("_dynamo"):
        return Frame(found[6], f"/site-packages/torch/{found[4]}", int(found[5]))
    file = next((path for path in files if path.endswith(found[1])), None)
    return Frame(found[3], file, int(found[2])) if file else None
