"""Where a guarded value comes from, as `L['self']._modules['head'].scale`, and its user's name."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from otel_pt2.shared.model.messages import Token, shown, text_of, texts_at, tokens_of
from otel_pt2.shared.model.names import EVERY, MASK

MAX_CALLS = 8  # around one source
MAX_SEARCHED = 200  # tokens of an expression

_MODULE_TABLES = ("_modules", "_parameters", "_buffers", "__dict__")
_FUNCTIONS = ("type", "list", "dict", "object", "getattr", "int", "str")
# Up to the first subscript that is not a module's own table.
_CONTAINER = re.compile(r"[LG]\['\w+'\](?:\.(?:_modules|_parameters|_buffers)\['\w+'\]|\.\w+)*")


class Step(NamedTuple):
    """A `key` is a string with its quotes, and a `call` is one around all that came before."""

    kind: Literal["attribute", "key", "index", "call", "other"]
    text: str
    arguments: str = ""  # of a call, after the first

    @property
    def word(self) -> str:
        return self.text[1:-1] if self.kind == "key" else self.text

    def after(self, start: str) -> str:
        if self.kind == "call":
            return f"{self.text}({start}{self.arguments})"
        return start + {"attribute": ".{}", "other": "{}"}.get(self.kind, "[{}]").format(self.text)


class Source(NamedTuple):
    """It holds only what may be shown. Without a scope it is no variable, but words for a mode."""

    variable: str = ""
    scope: str = ""  # "L" for a local, or "G" for a global
    steps: tuple[Step, ...] = ()

    def __str__(self) -> str:
        """As guards spell it."""
        text = f"{self.scope}[{self.variable!r}]" if self.scope else self.variable
        for step in self.steps:
            text = step.after(text)
        return text

    @property
    def name(self) -> str:
        """As the user would: `self.head.scale`."""
        name, steps = self.variable, list(reversed(self.steps))
        if self.scope == "G" and name.startswith("__import_"):
            name = name.removeprefix("__import_").replace("_dot_", ".")
        while steps:
            step, following = steps.pop(), steps[-1] if steps else Step("other", "")
            is_table = step.text in _MODULE_TABLES and following.kind in ("key", "index")
            if is_table and following.word.isidentifier():
                name += f".{steps.pop().word}"
            elif is_table and (following.word.isdecimal() or following.word in (EVERY, MASK)):
                name += f"[{steps.pop().word}]"
            elif step.text.startswith("[list(dict.keys(") or step.text == "dict.__getitem__":
                name += "[...]"  # a dictionary's item, by its position
                steps[-1:] = [] if following.text == "__self__" else steps[-1:]
            elif step.text == "__closure__" and steps[-2:-1] == [
                Step("attribute", "cell_contents")
            ]:
                name, steps[-2:] = f"{name}.<closure>", []
            else:
                name = step.after(name)
        return name

    def up_to(self, step: int) -> Source:
        return self._replace(steps=self.steps[:step])

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(step.word for step in self.steps)

    @property
    def for_every_index(self) -> Source:
        every = Step("index", EVERY)
        steps = (every if s.word.isdecimal() or s.word == EVERY else s for s in self.steps)
        return self._replace(steps=tuple(steps))


def read_source(tokens: Sequence[Token], at: int, calls: int = 0) -> tuple[Source, int] | None:
    """The source that starts at that token, and the token after it."""
    if at >= len(tokens) or tokens[at].kind != "name":
        return None
    first, texts = tokens[at].text, texts_at(tokens, at + 1, 3)
    opening = at + 3 if texts[:1] == ["."] and first in _FUNCTIONS else at + 1
    if (first in _FUNCTIONS or first.startswith("___")) and texts_at(tokens, opening, 1) == ["("]:
        inner = read_source(tokens, opening + 1, calls + 1) if calls < MAX_CALLS else None
        if inner is None or (end := closing(tokens, opening)) is None:
            return None
        call = Step("call", shown(tokens[at:opening]), shown(tokens[inner[1] : end]))
        source, at = inner[0]._replace(steps=(*inner[0].steps, call)), end + 1
    elif first in ("L", "G") and texts[::2] == ["[", "]"] and tokens[at + 2].kind == "string":
        source, at = Source(tokens[at + 2].shown[1:-1], first), at + 4
    else:  # PyTorch leaves `L['...']` out of a failed guard
        source, at = Source(tokens[at].shown, "L"), at + 1
    steps = list(source.steps)
    while found := _read_step(tokens, at):
        steps.append(found[0])
        at = found[1]
    if [step.text for step in steps[-3:]] == ["___as_tensor", "item", "()"]:
        del steps[-3:]  # a float that Dynamo made a tensor of
    return source._replace(steps=tuple(steps)), at


def _read_step(tokens: Sequence[Token], at: int) -> tuple[Step, int] | None:
    if at + 1 >= len(tokens) or tokens[at].space:
        return None
    sign, first = tokens[at].text, tokens[at + 1]
    if sign == "." and first.kind == "name" and not first.space:
        return Step("attribute", first.shown), at + 2
    if sign == "(" and first.text == ")":
        return Step("other", "()"), at + 2
    if sign != "[" or (end := closing(tokens, at)) is None:
        return None
    if end == at + 2 and first.kind == "string":
        return Step("key", first.shown), end + 1
    if end == at + 2 and (first.text.isdecimal() or first.text == EVERY):
        return Step("index", first.shown), end + 1
    return Step("other", shown(tokens[at : end + 1])), end + 1


def closing(tokens: Sequence[Token], opening: int) -> int | None:
    """The bracket that closes that one, unless the text was cut before it."""
    depth = 0
    for at in range(opening, len(tokens)):
        if not (depth := depth + tokens[at].nesting):
            return at
    return None


def whole_source(tokens: Sequence[Token]) -> Source:
    """Tokens that are no source stay as words."""
    found = read_source(tokens, 0)
    if found and found[1] == len(tokens) and tokens[1:]:
        return found[0]
    return Source(shown(tokens))


def stored_source(text: object) -> Source:
    return whole_source(tokens_of(str(text)))


def container_of(source: str) -> str:
    """A compile has thousands of sources, so this reads only the start of each."""
    found = _CONTAINER.search(source, 0, 400)
    return found[0] if found else ""


def sources_in(tokens: Sequence[Token]) -> Iterator[tuple[Source, int, int]]:
    """Those of an expression, each with where it starts and ends."""
    at = 0
    while at < min(len(tokens), MAX_SEARCHED):
        if found := read_source(tokens, at):
            yield found[0], at, found[1]
        at = found[1] if found else at + 1


def size_in(tokens: Sequence[Token]) -> tuple[Source, int, int] | None:
    """The first source that is a tensor's size, stride or offset."""
    if any(token.text in ("size", "stride", "storage_offset") for token in tokens):
        for source, start, end in sources_in(tokens):
            words = source.words
            is_size = words[-3:-1] in (("size", "()"), ("stride", "()")) and words[-1].isdecimal()
            if is_size or words[-2:] == ("storage_offset", "()"):
                return source, start, end
    return None


def key_of(tokens: Sequence[Token]) -> str:
    """PyTorch's own name for the source, which is not masked."""
    text = text_of(tokens)
    return text if "L['" in text or "G['" in text else f"L[{tokens[0].text!r}]{text_of(tokens[1:])}"
