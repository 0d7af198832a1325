"""The words that PyTorch writes its messages in. `scripts/vocabulary.py` collects them.

PyTorch prints some of the job's values without quotes, and then only the words tell them from its
own text.
"""

import functools
import re
from collections.abc import Iterable
from pathlib import Path
from types import CodeType

from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.source_text import SourceFiles, lines_of

FILE = Path(__file__).with_suffix(".txt")

_PART = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_]")

MAX_FUNCTIONS = MAX_KEYS = 4096
MAX_NAMES = 16_384


def parts_of(text: str) -> list[str]:
    """`FakeTensor_2` has the parts `fake`, `tensor` and `2`."""
    return [part.lower() for part in _PART.findall(text)]


@functools.lru_cache(maxsize=1024)
def has(word: str) -> bool:
    """A name may have a number, as `float32` does. A random token has many short parts."""
    parts = parts_of(word)
    is_known = all(len(part) <= 2 if part.isdecimal() else part in _words() for part in parts)
    return is_known and sum(len(part) <= 2 for part in parts) <= max(2, len(parts) / 2)


@functools.cache
def _words() -> frozenset[str]:
    return frozenset(FILE.read_text().split())


class Spelled:
    def __init__(self, files: SourceFiles) -> None:
        self._files = files
        self._knows_code = False  # a log holds only the lines that PyTorch quoted
        self._keys: Bounded[str, None] = Bounded(MAX_KEYS)
        self._names: Bounded[str, None] = Bounded(MAX_NAMES)
        self._functions: Bounded[CodeType, None] = Bounded(MAX_FUNCTIONS)  # not yet looked at
        # By each name that they hold as a constant. Their source is read only if it is asked for.
        self._holders: Bounded[str, list[CodeType]] = Bounded(MAX_KEYS)

    def add(self, *, keys: Iterable[str] = (), names: Iterable[str] = ()) -> None:
        for key in keys:
            self._keys.put(key, None)
        for name in names:
            self._names.put(name, None)

    def add_code(self, functions: Iterable[CodeType]) -> None:
        self._knows_code = True
        for code in functions:
            self._functions.put(code, None)

    def has_key(self, key: str) -> bool:
        while self._functions:
            self._index(self._functions.popitem()[0])
        while key not in self._keys and (holders := self._holders.get(key)):
            code = holders.pop()
            lines = lines_of(code.co_filename)
            for number in {number for *_, number in code.co_lines() if number}:
                if key in (text := "".join(lines[number - 1 : number])):
                    self.add(keys=self._files.masked(code.co_filename, number, text).keys)
        return key in self._keys

    def has_name(self, name: str) -> bool:
        return self.has_key(name) or name in self._names

    def has_word(self, word: str) -> bool:
        """PyTorch's own words count too."""
        return has(word) or self.has_name(word)

    def has_submodule(self, name: str) -> bool:
        return self.has_name(name) if self._knows_code else self.has_word(name)

    def _index(self, code: CodeType) -> None:
        # A parameter's name is a key too, since `f(**batch)` reads it as one.
        self.add(keys=code.co_varnames[: code.co_argcount + code.co_kwonlyargcount])
        self.add(names=(code.co_name, *code.co_names, *code.co_varnames, *code.co_freevars))
        for constant in code.co_consts:
            if type(constant) is str and constant.isidentifier():
                others = [each for each in self._holders.get(constant, ()) if each is not code]
                self._holders.put(constant, [*others[-15:], code])
