"""A lookup in one of PyTorch's caches."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from otel_pt2.facts.kernels import KernelTimed
from otel_pt2.facts.load import CACHE_ARTIFACTS
from otel_pt2.facts.parsing import Draft, Parser
from otel_pt2.model.compiles import Compile, Fact, Measurement, Metric
from otel_pt2.model.events import CacheEntryRead, CppCompiled, EngineKeyMade, Instant
from otel_pt2.model.spans import clean_text
from otel_pt2.model.stages import CACHE_HIT, KERNEL_IN_PROCESS
from otel_pt2.model.stored import TEXT, stored, stored_under
from otel_pt2.model.words import short_digest

NAME, RESULT, TIME_SAVED = "pt2.cache.name", "pt2.cache.result", "pt2.cache.time_saved"
_ZEROS = (("fx_graph", "hit"), ("fx_graph", "miss"))
LOOKUPS = Metric("pt2.cache.lookups", "{lookup}", "Cache lookups", (NAME, RESULT), _ZEROS, limit=12)
SAVED = Metric(TIME_SAVED, "s", "PyTorch's estimate of the time saved", (NAME,), limit=12)

MAX_LINE_CHARS = 400  # of a key's component, whose hash comes first

_EVENT = re.compile(r"(\w{1,96})_cache_(hit|miss|bypass|disabled|error)")
_CACHE_NAMES = {"autograd": "aot_autograd", "aotautograd": "aot_autograd"}
WHOLE = "load"  # stands for a cache, where a whole compiled function or model is loaded
_GRAPH_CACHES = ("fx_graph.", "aot_autograd.", "precompile.", f"{WHOLE}.")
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


@dataclass(slots=True)
class CacheEntry(Fact):
    """An FX graph that an AOTAutograd hit loaded. It is no lookup, but has the key's parts."""

    EVENT = "pt2.cache.entry"

    cache: str = stored(NAME)
    key: str = stored("pt2.cache.key")
    digests: Mapping[str, str] = stored_under("pt2.cache.digest.", TEXT)


@dataclass(slots=True)
class Lookup(CacheEntry):
    """A phase's first is in its attributes, and any others are events."""

    MARKER = RESULT
    EVENT = "pt2.cache.lookup"
    METRICS = (LOOKUPS,)

    result: str = stored(RESULT)
    bypass_reason: str = stored("pt2.cache.bypass_reason")
    time_saved: float = stored(TIME_SAVED, 0.0)

    def measure(self) -> Iterable[Measurement]:
        yield LOOKUPS, (self.cache, self.result), 1

    @property
    def is_routine(self) -> bool:
        return self.cache.startswith("autotune")


@dataclass(slots=True)
class TimeSaved(Fact):
    """The sum over a compile's hits, without what it had to build again."""

    MARKER = TIME_SAVED
    METRICS = (SAVED,)

    seconds: float = stored(TIME_SAVED, 0.0)
    by_cache: Mapping[str, float] = field(default_factory=dict, compare=False)

    def measure(self) -> Iterable[Measurement]:
        return [(SAVED, (cache,), seconds) for cache, seconds in self.by_cache.items()]


@dataclass(slots=True)
class KeyComponents(Fact):
    """The parts of a cache key that do not come from the graph. It is sent when they are new."""

    EVENT = "pt2.cache.components"

    values: Mapping[str, str] = stored_under("", TEXT)  # a plain value, or else a digest


@dataclass(slots=True)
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


class CppParser(Parser):
    """Parsers finish in the order of their classes, and the next one needs these figures."""

    EVENTS = (CppCompiled,)

    def take(self, event: CppCompiled, draft: Draft, phases: Sequence[str]) -> None:
        if event.is_header:
            draft.compile.header_time += event.seconds
        else:
            draft.compile.build_time += event.seconds

    def finish(self, draft: Draft) -> None:
        """Several threads may have built at once."""
        compile, most = draft.compile, draft.compile.stages.get("kernel_compile", 0)
        compile.header_time = min(compile.header_time, most)
        compile.build_time = min(compile.build_time, most - compile.header_time)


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
            digests = _digests(event.components)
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
            digests=_digests(found.get("components")),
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
        # A compile that failed used nothing, and a load that was rejected has spent what it saved.
        estimates = draft.notes.get(CacheParser)
        if estimates and compile.outcome == "ok" and f"{WHOLE}.miss" not in compile.lookups:
            total = sum(estimates.values())
            header_seconds = compile.header_time if compile.cache == "warm" else 0
            if (saved := total - rebuild_seconds(compile) - header_seconds) > 0:
                shares = {cache: saved * seconds / total for cache, seconds in estimates.items()}
                draft.facts.append(TimeSaved(saved, shares))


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


def rebuild_seconds(compile: Compile) -> float:
    """The C++ builds of a compile whose graphs all came from a cache."""
    return compile.build_time if compile.cache == "warm" else 0


def avoidable_seconds(compile: Compile) -> float:
    """What a hit would have spared a compile that missed.

    Dynamo traces in either case, and Inductor's C++ header is not kept in the cache's folder.
    """
    missed = {name.removesuffix(".miss") for name in compile.lookups if name.endswith(".miss")}
    if compile.kind in ("export", "aoti") or compile.outcome != "ok":
        return 0
    if WHOLE in missed:  # but a load traces nothing
        return max(compile.seconds - compile.stages.get("cache", 0) - compile.header_time, 0)
    stages = {"autotune"} if missed & {"autotune", "fx_graph"} else set()
    if "fx_graph.bypass" not in compile.lookups:
        stages |= {"aot_autograd"} if "aot_autograd" in missed else set()
        is_bundled = "aot_autograd" in missed and "fx_graph.disabled" in compile.lookups
        stages |= {"inductor", "kernel_compile"} if "fx_graph" in missed or is_bundled else set()
    seconds = sum(compile.stages.get(stage, 0) for stage in stages)
    return max(seconds - compile.header_time * ("kernel_compile" in stages), 0)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else ""


def _figure(value: Any) -> float:
    return value if isinstance(value, (int, float)) and 0 < value < 1e23 else 0


def _digests(components: Any) -> dict[str, str]:
    """One digest for each part of the key, from lines of the form `[hash] field: value`."""
    hashes: dict[str, list[str]] = defaultdict(list)
    fields = tuple(_PARTS)
    for line in components if isinstance(components, list) else ():
        if type(line) is str and (end := line.find("] ")) > 0:
            # Most of a key's thousand lines are settings, which need no closer look.
            name = line.startswith(fields, end + 2) and _FIELD.match(line, end + 2)
            hashes[_PARTS.get(name[0], "config") if name else "config"].append(line[1:end])
    return {part: short_digest(" ".join(found)) for part, found in hashes.items()}
