"""A dictionary's key is a name if the traced code spells it, and data if it is made at run time."""

from __future__ import annotations

from collections.abc import Iterable
from types import CodeType

from otel_pt2.model.bounded import Bounded
from otel_pt2.model.source_text import SourceFiles, lines_of

MAX_FUNCTIONS = MAX_KEYS = 4096


class SpelledKeys:
    def __init__(self, files: SourceFiles) -> None:
        self._files = files
        self._keys: Bounded[str, None] = Bounded(MAX_KEYS)
        self._functions: Bounded[CodeType, None] = Bounded(MAX_FUNCTIONS)  # not yet looked at
        # By each name that they hold as a constant. Their source is read only if it is asked for.
        self._holders: Bounded[str, list[CodeType]] = Bounded(MAX_KEYS)

    def add(self, keys: Iterable[str]) -> None:
        for key in keys:
            self._keys.put(key, None)

    def add_code(self, functions: Iterable[CodeType]) -> None:
        for code in functions:
            self._functions.put(code, None)

    def __contains__(self, key: str) -> bool:
        while self._functions:
            self._index(self._functions.popitem()[0])
        while key not in self._keys and (holders := self._holders.get(key)):
            code = holders.pop()
            lines = lines_of(code.co_filename)
            for number in {number for *_, number in code.co_lines() if number}:
                if key in (text := "".join(lines[number - 1 : number])):
                    self.add(self._files.masked(code.co_filename, number, text).keys)
        return key in self._keys

    def _index(self, code: CodeType) -> None:
        # A parameter's name counts too, since `f(**batch)` reads it as a key.
        self.add(code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        for constant in code.co_consts:
            if type(constant) is str and constant.isidentifier():
                others = [each for each in self._holders.get(constant, ()) if each is not code]
                self._holders.put(constant, [*others[-15:], code])
