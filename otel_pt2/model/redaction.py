"""What text may leave the process. Every path, message and guard passes through here."""

from __future__ import annotations

import linecache
import re
from collections.abc import Sequence

from otel_pt2.model.bounded import Bounded
from otel_pt2.model.code import Frame, SourceLine, resumed_function
from otel_pt2.model.names import MASK
from otel_pt2.model.spans import MAX_CHARS, clean_text
from otel_pt2.model.spelled_keys import SpelledKeys, keys_in, quoted_source

MAX_STACK_CHARS = 2000  # Tempo cuts attributes at 2,048 bytes
MAX_REMEMBERED = 64  # texts; each frame of a call repeats the same lines and messages

# PyTorch quotes a tensor's expression, which can itself hold quotes: tensor 'batch['key']' size
_QUOTED_SOURCE = re.compile(r"\b([Tt]ensor|type of) '([^\s'][^\n]{0,500}?)' (?=[a-z])")
_QUOTED = r"""'(?:[^'\\\n]|\\.)*'?|"(?:[^"\\\n]|\\.)*"?"""
_STRING = re.compile(
    r"""(?P<name>(?:\b[LG]|kwargs|\._modules|\._parameters|\._buffers|__dict__|___)\['[\w.]+'\]"""
    r"""|<class '[\w.<>]+'>|argument types \[[\w.', ]*\]|, ' but found """
    r"""|\b(?:backend|mode)=['"](?:inductor|(?:aot_)?eager|cudagraphs|default|reduce-overhead"""
    r"""|max-autotune[a-z-]*)['"]"""
    r"""|\bFile "[^"\n]*", line \d+|['"](?:triton|cpp|cutedsl|cutlass)_(?:\w+_)?fused\w*['"])"""
    r"""|(?:(?<=\[)(?=.\w+.\])|(?<=_contains\()|(?<=\.get\())(?P<quote>['"])(?P<key>\w+)(?P=quote)"""
    # A field of an f-string can hold the same quotes, so such a string has no safe end.
    r"""|(?<!\w)(?i:r?[ft]r?)(['"])(?:(?!\4).)*\{[^}\n]*?\4.*"""
    # An apostrophe inside a word starts no string, but one just after a keyword does.
    r"""|(?P<keyword>\b(?:and|assert|case|else|elif|if|in|is|not|or|return|yield)\b)?"""
    rf"""(?(keyword)|(?<!\w)(?i:[bfrtu]{{0,2}}))(?:{_QUOTED})"""
)
# PyTorch's own message, as it quotes an exception of an operator's.
_OPERATOR_ERROR = re.compile(r"""(: got \w+\()(['"])(.*)\2\)$""", re.MULTILINE)
_OBJECT_REPR = re.compile(r"(, type=)(?!<(?:class|function|built-in|module) ).*?(?=  +# |$)")
_DEBUG_CONTEXT = re.compile(r"(Developer debug context:).*?(?=\n\n|\Z)", re.DOTALL)
_MAY_HOLD_VALUE = re.compile(r"""['"\0]|, type=|Developer debug context:""")  # any of the above


class Redactor:
    """`level` is `OTEL_PT2_REDACT`. A method returns "" for what must not be sent."""

    def __init__(self, level: str) -> None:
        self.hides_text = level == "all"
        self.keys = SpelledKeys()
        self._masks_values = level != "none"
        self._masked: Bounded[tuple[str, bool], str] = Bounded(MAX_REMEMBERED)

    def text(self, text: str) -> str:
        """A path or a message."""
        return "" if self.hides_text else clean_text(text)

    def values(self, text: str, *, is_source: bool = False) -> str:
        """Text in which a quoted string may be the job's data: a guard, a source line."""
        if self.hides_text or not self._masks_values or not _MAY_HOLD_VALUE.search(text):
            return self.text(text)
        if (known := self._masked.get((text, is_source))) is not None:
            return known
        spelled = keys_in(text if is_source else quoted_source(text))
        masked: list[str] = []
        unspelled: list[str] = []

        def mask(match: re.Match[str]) -> str:
            if match["name"] or (key := match["key"]) in spelled:
                return match[0]
            if key:
                unspelled.append(key)
                if key in self.keys:
                    return match[0]
            masked.append(match[0].strip("'\""))
            return f"{match['keyword'] or ''}'{MASK}'"

        def unquote(match: re.Match[str]) -> str:
            message = match[3].replace("\\'", "'")
            for quoted in _STRING.finditer(match.string, 0, match.start()):
                mask(quoted)
            for argument in filter(None, masked):  # the message may repeat one without quotes
                message = re.sub(rf"(?<!\w){re.escape(argument)}(?!\w)", MASK, message)
            return f"{match[1]}{message})"

        safe = _QUOTED_SOURCE.sub("\\1 \0\\2\0 ", text.replace("\0", ""))
        # No string spans lines, and a search for one is slow.
        safe = "\n".join(
            _STRING.sub(mask, line) if "'" in line or '"' in line else line
            for line in _OPERATOR_ERROR.sub(unquote, safe).split("\n")
        )
        safe = _OBJECT_REPR.sub(rf"\1{MASK}", safe)
        safe = clean_text(_DEBUG_CONTEXT.sub(rf"\1 {MASK}", safe).replace("\0", "'"))
        if not unspelled and len(text) <= MAX_CHARS:  # later code may spell one of those
            self._masked.put((text, is_source), safe)
        return safe

    def frame(self, frame: Frame) -> Frame:
        return Frame(frame.function, "", 0) if self.hides_text else frame

    def line(self, frame: Frame, text: str | None = None) -> SourceLine:
        """With its `text` as PyTorch quoted it, or else from the file."""
        text = linecache.getline(frame.file, frame.line) if text is None else text
        shown = clean_text(self.values(text.strip(), is_source=True), 200)
        name, file = resumed_function(frame.function)[0], clean_text(self.text(frame.file), 400)
        return SourceLine(clean_text(name, 80), file, frame.line, shown)

    def stack(self, frames: Sequence[Frame]) -> str:
        """As Python prints a stack, keeping as many of the innermost frames as fit."""
        text = ""
        for frame in reversed(frames):
            entry = f'  File "{self.text(frame.file) or MASK}", line {frame.line}'
            entry += f", in {frame.function}\n"
            line = linecache.getline(frame.file, frame.line).strip()
            if source := self.values(line, is_source=True):
                entry += f"    {source[:200]}\n"
            if text and len(text) + len(entry) > MAX_STACK_CHARS:
                break
            text = entry + text
        return text
