"""The parts of PyTorch's messages and guards: their lines, their stacks and their quoted strings.

Such a text can hold the job's values, of any length. `cut` comes before any pattern sees it.
"""

import functools
import re
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import Literal, NamedTuple

from otel_pt2.shared.model.code import Frame, resumed_function

MAX_LINE_CHARS = 4000
# Of a message's start, which explains it, and of its end, which has the user's stack.
MAX_PART_LINES, MAX_PART_CHARS = 150, 16_000

STACK_ENTRY = re.compile(r'( *)File "(.*)", line (\d{1,9}), in (.*)')

Kind = Literal["string", "name", "number", "comment", "object", "class", "code", "quote", "sign"]

_TOKEN = re.compile(
    r"""(?P<space>\s*)(?:
      (?P<object>(?<=,\ type=)(?!<(?:class|enum|function)\ ).+?(?=\ \ \#\ |$))
    | (?P<class><(?:class|enum)\ '[\w.<>]{1,400}'> | argument\ types\ \[[\w.',\ ]{0,400}\])
    | (?P<string>(?<!\w)(?!(?<=\w`)'s\ )(?i:[bfrtu]{0,2})
                 (?:'(?:[^'\\]|\\.?)*'?|"(?:[^"\\]|\\.?)*"?))
    | (?P<code>https://(?:[\w.]*pytorch\.org|meta-pytorch\.github\.io|github\.com/pytorch)/\S*
               | [\w./\\<-]{1,400}(?:\.py|>):\d{1,9}(?:\ in\ [\w<>]+)?
               | /[\w./-]{1,400}\.py\b
               | (?:<(?:built-in\ )?(?:function|method)|Function\ (?:module|name):)\ [\w.<]+
               | [A-Z]\w{1,80}(?:Error|Exception)(?=[:(])
               | (?:triton|cpp|cutedsl|cutlass)_(?:\w{1,20}_)?fused\w*)
    | (?P<number>\d[\d.]*(?:e[+-]?\d+)?(?!\w)|\d+(?:\.\d+)*\w+)
    | (?P<name>\w+|<redacted>)
    | (?P<comment>(?<!\S)(?:\#(?!\S)|\(HINT:\ ).*)
    | (?P<sign>[=!<>]=|\S)
    | $)""",
    re.VERBOSE,
)
# PyTorch puts quotes around an expression that has its own: tensor 'batch['ids']' size mismatch
_BEFORE_QUOTED_SOURCE = ("tensor ", "Tensor ", "type of ")
_NESTING = {**dict.fromkeys("([{", 1), **dict.fromkeys(")]}", -1)}
_STRAY_QUOTE = " ' but found"


class Token(NamedTuple):
    # An `object` is the `repr` of one, and a `quote` is one that starts no string. `code` names
    # a file, a line, a function, an exception's class, a kernel or a page of PyTorch's.
    kind: Kind
    space: str  # before it
    text: str
    shown: str  # as it may leave the process

    @property
    def nesting(self) -> int:
        return _NESTING.get(self.text, 0)


def cut(text: str) -> str:
    """Drops whole lines and the ends of lines, so that a string keeps its opening quote."""
    if len(text) <= MAX_LINE_CHARS and text.count("\n") < MAX_PART_LINES:
        return "\n".join(map(str.rstrip, text.split("\n")))
    first = _part(text.split("\n", MAX_PART_LINES)[:MAX_PART_LINES])
    left = text.count("\n") + 1 - len(first)
    last = _part(text.rsplit("\n", MAX_PART_LINES)[::-1][: min(left, MAX_PART_LINES)])
    return "\n".join([*first, *["..."] * (left > len(last)), *reversed(last)])


def _part(lines: list[str]) -> list[str]:
    lines = [line[:MAX_LINE_CHARS].rstrip() for line in lines]  # a terminal may pad a log's
    return lines[: sum(total <= MAX_PART_CHARS for total in accumulate(map(len, lines)))]


def tokens_of(line: str) -> list[Token]:
    """A string that does not end goes to the end of the line."""
    return list(_tokens_of(line[:MAX_LINE_CHARS].rstrip()))


@functools.lru_cache(maxsize=64)  # PyTorch repeats its explanations and hints at each break
def _tokens_of(line: str) -> list[Token]:
    tokens, at = list[Token](), 0
    is_about_a_tensor = " mismatch" in line or "' to be " in line
    depth: int | None = None  # of brackets, inside a quoted expression
    while at < len(line) and (match := _TOKEN.match(line, at)):
        kind, start = match.lastgroup or "sign", match.end("space")
        text = line[start : match.end()]
        if kind == "string" and depth == 0 and text[0] != "'":  # a variable named `b`, say
            kind, text = "name", text.partition("'")[0]
        elif text[0] == "'" and depth == 0:
            kind, text, depth = "quote", "'", None
        elif (
            text[0] == "'" and is_about_a_tensor and line.endswith(_BEFORE_QUOTED_SOURCE, 0, start)
        ):
            kind, text, depth = "quote", "'", 0
        elif is_about_a_tensor and line.startswith(_STRAY_QUOTE, at):
            kind, text = "quote", "'"
        elif depth is not None:
            depth += _NESTING.get(text, 0)
        tokens.append(Token(kind, match["space"], text, text))  # type: ignore[arg-type]
        at = start + len(text)
    return tokens


def text_of(tokens: Iterable[Token]) -> str:
    return "".join([token.space + token.text for token in tokens]).lstrip()


def texts_at(tokens: Sequence[Token], start: int, count: int) -> list[str]:
    return [token.text for token in tokens[start : start + count]] if start >= 0 else []


def shown(tokens: Iterable[Token]) -> str:
    return "".join([token.space + token.shown for token in tokens if token.shown]).lstrip()


def stack_in(message: str) -> list[tuple[Frame, str]]:
    """The stack that was printed into a message, outermost first, each frame with its source."""
    return list(_stack_in(cut(message))) if 'File "' in message else []


@functools.lru_cache(maxsize=8)  # each part of a parser asks about the same message
def _stack_in(message: str) -> list[tuple[Frame, str]]:
    lines, found = message.split("\n"), []
    for line, following in zip(lines, [*lines[1:], ""], strict=True):
        if entry := STACK_ENTRY.match(line):
            frame = Frame(resumed_function(entry[4])[0], entry[2], int(entry[3]))
            found.append((frame, following.strip() if is_source_under(entry, following) else ""))
    return found


def frames_in(message: str) -> list[Frame]:
    return [frame for frame, _ in stack_in(message)]


def is_source_under(entry: re.Match[str], line: str) -> bool:
    return line.startswith(f"{entry[1]} ") and not STACK_ENTRY.match(line)
