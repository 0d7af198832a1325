"""Lines of Python source without their strings and comments, which `tokenize` finds."""

import contextlib
import functools
import keyword
import linecache
import os
import tokenize
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import count, pairwise, takewhile
from typing import NamedTuple

from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.code import Statement, is_users
from otel_pt2.shared.model.names import MASK

MAX_FILES = 64  # that are kept as far as they were read
MAX_LINE_CHARS = 100_000  # a file is read up to its first longer line
MAX_LONE_CHARS = 1000  # of a line that is read without its file
MAX_STATEMENT_CHARS = 600
MAX_FUNCTION_LINES = 60

# The values of `backend=` and `mode=` that are PyTorch's own words.
OPTIONS = frozenset({"inductor", "aot_eager", "eager", "cudagraphs", "default", "reduce-overhead"})
OPTIONS |= {"max-autotune", "max-autotune-no-cudagraphs"}

_BY_NAME = ("getattr", "hasattr", "setattr")


class MaskedLine(NamedTuple):
    text: str = ""
    keys: frozenset[str] = frozenset()  # the names that it spells as a dictionary's key


class _Lexeme(NamedTuple):
    kind: int
    text: str
    start: tuple[int, int]
    end: tuple[int, int]


class SourceFile:
    """It is read only as far as the last line that was asked for."""

    def __init__(self, lines: list[str]) -> None:
        self.lines = lines
        self._rows = _rows(takewhile(lambda line: len(line) <= MAX_LINE_CHARS, lines))
        self._lines_read, self._brackets = 0, [""]
        self._cuts: dict[int, list[tuple[int, int | None, str]]] = defaultdict(list)
        self._keys: dict[int, set[str]] = defaultdict(set)
        self._ends = [0]  # the last line of each statement

    def _read_on(self) -> bool:
        if not (lexemes := next(self._rows, None)):
            return False
        self._mark(lexemes)
        self._lines_read = lexemes[-1].end[0]
        self._ends += [self._lines_read] * (lexemes[-1].kind == tokenize.NEWLINE)
        return True

    def comment(self, number: int) -> str:
        self.masked(number)
        starts = (start for start, _, mask in self._cuts.get(number, ()) if not mask)
        return "".join(self.lines[number - 1][start:].strip() for start in starts)

    def statement(self, number: int) -> Statement:
        """The one that has that line. It is empty if any of it is masked."""
        while number > self._ends[-1] and self._read_on():
            pass
        if not 0 < (index := bisect_left(self._ends, number)) < len(self._ends):
            return Statement()
        rows = range(self._ends[index - 1] + 1, self._ends[index] + 1)[-MAX_STATEMENT_CHARS:]
        lines = {row: text for row in rows if (text := self.masked(row).text)}
        text = " ".join(line.strip() for line in lines.values())
        if not 0 < len(text) <= MAX_STATEMENT_CHARS or MASK in text or "\\" in text:
            return Statement()
        first, last, whole = min(lines), max(lines), "".join(self.lines)
        indent = lines[first].removesuffix(lines[first].lstrip())
        names = ("block", "each_block"), (f"block_{number}" for number in count(1))
        free = next(name for some in names for name in some if name not in whole)
        return Statement(first, indent, last, len(lines[last]), text, free)

    def masked(self, number: int) -> MaskedLine:
        """It is empty if the file is no Python that far."""
        while number > self._lines_read and self._read_on():
            pass
        if not 0 < number <= min(self._lines_read, len(self.lines)):
            return MaskedLine()
        line, parts, at = self.lines[number - 1], list[str](), 0
        for start, end, replacement in self._cuts.get(number, ()):
            parts += line[at:start], replacement
            at = len(line) if end is None else end
        text = "".join([*parts, line[at:]]).rstrip()
        return MaskedLine(text, frozenset(self._keys.get(number, ())))

    def _mark(self, lexemes: list[_Lexeme]) -> None:
        texts, brackets = ["", "", "", *(lexeme.text for lexeme in lexemes), ""], self._brackets
        for index, (kind, text, (first, start), (last, end)) in enumerate(lexemes):
            if kind == tokenize.OP and text in "([{":
                brackets.append("getattr(" if texts[index + 2] in _BY_NAME else text)
            elif kind == tokenize.OP and text in ")]}" and brackets[1:]:
                brackets.pop()
            elif kind == tokenize.COMMENT:
                self._cuts[first].append((start, None, ""))
            elif kind == tokenize.STRING:
                role = _role(texts[index : index + 5], brackets[-1])
                if role in ("key", "maybe a key"):
                    self._keys[first].add(text[1:-1])
                for row in range(first, last + 1) if role not in ("key", "option") else ():
                    indent = len(line := self.lines[row - 1]) - len(line.lstrip(" \t"))
                    cut = start if row == first else indent, end if row == last else None
                    self._cuts[row].append((*cut, f"'{MASK}'"))


def _role(around: list[str], bracket: str) -> str:
    """What a string is to the code around it. Most are data."""
    dot, name, opening, string, after = around
    if name in ("backend", "mode") and opening == "=" and string[1:-1] in OPTIONS:
        return "option"
    if not string[1:-1].isidentifier():  # also with a prefix, or with three quotes
        return "data"
    is_subscripted = name in (")", "]") or _is_name(name)
    if (
        (is_subscripted and (opening, after) == ("[", "]"))
        or ((dot, opening) == (".", "(") and name in ("get", "pop", "setdefault"))
        or (bracket == "{" and opening in ("{", ",", "") and after == ":")
    ):
        return "key"
    # It may also be a part of a text, or the default of a `getattr`.
    is_attribute = bracket == "getattr(" and opening == "," and name.isidentifier()
    return "maybe a key" if after in ("in", "not") or is_attribute else "data"


def _is_name(text: str) -> bool:
    return text.isidentifier() and not keyword.iskeyword(text)


def _rows(lines: Iterable[str]) -> Iterator[list[_Lexeme]]:
    """The tokens of each line, or of all that a string joins, up to the first that is no Python."""
    lexemes: list[_Lexeme] = []
    opened: list[tuple[int, int]] = []  # from Python 3.12 on, an f-string is many tokens
    # Expected: a file may be no Python from some line on, and those lines are left out.
    with contextlib.suppress(tokenize.TokenError, SyntaxError, ValueError, SystemError):
        for kind, text, start, end, _ in tokenize.generate_tokens(iter(lines).__next__):
            if tokenize.tok_name[kind].endswith("STRING_START"):
                opened.append(start)
            elif tokenize.tok_name[kind].endswith("STRING_END"):
                kind, text, start = tokenize.STRING, "", opened.pop()
            elif kind == tokenize.ERRORTOKEN and ("'" in text or '"' in text):
                return
            if not opened:
                lexemes.append(_Lexeme(kind, text, start, end))
                if kind in (tokenize.NEWLINE, tokenize.NL):
                    yield lexemes
                    lexemes = []


@functools.lru_cache(maxsize=256)
def _masked_alone(line: str) -> MaskedLine:
    lexemes = next(_rows([line]), [])
    # Code inside a string of several lines is a field in braces, or follows the closing quotes.
    for before, lexeme, after in zip([None, *lexemes], lexemes, lexemes[1:], strict=False):
        is_in_prose = _is_name(after.text) or before is None or _is_name(before.text)
        if {"{", "}"} & set(lexeme.text) and (lexeme.kind != tokenize.STRING or is_in_prose):
            return MaskedLine()
    return MaskedLine() if '"""' in line or "'''" in line else SourceFile([line]).masked(1)


def masked_alone(line: str) -> MaskedLine:
    """A line with code on it, without its file. It is empty if it may lie in a longer string."""
    return _masked_alone(line.strip()[:MAX_LONE_CHARS].rstrip("\\") + "\n")


def words_in(line: str) -> list[str]:
    """The tokens of one line, as far as it is Python."""
    return list(_words_in(line.strip()[:MAX_LONE_CHARS].rstrip("\\") + "\n"))


@functools.lru_cache(maxsize=256)
def _words_in(line: str) -> list[str]:
    lexemes = next(_rows([line]), [])
    return [each.text for each in lexemes if each.text.strip() and each.kind != tokenize.COMMENT]


def counters_after(path: str, number: int) -> list[str]:
    """The attributes that the rest of that line's function steps by a whole number."""
    found = []
    for words in _rest_of_function(path, number):
        is_step = words[-2:-1] in (["+="], ["-="]) and words[-1].isdecimal()
        if is_step and "." in words and all(w == "." or w.isidentifier() for w in words[:-2]):
            found.append("".join(words[:-2]))
    return found


def branch_after(path: str, number: int) -> int:
    """The first line that tests what that line assigns, or what is made from that; or 0."""
    made: set[str] = set()
    for at, words in enumerate(_rest_of_function(path, number - 1), number):
        names = {word for before, word in pairwise(["", *words]) if before != "."}
        opens_test = words[:1] in (["if"], ["elif"], ["while"])
        if (opens_test and at == number) or (opens_test and made & names and "is" not in words):
            return at
        if "=" in words and (at == number or made & names):
            targets = words[: words.index("=")]
            made |= set() if {"(", "."} & set(targets) else set(filter(_is_name, targets))
    return 0


def _rest_of_function(path: str, number: int) -> Iterator[list[str]]:
    """The words of each line after that one."""
    for line in lines_of(path)[number : number + MAX_FUNCTION_LINES]:
        words = words_in(line)
        if words and (words[0] in ("def", "async", "class", "@") or not line[0].isspace()):
            return
        yield words


def lines_of(path: str) -> list[str]:
    """A log or a capture can name any path at all, such as a device's."""
    return linecache.getlines(path) if path in linecache.cache or os.path.isfile(path) else []


class SourceFiles:
    def __init__(self) -> None:
        self._files: Bounded[str, SourceFile] = Bounded(MAX_FILES)

    def masked(self, path: str, number: int, text: str) -> MaskedLine:
        """`text` is what that line held. The file is used only if it still does."""
        # A library's files are long, and a failure's stack passes through many.
        lines = lines_of(path) if is_users(path) else []
        if not 0 < number <= len(lines) or lines[number - 1].strip() != text.strip():
            return masked_alone(text)
        return self.file(path).masked(number)

    def file(self, path: str) -> SourceFile:
        lines = lines_of(path)
        if path not in self._files or self._files[path].lines is not lines:
            self._files.put(path, SourceFile(lines))
        return self._files[path]
