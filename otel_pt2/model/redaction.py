"""What text may leave the process. Every path, message and guard passes through here.

Each part of a text is masked for where it came from: source by `tokenize`, a value that PyTorch
quoted by its quotes, and a string that the job passed in wherever it stands.
"""

from __future__ import annotations

import copy
import re
import sys
from collections.abc import Iterable, Sequence

from otel_pt2.model import messages
from otel_pt2.model.code import NOWHERE, Frame, SourceLine, Statement, is_users, resumed_function
from otel_pt2.model.messages import STACK_ENTRY, Token
from otel_pt2.model.names import MASK
from otel_pt2.model.source_text import OPTIONS, SourceFiles, lines_of
from otel_pt2.model.spans import clean_text
from otel_pt2.model.spelled_keys import SpelledKeys

MAX_STACK_CHARS = 2000  # Tempo cuts attributes at 2,048 bytes
MAX_STRINGS = 256  # of the job's, that are looked for in a message
SHORTEST, LONGEST_WORD = 4, 80  # characters; a shorter string is found in any text

_CONTEXT = "Developer debug context:"  # its values are printed in any form, over any lines
_AFTER_CONTEXT = ("For more details", "from user code:", "User code traceback:", "Traceback (most")
# Their keys are names of variables, keyword arguments, submodules and attributes.
_NAME_TABLES = frozenset({"kwargs", "_modules", "_parameters", "_buffers", "__dict__"})
_KERNEL_NAME = re.compile(r"(triton|cpp|cutedsl|cutlass)_(\w{1,20}_)?fused\w*")
_CAUSE = re.compile(" *Caused by: ")  # a line of source and its place follow, as after a guard
_PLACE = re.compile(r":\d{1,9} in ")


class Redactor:
    """`level` is `OTEL_PT2_REDACT`. A method returns "" for what must not be sent."""

    def __init__(self, level: str) -> None:
        self.hides_text, self.masks_values = level == "all", level != "none"
        self._files = SourceFiles()
        self.keys = SpelledKeys(self._files)
        self._strings: Sequence[str] = ()

    def knowing(self, strings: Iterable[str]) -> Redactor:
        """One that also masks these strings of the job's where they stand without quotes."""
        known = {*self._strings, *(text for text in strings if len(text) >= SHORTEST)}
        other = copy.copy(self)
        other._strings = sorted(known, key=len, reverse=True)[: MAX_STRINGS * self.masks_values]
        return other

    def text(self, text: str) -> str:
        """A path or a module's name."""
        return "" if self.hides_text else clean_text(text)

    def qualified(self, name: str) -> str:
        """A name with its module. Those of Python and PyTorch say nothing of the job, and stay."""
        package = name.partition(".")[0]
        stays = not self.hides_text or package == "torch" or package in sys.stdlib_module_names
        return clean_text(name if stays else name.rpartition(".")[2], 256)

    def cut(self, message: str) -> str:
        """Shortens a message for parsing. First masks each string that the cut might split."""
        for string in self._strings:
            if len(string) > LONGEST_WORD or "\n" in string:
                message = message.replace(string, MASK)
        return messages.cut(message)

    def message(self, message: str, *, quotes_hold_values: bool = True) -> str:
        """A message or a reason, with any stack that was printed into it."""
        if self.hides_text or not self.masks_values:
            return self.text(message)
        lines, kept = self.cut(message).split("\n"), []
        sources = {frame[1:]: text for frame, text in messages.stack_in("\n".join(lines))}
        entry, is_context = None, False
        for line in lines:
            if entry and messages.is_source_under(entry, line):
                continue  # only the frame's own line is known not to lie inside a string
            if entry := STACK_ENTRY.match(line):
                place, is_context = (entry[2], int(entry[3])), False
                source = self._source(*place, sources[place])
                kept += [line, f"{entry[1]}  {source}"] if source else [line]
            elif (cause := _CAUSE.match(line)) and not is_context and _PLACE.search(line):
                kept.append(cause[0] + self._comment(f"# {line[cause.end() :]}").removeprefix("# "))
            elif not is_context or line.lstrip().startswith(_AFTER_CONTEXT):
                start, marker, _ = line.partition(_CONTEXT)
                kept += [""] * is_context
                kept.append(
                    self._prose(start, quotes_hold_values) + f"{marker} {MASK}" * bool(marker)
                )
                is_context = bool(marker)
        return clean_text("\n".join(kept))

    def _prose(self, line: str, quotes_hold_values: bool = True) -> str:
        if quotes_hold_values and ("'" in line or '"' in line or "#" in line or ", type=" in line):
            indent = line[: len(line) - len(line.lstrip())]
            line = indent + messages.shown(self.tokens(line))
        for string in self._strings:
            if string in line:
                line = re.sub(rf"(?<!\w){re.escape(string)}(?!\w)", MASK, line)
        return line

    def tokens(self, line: str) -> list[Token]:
        """One line of a guard or a message. Each token has what may be shown of it."""
        tokens = messages.tokens_of(line)
        # From the end, since a guard's comment can spell the keys before it.
        for index in reversed(range(len(tokens))) if self.masks_values else ():
            token = tokens[index]
            if token.kind == "comment":
                tokens[index] = token._replace(shown=self._comment(token.text))
            elif token.kind == "object":
                tokens[index] = token._replace(shown=MASK)
            elif token.kind == "string":
                tokens[index] = token._replace(shown=self._string(tokens, index))
        return tokens

    def _string(self, tokens: list[Token], index: int) -> str:
        text, word = tokens[index].text, tokens[index].text[1:-1]
        around = messages.texts_at(tokens, max(index - 4, 0), min(index, 4))
        fourth, third, owner, opening = [""] * (4 - len(around)) + around
        if (fourth, third, opening) == (":", "got", "(") and index == len(tokens) - 2:
            # An operator's own message, which may repeat its arguments without their quotes.
            given = [token.text[1:-1] for token in tokens[:index] if token.kind == "string"]
            return self.knowing(given)._prose(word.replace("\\'", "'"))
        is_scope = owner in ("L", "G") and third != "."
        if text[0] == text[-1] and (
            (opening == "[" and (is_scope or owner in _NAME_TABLES) and _is_word(word))
            or (opening in ("[", "(") and word.isidentifier() and word in self.keys)
            or (opening == "=" and owner in ("backend", "mode") and word in OPTIONS)
            or _KERNEL_NAME.fullmatch(word)
        ):
            return text
        return f"'{MASK}'"

    def _comment(self, comment: str) -> str:
        """After a guard PyTorch quotes a line, and then says where it is and what to make of it."""
        source, _, rest = f" {comment}".rpartition(" # ")
        rest = rest.partition(", code: ")[0]  # as it quotes a line in a graph
        if not _PLACE.search(rest) and not rest.startswith("duck sizing"):
            return ""
        parts = self._source("", 0, source.removeprefix(" # ")), self._prose(rest.replace("#", ""))
        return "  ".join(f"# {part}" for part in parts if part)

    def _source(self, path: str, number: int, text: str) -> str:
        if self.hides_text or not self.masks_values or not text:
            return self.text(text.strip())
        masked = self._files.masked(path, number, text)
        self.keys.add(masked.keys)
        return masked.text.strip()

    def frame(self, frame: Frame) -> Frame:
        return Frame(frame.function, "", 0) if self.hides_text else frame

    def line(self, frame: Frame | None, text: str | None = None) -> SourceLine:
        """With its `text` as PyTorch quoted it, or else from the file."""
        if frame is None:
            return NOWHERE
        if text is None:
            text = "".join(lines_of(frame.file)[max(frame.line - 1, 0) : frame.line])
        source = clean_text(self._source(frame.file, frame.line, text), 200)
        name, file = resumed_function(frame.function)[0], clean_text(self.text(frame.file), 400)
        return SourceLine(clean_text(name, 80), file, frame.line, source)

    def statement(self, frame: Frame) -> Statement:
        """Only one that holds nothing to mask, whatever the level."""
        return (
            Statement() if self.hides_text else self._files.file(frame.file).statement(frame.line)
        )

    def users_line_in(self, message: str) -> SourceLine:
        """The innermost line of the user's in the stack that PyTorch printed into a message."""
        own = [entry for entry in messages.stack_in(self.cut(message)) if is_users(entry[0].file)]
        return self.line(*own[-1]) if own else NOWHERE

    def stack(self, frames: Sequence[Frame]) -> str:
        """As Python prints a stack, keeping as many of the innermost frames as fit."""
        text = ""
        for frame in reversed(frames):
            entry = f'  File "{self.text(frame.file) or MASK}", line {frame.line}'
            entry += f", in {frame.function}\n"
            if source := self.line(frame).text:
                entry += f"    {source}\n"
            if text and len(text) + len(entry) > MAX_STACK_CHARS:
                break
            text = entry + text
        return text


def _is_word(text: str) -> bool:
    return text.replace("_", "a").replace(".", "a").isalnum()
