"""A lookup in one of PyTorch's caches, their folder, and a miss that was never written there."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from otel_pt2.shared.facts.cache_keys import EmptyCache, key_digests
from otel_pt2.shared.facts.kernels import KernelTimed
from otel_pt2.shared.facts.load import CACHE_ARTIFACTS
from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.compiles import Compile, Fact, Measurement, Metric
from otel_pt2.shared.model.events import CacheEntryRead, EngineKeyMade, Instant
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import clean_text
from otel_pt2.shared.model.stages import CACHE_HIT, KERNEL_IN_PROCESS
from otel_pt2.shared.model.stored import TEXT, stored, stored_under
from otel_pt2.shared.model.words import short_digest

NAME, RESULT, TIME_SAVED = "pt2.cache.name", "pt2.cache.result", "pt2.cache.time_saved"
_ZEROS = (("fx_graph", "hit"), ("fx_graph", "miss"))
LOOKUPS = Metric("pt2.cache.lookups", "{lookup}", "Cache lookups", (NAME, RESULT), _ZEROS, limit=12)

_EVENT = re.compile(r"(\w{1,96})_cache_(hit|miss|bypass|disabled|error)")
_CACHE_NAMES = {"autograd": "aot_autograd", "aotautograd": "aot_autograd"}
WHOLE = "load"  # stands for a cache, where a whole compiled function or model is loaded
_GRAPH_CACHES = ("fx_graph.", "aot_autograd.", "precompile.", f"{WHOLE}.")

FOLDER_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"
NEVER_OFFERED = "never offered"  # PyTorch did not try to save it


class CacheEntry(Fact):
    """An FX graph that an AOTAutograd hit loaded. It is no lookup, but has the key's parts."""

    EVENT = "pt2.cache.entry"

    cache: str = stored(NAME)
    key: str = stored("pt2.cache.key")
    digests: Mapping[str, str] = stored_under("pt2.cache.digest.", TEXT)


class Lookup(CacheEntry):
    """A phase's first is in its attributes, and any others are events."""

    MARKER = RESULT
    EVENT = "pt2.cache.lookup"

    result: str = stored(RESULT)
    bypass_reason: str = stored("pt2.cache.bypass_reason")
    time_saved: float = stored(TIME_SAVED, 0.0)

    def measure(self) -> Iterable[Measurement]:
        yield LOOKUPS, (self.cache, self.result), 1

    @property
    def is_routine(self) -> bool:
        return self.cache.startswith("autotune")


class CacheParser(Parser):
    EVENTS = (Instant, CacheEntryRead, EngineKeyMade)

    def take(
        self, event: Instant | CacheEntryRead | EngineKeyMade, draft: Draft, phases: Sequence[str]
    ) -> Fact | None:
        if isinstance(event, EngineKeyMade):
            digests = {"graph": short_digest(event.model), "config": short_digest(event.key)}
            if draft.compile.kind == "load":  # its end says whether that was a hit
                return CacheEntry(WHOLE, event.key, digests, time_ns=event.time_ns)
            miss = Lookup(WHOLE, event.key, digests, "miss", time_ns=event.time_ns)
            _count(miss, draft)
            return miss
        inside_hit = CACHE_HIT in phases
        if isinstance(event, CacheEntryRead):
            # An engine gives Inductor a new folder for each of its own keys.
            draft.facts += (
                [EmptyCache(True)] if event.was_empty and not draft.compile.engine else []
            )
            if not inside_hit:  # then a lookup reports it
                return None
            digests = key_digests(event.components)
            return CacheEntry("fx_graph", _text(event.key), digests, time_ns=event.time_ns)
        if not (match := _EVENT.fullmatch(event.name)):
            return None
        found, result = event.metadata, match[2]
        saved = (
            _figure(found.get("time_saved_ns")) / 1e9 or _figure(found.get("time_saved_ms")) / 1e3
        )
        reason = _text(found.get("cache_bypass_reason")) if result == "bypass" else ""
        lookup = Lookup(
            cache=clean_text(_CACHE_NAMES.get(match[1], match[1]), 96),
            key=_text(found.get("key")),
            digests=key_digests(found.get("components")),
            result=result,
            bypass_reason=draft.redactor.message(reason),
            # An outer hit's estimate already includes those inside it.
            time_saved=saved if result == "hit" and not inside_hit else 0.0,
            time_ns=event.time_ns,
        )
        _count(lookup, draft)
        if lookup.time_saved:
            draft.notes.setdefault(CacheParser, Counter())[lookup.cache] += lookup.time_saved
        return lookup

    def finish(self, draft: Draft) -> None:
        compile = draft.compile
        # Loaded artifacts only fill the caches, and later lookups show whether they are used.
        is_whole = compile.kind == "load" and draft.subject.load_source != CACHE_ARTIFACTS
        if is_whole and compile.outcome == "ok":
            draft.facts.append(hit := Lookup(WHOLE, result="hit"))
            _count(hit, draft)
        draft.compile.cache = combined_state(
            "warm" if name.endswith(".hit") else "cold"
            for name in draft.compile.lookups
            if name.startswith(_GRAPH_CACHES) and not name.endswith(".disabled")
        )


class WorkerLookupParser(Parser):
    """A worker asks the autotune cache in its own process. The answer comes with its kernel."""

    EVENTS = (KernelTimed,)

    def take(self, event: KernelTimed, draft: Draft, phases: Sequence[str]) -> Fact | None:
        result = event.kernel.cache
        if not event.pool or KERNEL_IN_PROCESS in phases or result not in ("hit", "miss"):
            return None
        lookup = Lookup("autotune", result=result, time_ns=event.time_ns)
        _count(lookup, draft)
        return lookup


def _count(lookup: Lookup, draft: Draft) -> None:
    counts, name = draft.compile.lookups, f"{lookup.cache}.{lookup.result}"
    draft.compile.lookups = {**counts, name: counts.get(name, 0) + 1}


def combined_state(states: Iterable[str]) -> str:
    """`warm`, `cold`, `mixed` or `none`."""
    distinct = set(states) - {"", "none"}
    return "none" if not distinct else distinct.pop() if len(distinct) == 1 else "mixed"


def has_missed(compile: Compile) -> bool:
    """In the cache of graphs, or in an engine's own."""
    return bool(compile.lookups.get(f"{WHOLE if compile.engine else 'fx_graph'}.miss"))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _figure(value: Any) -> float:
    return value if isinstance(value, (int, float)) and 0 < value < 1e23 else 0


class CacheFolder(Fact):
    """At a process's first lookup."""

    EVENT = "pt2.cache.folder"

    path: str = stored("pt2.cache.folder.path")
    is_temporary: bool = stored("pt2.cache.folder.temporary", False, always=True)  # the default


class NotSaved(Fact):
    """On a span of its own, since PyTorch saves a graph with gradients only after its backward."""

    MARKER = "pt2.not_saved.reason"

    reason: str = stored(MARKER, always=True)  # "pickle", "write", or `NEVER_OFFERED`
    key: str = stored("pt2.not_saved.key")


def cache_folder(path: str, is_temporary: bool, redactor: Redactor) -> CacheFolder:
    return CacheFolder(redactor.text(path), is_temporary)


def not_saved(reason: str, key: str, redactor: Redactor) -> NotSaved:
    return NotSaved(reason, key)
