"""What one process found in its caches, and what it spent for lack of more."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from otel_pt2.facts.cache import EmptyCache, Lookup, avoidable_seconds, rebuild_seconds
from otel_pt2.facts.cache_writes import CacheFolder
from otel_pt2.facts.load import AOT_FUNCTION, CACHE_ARTIFACTS, Load
from otel_pt2.facts.mismatch import EngineKey, KeyMismatch, OtherKeys
from otel_pt2.model.bounded import Bounded
from otel_pt2.model.compiles import Compile
from otel_pt2.model.spans import SpanIds

MAX_COSTS = 1024
MAX_MISSES = 128


@dataclass(slots=True)
class Spending:
    first: Compile | None = None
    costs: dict[SpanIds, float] = field(default_factory=dict)

    def add(self, compile: Compile, seconds: float) -> None:
        if seconds and len(self.costs) < MAX_COSTS:
            self.first, self.costs[compile.ids] = self.first or compile, seconds

    @property
    def seconds(self) -> float:
        return math.fsum(self.costs.values())


class Caching:
    def __init__(self) -> None:
        self.was_empty = False  # and no remote cache or other key shows that one is kept
        self.load: Load | None = None  # the first that brought Inductor's output without binaries
        self.missed, self.rebuilt = Spending(), Spending()
        self.first: Compile | None = None  # that looked in the folder
        self.folder: CacheFolder | None = None
        self.misses: Bounded[str, tuple[Compile, Lookup]] = Bounded(MAX_MISSES)  # by key
        self.with_backward: Bounded[SpanIds | None, None] = Bounded(MAX_COSTS)  # forwards
        self.engine_key: EngineKey | None = None
        # By an engine's rejected load, the compile that took its place.
        self.replacements: dict[SpanIds, Compile] = {}
        self._last_of_engine: Compile | None = None

    def note(self, compile: Compile) -> None:
        is_helper = self._last_of_engine is not None and not compile.engine
        if not compile.is_late and not is_helper:
            is_remote = any("_remote." in name for name in compile.lookups)
            has_other = is_remote or compile.one(KeyMismatch) or compile.one(OtherKeys)
            is_engines_own = compile.engine and compile.kind == "load"
            was_empty = bool(self.was_empty or compile.one(EmptyCache))
            self.was_empty = was_empty and not has_other and not is_engines_own
        self._note_writes(compile)
        load = compile.one(Load)
        if load and load.result == "loaded" and load.source in (AOT_FUNCTION, CACHE_ARTIFACTS):
            self.load = self.load or load
        self.missed.add(compile, avoidable_seconds(compile))
        if compile.engine:
            self._note_engines(compile)
        elif self.load:
            self.rebuilt.add(compile, rebuild_seconds(compile))

    def _note_writes(self, compile: Compile) -> None:
        for folder in () if self.folder or compile.engine else compile.all(CacheFolder)[:1]:
            self.first, self.folder = compile, folder
        for lookup in compile.all(Lookup):
            if lookup.result == "miss" and lookup.key:
                self.misses.put(lookup.key, (compile, lookup))
        self.with_backward.put(compile.linked("forward"), None)

    def _note_engines(self, compile: Compile) -> None:
        last, self._last_of_engine = self._last_of_engine, compile
        self.engine_key = self.engine_key or compile.one(EngineKey)
        follows_rejection = last and last.outcome == "rejected" and compile.kind == "forward"
        if last and follows_rejection and len(self.replacements) < MAX_COSTS:
            self.replacements[last.ids] = compile
