"""Says, for each cache miss that the earlier run did not have, which part of the key changed."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import combinations

from otel_pt2.desk.diff.matching import Identify, Match
from otel_pt2.shared.facts.cache import CacheEntry, Lookup
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.summary.run import Run

_OUTER = "aot_autograd"  # a hit in it leaves no lookup in the FX graph cache
_PARTS = ("graph", "inputs", "config", "system")
_CHOICES = [choice for size in range(len(_PARTS), -1, -1) for choice in combinations(_PARTS, size)]


@dataclass(slots=True)
class NewMiss:
    function: str
    cache: str
    misses: int
    why: str  # "key_changed", "same_key" or "new_lookup"
    changed_parts: list[str]


class _Earlier:
    """What one function looked up in the earlier run."""

    def __init__(self, before: Run, after: Run) -> None:
        self._before, self._after = before, after
        self.lookups: dict[str, dict[str, Lookup]] = defaultdict(dict)  # by cache and key
        self._facts: dict[str, set[object]] = defaultdict(set)
        # By cache, and then by each choice of parts: the digests that those parts had together.
        self._seen: dict[str, dict[tuple[str, ...], set[object]]] = defaultdict(
            lambda: defaultdict(set)
        )
        self._known_parts: dict[str, set[str]] = defaultdict(set)
        self._was_covered = False

    def add(self, each: Compile) -> None:
        for part, value in _facts(self._before, each).items():
            self._facts[part].add(value)
        for found in (*each.all(Lookup), *each.all(CacheEntry)):
            self._known_parts[found.cache].update(found.digests)
            for choice in _CHOICES if found.digests else ():
                self._seen[found.cache][choice].add(tuple(map(found.digests.get, choice)))
        for lookup in each.all(Lookup):
            # Of one key's lookups the first counts: after a miss, later ones hit its entry.
            if lookup.key:
                self.lookups[lookup.cache].setdefault(lookup.key, lookup)
                self._was_covered |= (lookup.cache, lookup.result) == (_OUTER, "hit")

    def explain(self, each: Compile, miss: Lookup) -> tuple[str, list[str]] | None:
        """None if the miss is not new, or if the outer cache's miss already says why."""
        known = self.lookups[miss.cache]
        if miss.key in known:
            return None if known[miss.key].result == "miss" else ("same_key", [])
        if known:
            return "key_changed", self._changed_parts(each, miss)
        return None if self._was_covered else ("new_lookup", [])

    def _changed_parts(self, each: Compile, miss: Lookup) -> list[str]:
        """Newer PyTorch gives no parts for the outer key, which covers what the inner one does."""
        for lookup in (miss, *each.all(Lookup)):
            if lookup.digests and (seen := self._seen.get(lookup.cache)):
                # The most parts that any one earlier key had the same.
                same = next(c for c in _CHOICES if tuple(map(lookup.digests.get, c)) in seen[c])
                shared = self._known_parts[lookup.cache] & lookup.digests.keys()
                return [part for part in _PARTS if part in shared and part not in same]
        # A bundled cache entry holds no inner key, but a run still has its settings and version.
        now = _facts(self._after, each) if self._before.source == self._after.source else {}
        return [part for part, value in now.items() if value and value not in self._facts[part]]


def find_new_misses(before: Run, after: Run, identify: Identify) -> list[NewMiss]:
    earlier: dict[Match, _Earlier] = defaultdict(lambda: _Earlier(before, after))
    for each in before.compiles:
        earlier[identify(each)].add(each)
    found: dict[tuple[object, ...], NewMiss] = {}
    seen = set()  # ranks miss on the same key
    for each in after.compiles:
        function = identify(each)
        for lookup in each.all(Lookup):
            if lookup.result != "miss" or (function, lookup.cache, lookup.key) in seen:
                continue
            seen.add((function, lookup.cache, lookup.key))
            if explained := earlier[function].explain(each, lookup):
                why, parts = explained
                miss = NewMiss(each.label.removeprefix("backward "), lookup.cache, 0, why, parts)
                found.setdefault((function, lookup.cache, why, *parts), miss).misses += 1
    return list(found.values())


def _facts(run: Run, each: Compile) -> dict[str, object]:
    return {
        "config": each.config_digest,
        "system": run.process_of[each.ids].resource.get(names.TORCH_VERSION),
    }
