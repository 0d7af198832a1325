"""The parts of a cache's key, and how one that missed differs from the nearest in the cache."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.code import short_path
from otel_pt2.shared.model.compiles import Fact
from otel_pt2.shared.model.events import CacheEntryRead, EngineKeyMade, Instant, KeyCompared
from otel_pt2.shared.model.names import MASK
from otel_pt2.shared.model.spans import clean_text
from otel_pt2.shared.model.stored import TEXT, records, stored, stored_under
from otel_pt2.shared.model.words import short_digest

MAX_LINE_CHARS = 400  # of a key's component, whose hash comes first

_FIELD = re.compile(r"\w+")
_COMPONENT = re.compile(
    r"\[(\w{1,80})\] (?!gm:|example_inputs|inputs_to_check|fx_kwargs|user_defined|triton_kernel)"
    r"(\w{1,80})(?:\[[^\]]{0,200}\]){0,8}: (.{0,60})"
)
_PLAIN = re.compile(r"([\d., ()]|True|False|None|torch\.\w+){0,50}")
# The fields of a cache key, by the part that they belong to. All the others are `config`.
_PARTS = {
    "gm": "graph",
    "user_defined_triton_source": "graph",
    "triton_kernel_source_codes": "graph",
    "example_inputs": "inputs",
    "inputs_to_check": "inputs",
    "torch_version": "system",
    "system_info": "system",
}

MAX_FACTORS = 16


class KeyComponents(Fact):
    """The parts of a cache key that do not come from the graph. It is sent when they are new."""

    EVENT = "pt2.cache.components"

    values: Mapping[str, str] = stored_under("", TEXT)  # a plain value, or else a digest


class EmptyCache(Fact):
    MARKER = "pt2.cache.was_empty"

    was_empty: bool = stored(MARKER, False, always=True)


class ComponentParser(Parser):
    EVENTS = (Instant, CacheEntryRead)

    def __init__(self) -> None:
        self._last: Mapping[str, str] = {}
        self._lines: set[str] = set()  # that those values came from

    def take(self, event: Instant | CacheEntryRead, draft: Draft, phases: Sequence[str]) -> None:
        lines = event.metadata.get("components") if isinstance(event, Instant) else event.components
        is_outer = isinstance(event, Instant) and not event.name.startswith("fx_graph")
        if is_outer or ComponentParser in draft.notes or not isinstance(lines, list):
            return
        draft.notes[ComponentParser] = True  # once for a compile: a key has a thousand lines
        lines = [line[:MAX_LINE_CHARS] for line in lines if type(line) is str]
        distinct = set(lines)
        if distinct >= self._lines and not any(map(_COMPONENT.match, distinct - self._lines)):
            return  # as nearly always, only the graph's lines are new
        hashes: dict[str, list[str]] = defaultdict(list)
        texts: dict[str, str] = {}
        self._lines = set()
        # No match is kept: a thousand new objects would set off a garbage collection.
        for match in filter(None, map(_COMPONENT.match, lines)):
            digest, name, text = match.groups()
            hashes[name].append(digest)
            texts[name] = text
            self._lines.add(match.string)
        values = {
            name: texts[name]
            if len(found) == 1 and _PLAIN.fullmatch(texts[name]) and name != "cache_key_tag"
            else short_digest("".join(found))
            for name, found in list(hashes.items())[:100]
        }
        if values and values != self._last:
            self._last = values
            draft.facts.append(KeyComponents(values))


def key_digests(components: Any) -> dict[str, str]:
    """One digest for each part of the key, from lines of the form `[hash] field: value`."""
    hashes: dict[str, list[str]] = defaultdict(list)
    fields = tuple(_PARTS)
    for line in components if isinstance(components, list) else ():
        if type(line) is str and (end := line.find("] ")) > 0:
            # Most of a key's thousand lines are settings, which need no closer look.
            name = line.startswith(fields, end + 2) and _FIELD.match(line, end + 2)
            hashes[_PARTS.get(name[0], "config") if name else "config"].append(line[1:end])
    return {part: short_digest(" ".join(found)) for part, found in hashes.items()}


class Factor(NamedTuple):
    name: str = ""
    was: str = ""  # both are empty where the key holds only a hash
    now: str = ""


class KeyMismatch(Fact):
    MARKER = "pt2.cache.mismatch"

    factors: tuple[Factor, ...] = stored(MARKER, (), records(Factor), always=True)


class OtherKeys(Fact):
    """The engine's cache held a model under another key, which may be another model's."""

    MARKER = "pt2.cache.other_keys"

    is_so: bool = stored(MARKER, True, always=True)


class EngineKey(Fact):
    """By this, two runs tell what changed where the cache's folder does not."""

    EVENT = "pt2.engine.key"

    parts: Mapping[str, str] = stored_under("pt2.engine.key.part.", TEXT)
    flags: Mapping[str, str] = stored_under("pt2.engine.key.flag.", TEXT)


class EngineKeyParser(Parser):
    EVENTS = (EngineKeyMade,)

    def take(self, event: EngineKeyMade, draft: Draft, phases: Sequence[str]) -> None:
        if event.parts:
            draft.facts.append(
                EngineKey(event.parts, {} if draft.redactor.hides_text else event.flags)
            )


class MismatchParser(Parser):
    EVENTS = (KeyCompared,)

    def take(self, event: KeyCompared, draft: Draft, phases: Sequence[str]) -> None:
        redactor = draft.redactor
        if draft.compile.engine:  # a closer look at its folder replaces the first
            draft.facts[:] = [f for f in draft.facts if not isinstance(f, EmptyCache | OtherKeys)]
        masks = redactor.hides_text or (event.strings_are_the_jobs and redactor.masks_values)

        def shown(value: object) -> str:
            if value in (None, "") or isinstance(value, (bool, int, float)):
                return str(value)
            return MASK if masks else clean_text(redactor.setting(str(value)), 80)

        factors = [Factor(clean_text(n, 120), shown(a), shown(b)) for n, a, b in event.changes]
        files = {redactor.text(short_path(path)) or "a source file": None for path in event.files}
        factors += map(Factor, files)
        draft.facts += [EmptyCache(True)] if event.was_empty else []
        draft.facts += [OtherKeys()] if event.is_unexplained else []
        if factors and not draft.all(KeyMismatch):
            draft.facts.append(KeyMismatch(tuple(factors[:MAX_FACTORS])))
