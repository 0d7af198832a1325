"""The guard that failed in one cached version, as PyTorch reports it at a recompile."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from otel_pt2.shared.facts.aspects import AUTOCAST, BACKEND, INFERENCE_MODE, Aspect, dimensions
from otel_pt2.shared.facts.guard_text.checks import (
    Checked,
    checks_in,
    device_in,
    dtype_in,
    tokens_of_guard,
    value_in,
)
from otel_pt2.shared.facts.guard_text.sources import (
    Source,
    key_of,
    read_source,
    size_in,
    sources_in,
)
from otel_pt2.shared.model.messages import MAX_LINE_CHARS, Token, shown, text_of, texts_at
from otel_pt2.shared.model.redaction import Redactor

_VERSION = re.compile(r"([!\d/-]{1,30}/\d{1,9}):(?: |$)")
_MODES = re.compile(
    r"CURRENT_DEVICE|torch_function_mode|functorch_state|saved_tensors_hooks|_current_level"
)
_MISMATCHES = {"stride ": Aspect.STRIDE, "device index ": Aspect.DEVICE}
_TESTS = {"==", "!=", "<", ">", "<=", ">=", "not", "in", "hasattr", "len"}


class FailedGuard(NamedTuple):
    version: str  # the compile id of the cached version
    check: Checked
    reason: str  # as PyTorch words it, without the user's stack
    text: str  # all of it, not masked


def failed_guard(text: str, redactor: Redactor) -> FailedGuard:
    line = text[:MAX_LINE_CHARS].lstrip().partition("\n")[0]
    version = _VERSION.match(line)
    prefix = version[0] if version else ""
    tokens = tokens_of_guard(line.removeprefix(prefix), redactor)
    reason = redactor.text(prefix + shown(_without_scopes(tokens)))
    tokens = [token for token in tokens if token.kind != "comment"]
    check = _in_words(tokens) or next(iter(checks_in(tokens)), None) or _condition(tokens)
    return FailedGuard(version[1] if version else "", check, reason, text)


def _without_scopes(tokens: list[Token]) -> Iterator[Token]:
    """`L['x']` becomes `x`, as in PyTorch's log."""
    at = 0
    while at < len(tokens):
        token = tokens[at]
        is_local = token.text == "L" and texts_at(tokens, at + 1, 3)[::2] == ["[", "]"]
        if is_local and tokens[at + 2].kind == "string" and texts_at(tokens, at - 1, 1) != ["."]:
            token, at = token._replace(shown=tokens[at + 2].shown[1:-1]), at + 3
        yield token
        at += 1


def _in_words(tokens: list[Token]) -> Checked | None:
    """The guards that put their failure in words of their own, and those on a mode."""
    start = text_of(tokens[:4])
    if start.startswith("GLOBAL_STATE"):
        name = text_of(tokens[3:4]).replace("_", " ") or "global state"
        return Checked(Aspect.MODE, AUTOCAST if "autocast" in text_of(tokens) else Source(name))
    if any(_MODES.search(token.text) for token in tokens if token.kind == "name"):
        return Checked(Aspect.MODE, Source("global state"))
    if start.startswith(("BACKEND_MATCH", "___check_current_backend")):
        return Checked(Aspect.IDENTITY, BACKEND)
    if start.startswith(("KeyError on ", "IndexError on ")) and (found := read_source(tokens, 2)):
        key = key_of(tokens[2 : found[1]]).rpartition("[")[0]
        return Checked(
            Aspect.KEYS if start[0] == "K" else Aspect.LENGTH, found[0].up_to(-1), key=key
        )
    quote = next((at for at, token in enumerate(tokens[:4]) if token.kind == "quote"), None)
    if quote is not None and (found := read_source(tokens, quote + 1)):
        check = _mismatch(found[0], shown(tokens[found[1] + 1 :]))
        return check._replace(key=key_of(tokens[quote + 1 : found[1]]))
    return None


def _mismatch(source: Source, words: str) -> Checked:
    """What follows a tensor's name, as in `size mismatch at index 0. expected 2, actual 3`."""
    what, _, values = words.partition(". expected " if "mismatch" in words else "to be ")
    was, _, now = values.replace(", ' but found", ", actual").partition(", actual ")
    expected, found = value_in(was), value_in(now.partition(". ")[0])
    if what.startswith("size ") and type(index := value_in(what.rpartition(" ")[2])) is int:
        return Checked(Aspect.SIZE, source, expected, found, index)
    if what.startswith("rank "):
        return Checked(Aspect.RANK, source, dimensions(expected), dimensions(found))
    if what.startswith("dtype "):
        return Checked(Aspect.DTYPE, source, dtype_in(str(expected)), dtype_in(str(found)))
    if what.startswith("requires_grad "):
        return Checked(Aspect.REQUIRES_GRAD, source, was.endswith("1"), not was.endswith("1"))
    if what.startswith("dispatch key set "):
        expected, found = device_in(was), device_in(now)
        if expected == found:
            is_autocast = ("Autocast" in was) != ("Autocast" in now)
            return Checked(Aspect.MODE, AUTOCAST if is_autocast else INFERENCE_MODE)
        is_layout = any(each.startswith(("sparse", "nested")) for each in (expected, found))
        return Checked(Aspect.TYPE if is_layout else Aspect.DEVICE, source, expected, found)
    aspects = (aspect for word, aspect in _MISMATCHES.items() if word in what)
    return Checked(next(aspects, Aspect.OTHER if what else Aspect.TYPE), source, expected, found)


def _condition(tokens: list[Token]) -> Checked:
    if size := size_in(tokens):
        key = key_of(tokens[size[1] : size[2]]).rpartition(".s")[0]
        return _size_condition(tokens, *size)._replace(key=key)
    texts = [token.text for token in tokens if token.kind in ("name", "sign")]
    if texts[-3:] == ["is", "not", "None"] and (found := read_source(tokens, 0)):
        return Checked(Aspect.TYPE, found[0], "an object", "None", key=key_of(tokens[: found[1]]))
    if {"is", "Duplicate", "deallocated", "__code__"} & {*texts}:
        aspect = Aspect.ALIAS
    else:
        aspect = Aspect.CONDITION if _TESTS & {*texts} else Aspect.OTHER
    return Checked(aspect, expected=value_in(shown(_without_scopes(tokens))))


def _size_condition(tokens: list[Token], size: Source, start: int, end: int) -> Checked:
    """`size` is such as `x.size()[0]`, and lies between those tokens."""
    if size.words[-1] == "()":
        return Checked(Aspect.STRIDE, size.up_to(-2))
    source, dimension = size.up_to(-3), int(size.words[-1][:9])
    if size.words[-3] == "stride":
        return Checked(Aspect.STRIDE, source)
    if texts_at(tokens, 0, 2) == ["2", "<="] and end == len(tokens):  # with no upper bound
        return Checked(Aspect.SIZE_ONE, source, dimension=dimension)
    other = tokens[end + 1 :] if start == 0 and texts_at(tokens, end, 1) == ["=="] else []
    if type(exact := value_in(text_of(other))) is int:
        return Checked(Aspect.SIZE, source, exact, dimension=dimension, is_pinned=True)
    are_two = (second := size_in(other)) is not None and second[1:] == (0, len(other))
    renamed = list(tokens)
    for each, first, last in reversed(list(sources_in(tokens))):
        renamed[first:last] = [tokens[first]._replace(shown=each.name)]
    aspect = Aspect.EQUAL_SIZES if are_two else Aspect.BOUND
    return Checked(aspect, source, value_in(shown(renamed)), dimension=dimension)
