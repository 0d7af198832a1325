"""What one process found in its caches, and what it spent for lack of more."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from otel_pt2.facts.cache import EmptyCache, avoidable_seconds, rebuild_seconds
from otel_pt2.facts.load import AOT_FUNCTION, CACHE_ARTIFACTS, Load
from otel_pt2.facts.mismatch import KeyMismatch
from otel_pt2.model.compiles import Compile
from otel_pt2.model.spans import SpanIds

MAX_COSTS = 1024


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

    def note(self, compile: Compile) -> None:
        has_other = compile.one(KeyMismatch) or any("_remote." in name for name in compile.lookups)
        self.was_empty = bool(self.was_empty or compile.one(EmptyCache)) and not has_other
        load = compile.one(Load)
        if load and load.result == "loaded" and load.source in (AOT_FUNCTION, CACHE_ARTIFACTS):
            self.load = self.load or load
        self.missed.add(compile, avoidable_seconds(compile))
        if self.load and not compile.engine:
            self.rebuilt.add(compile, rebuild_seconds(compile))
