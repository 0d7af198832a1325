"""How a key that missed differs from the nearest one that the cache holds."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from otel_pt2.facts.cache import EmptyCache
from otel_pt2.facts.parsing import Draft, Parser
from otel_pt2.model.code import short_path
from otel_pt2.model.compiles import Fact
from otel_pt2.model.events import EngineKeyMade, KeyCompared
from otel_pt2.model.names import MASK
from otel_pt2.model.spans import clean_text
from otel_pt2.model.stored import TEXT, records, stored, stored_under

MAX_FACTORS = 16


class Factor(NamedTuple):
    name: str = ""
    was: str = ""  # both are empty where the key holds only a hash
    now: str = ""


@dataclass(slots=True)
class KeyMismatch(Fact):
    MARKER = "pt2.cache.mismatch"

    factors: tuple[Factor, ...] = stored(MARKER, (), records(Factor), always=True)


@dataclass(slots=True)
class OtherKeys(Fact):
    """The engine's cache held a model under another key, which may be another model's."""

    MARKER = "pt2.cache.other_keys"

    is_so: bool = stored(MARKER, True, always=True)


@dataclass(slots=True)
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
