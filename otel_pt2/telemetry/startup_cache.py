"""What a start-up compiled, under which key, and how much of it a full cache would have saved.

Starts with the same two digests could have shared one cache.
"""

from __future__ import annotations

from otel_pt2.facts.cache import WHOLE, CacheEntry, Lookup, avoidable_seconds
from otel_pt2.model.compiles import Compile
from otel_pt2.model.spans import Attributes
from otel_pt2.model.words import short_digest

MAX_GRAPHS = 4096


class StartupCache:
    def __init__(self) -> None:
        self.seconds = 0.0
        self._has_failed = False
        self._graphs: set[str] = set()
        self._environments: set[str] = set()

    def add(self, compile: Compile) -> None:
        self.seconds += avoidable_seconds(compile)
        self._has_failed |= compile.outcome in ("error", "interrupted")
        # An engine's key covers the graphs in it, which a warm start does not look up.
        cache = WHOLE if compile.engine else "fx_graph"
        for found in (*compile.all(Lookup), *compile.all(CacheEntry)):
            if found.cache == cache and found.digests and len(self._graphs) < MAX_GRAPHS:
                part = found.digests.get
                self._graphs.add(f"{part('graph')} {part('inputs')}")
                self._environments.add(f"{part('config')} {part('system')}")

    @property
    def labels(self) -> Attributes:
        """Empty if no key is known, or a compile failed: that one saved nothing, and is no hit."""
        parts = {"graphs": self._graphs, "environment": self._environments}
        return {
            f"pt2.startup.{name}": short_digest(" ".join(sorted(digests)))
            for name, digests in parts.items()
            if digests and not self._has_failed
        }
