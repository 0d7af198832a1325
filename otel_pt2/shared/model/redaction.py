"""What text may leave the process. Every path, message and guard passes through here.

Each part of a text is masked for where it came from: source by `tokenize`, a guard or a message by
`masking`, and a string that is known to be the job's wherever it stands.
"""

from __future__ import annotations

import copy
import re
import sys
from collections.abc import Collection, Iterable, Sequence

from otel_pt2.shared.model import masking, messages, vocabulary
from otel_pt2.shared.model.code import (
    NOWHERE,
    Frame,
    SourceLine,
    Statement,
    is_users,
    resumed_function,
)
from otel_pt2.shared.model.messages import STACK_ENTRY, Token
from otel_pt2.shared.model.names import MASK
from otel_pt2.shared.model.source_text import SourceFiles, lines_of
from otel_pt2.shared.model.spans import clean_text
from otel_pt2.shared.model.vocabulary import Spelled
from otel_pt2.shared.model.words import short_digest

MAX_STACK_CHARS = 2000  # Tempo cuts attributes at 2,048 bytes
MAX_SETTING_CHARS = 200
SHORTEST, LONGEST_WORD = 4, 80  # characters; a shorter string is found in any text

_CONTEXT = "Developer debug context:"  # its values are printed in any form, over any lines
_AFTER_CONTEXT = ("For more details", "from user code:", "User code traceback:", "Traceback (most")
_JOBS_OWN_WORDS = re.compile(r"(?<= Message: )(?!None$).+")  # as given to `graph_break()`
_CAUSE = re.compile(" *Caused by: ")  # a line of source and its place follow, as after a guard
_PLACE = re.compile(r":\d{1,9} in ")
_MASKS = re.compile(rf"{MASK}(?:[ /\\.:@-]{{0,3}}{MASK})+")
_WORD = re.compile(r"\w+")
_GRAPH_INPUT = re.compile(r"\b[lgLG]_\w+")  # Dynamo spells `L['batch']['ids']` as `l_batch_ids_`


class Redactor:
    """`level` is `OTEL_PT2_REDACT`. A method returns "" for what must not be sent."""

    def __init__(self, level: str) -> None:
        self.hides_text, self.masks_values = level == "all", level != "none"
        self._files = SourceFiles()
        self.spelled = Spelled(self._files)
        self._strings: Sequence[str] = ()

    def knowing(self, strings: Iterable[str]) -> Redactor:
        """One that also masks these strings of the job's where they stand without quotes."""
        known = {*self._strings, *(text for text in strings if len(text) >= SHORTEST)}
        other = copy.copy(self)
        other._strings = sorted(known, key=len, reverse=True) if self.masks_values else ()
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

    def setting(self, value: str) -> str:
        """It stays if it is all PyTorch's words. Its mask tells a change, but not the value."""
        words = _WORD.findall(value[: MAX_SETTING_CHARS + 1])
        is_plain = len(value) <= MAX_SETTING_CHARS and all(map(vocabulary.has, words))
        if self.hides_text or (self.masks_values and not is_plain):
            return MASK if self.hides_text else f"{MASK} {short_digest(value)[:3]}"
        return clean_text(value, MAX_SETTING_CHARS)

    def learn_names(self, message: str) -> None:
        """Those in the message's stack are code, and may stand in its other parts too."""
        for frame, text in messages.stack_in(message) if self.masks_values else ():
            self.spelled.add(names=[frame.function])
            self._source(frame.file, frame.line, text)

    def message(self, message: str, *, is_attached: bool = False) -> str:
        """A message or a reason, with any stack that was printed into it.

        Text that the user `is_attached` on purpose keeps its words and its numbers.
        """
        if self.hides_text or not self.masks_values:
            return self.text(message)
        message = self.cut(message)
        self.learn_names(message)
        sources = {frame[1:]: text for frame, text in messages.stack_in(message)}
        sizes = None if is_attached else masking.sizes_in(message)
        present = copy.copy(self)
        present._strings = [string for string in self._strings if string in message]
        kept: list[str] = []
        entry, is_context = None, False
        for line in message.split("\n"):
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
                shown = present._prose(start, sizes)
                kept.append(
                    f"{shown}{' ' * bool(shown.strip())}{marker} {MASK}" if marker else shown
                )
                is_context = bool(marker)
        return clean_text("\n".join(kept))

    def _prose(self, line: str, sizes: Collection[str] | None) -> str:
        """Without `sizes`, it is attached text."""
        for string in self._strings:
            line = re.sub(rf"(?<!\w){re.escape(string)}(?!\w)", MASK, line)
        tokens = self._tokens(_JOBS_OWN_WORDS.sub(MASK, line), sizes or ())
        if sizes is None:
            plain = ("name", "number")
            tokens = [t._replace(shown=t.text) if t.kind in plain else t for t in tokens]
        indent = line[: len(line) - len(line.lstrip())]
        return _MASKS.sub(MASK, indent + self.graph_names(messages.shown(tokens)))

    def graph_names(self, text: str) -> str:
        """Masks the keys that Dynamo has spelled into the names of a graph's inputs."""

        def shown(name: re.Match[str]) -> str:
            return "_".join(p if self.spelled.has_word(p) else MASK for p in name[0].split("_"))

        return _GRAPH_INPUT.sub(shown, text) if self.masks_values else text

    def tokens(self, guard: str) -> list[Token]:
        """Each has what may be shown of it."""
        guard = guard[: messages.MAX_LINE_CHARS]
        return self._tokens(guard, None) if self.masks_values else messages.tokens_of(guard)

    def _tokens(self, line: str, sizes: Collection[str] | None) -> list[Token]:
        tokens = messages.tokens_of(line)
        # The comment comes first, since it can spell the names before it.
        if tokens and tokens[-1].kind == "comment":
            tokens[-1] = tokens[-1]._replace(shown=self._comment(tokens[-1].text))
        at = len(tokens) - 2
        if messages.texts_at(tokens, at - 4, 4)[:2] == [":", "got"] and tokens[at].kind == "string":
            # An operator's own message, which may repeat its arguments without their quotes.
            given = self.knowing(
                token.text[1:-1] for token in tokens[:at] if token.kind == "string"
            )
            said = given._prose(tokens[at].text[1:-1].replace("\\'", "'"), sizes or ())
            tokens[at] = tokens[at]._replace(shown=said)
        return masking.masked(line, tokens, self.spelled, sizes)

    def _comment(self, comment: str) -> str:
        """After a guard PyTorch quotes a line, and then says where it is and what to make of it."""
        source, _, rest = f" {comment}".rpartition(" # ")
        rest = rest.partition(", code: ")[0]  # as it quotes a line in a graph
        if not _PLACE.search(rest) and not rest.startswith("duck sizing"):
            return ""
        source = self._source("", 0, source.removeprefix(" # "))
        parts = source, self._prose(rest.replace("#", ""), ())
        return "  ".join(f"# {part}" for part in parts if part)

    def _source(self, path: str, number: int, text: str) -> str:
        if self.hides_text or not self.masks_values or not text:
            return self.text(text.strip())
        masked = self._files.masked(path, number, text)
        self.spelled.add(keys=masked.keys, names=_WORD.findall(masked.text[:MAX_STACK_CHARS]))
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
