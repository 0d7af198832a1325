"""What rules need to know of the whole process, beyond one target."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from otel_pt2.shared.facts.cache import CacheFolder, Lookup
from otel_pt2.shared.facts.cache_keys import (
    EmptyCache,
    EngineKey,
    KeyComponents,
    KeyMismatch,
    OtherKeys,
)
from otel_pt2.shared.facts.graph import operations_in
from otel_pt2.shared.facts.load import AOT_FUNCTION, CACHE_ARTIFACTS, Load
from otel_pt2.shared.facts.record import ChangedSettings
from otel_pt2.shared.facts.savings import avoidable_seconds, rebuild_seconds
from otel_pt2.shared.facts.wrapper import CompiledAt, Offered
from otel_pt2.shared.model import features
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.code import Place, is_users
from otel_pt2.shared.model.compiles import Compile, Fact, Phase
from otel_pt2.shared.model.engines import CONFIG
from otel_pt2.shared.model.spans import SpanIds

MAX_COSTS = 1024
MAX_MISSES = 128

MAX_ENTRIES = 256  # of each table
MAX_MARKERS = 1024  # a full disk adds one with each compile
MAX_REPEATS = 64  # first compiles of one function

_F = TypeVar("_F", bound=Fact)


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


class Job:
    """`earlier` is the last run of the same job, where one is at hand."""

    def __init__(self, torch_version: str = "", earlier: Job | None = None) -> None:
        release = tuple(map(int, re.findall(r"\d{1,4}", torch_version)[:2]))
        is_recent = release >= features.ALL_SINCE
        assumed = features.ALL if is_recent else features.OLDEST
        self.features = features.working(assumed, torch_version)
        self.earlier = earlier
        self.engine = ""  # the serving engine that this process belongs to
        self.caching = Caching()
        self.key_components: Mapping[str, str] = {}
        self.settings: Mapping[str, object] = {}
        self.uses_compiled_autograd = False
        self.warmup_done_ns: int | None = None  # when the job called `warmup_done()`
        self.is_warming_up = False  # it is still running, and may yet call that
        self._with_cuda_graphs: set[str] = set()  # digests of settings
        self._first_function: tuple[Place, str] | None = None
        self.has_one_function = True  # a setting by an input's name can reach no other
        self.markers: deque[Phase] = deque(maxlen=MAX_MARKERS)
        self.last_forward: Compile | None = None
        self.first_backward_at = Place()  # the user's line that ran the first backward
        self.has_error = False  # a compile raised into the job
        self.labels: Bounded[str, None] = Bounded(MAX_ENTRIES)  # of what used a cache
        self.productive: Bounded[Place, None] = Bounded(MAX_ENTRIES)  # wrappers that gave a graph
        # By a frame's place: the functions that were compiled through it.
        self.sharing: Bounded[Place, dict[str, None]] = Bounded(MAX_ENTRIES)
        self.first_versions: Bounded[object, list[Compile]] = Bounded(MAX_ENTRIES // 8)

    @property
    def state(self) -> object:
        """When this changes, a target's findings may change with no compile of its own."""
        replaced = len(self.caching.replacements)
        return self.warmup_done_ns, self.is_warming_up, self.has_one_function, self.engine, replaced

    def marked(self, kind: type[_F]) -> list[tuple[Phase, _F]]:
        """The facts of that kind that belong to no compile, each with its span."""
        return [(m, fact) for m in self.markers for fact in m.facts if isinstance(fact, kind)]

    def uses_cuda_graphs(self, compile: Compile) -> bool:
        return compile.config_digest in self._with_cuda_graphs

    def key_changes(self, earlier: Job) -> dict[str, tuple[str, str]]:
        """The components of cache keys that differ from that run's, each as it was and as it is."""
        if (was := earlier.caching.engine_key) and (now := self.caching.engine_key):
            parts = dict.fromkeys(_differences(was.parts, now.parts, ""), ("", ""))
            flags = _differences(was.flags, now.flags, "the default") if CONFIG in parts else {}
            return flags | {
                name: pair for name, pair in parts.items() if name != CONFIG or not flags
            }
        changed = _differences(earlier.key_components, self.key_components, "")
        if "inductor_config" in changed:  # it is one digest, but the settings may say more
            settings = _differences(earlier.settings, self.settings, "the default")
            if named := {k: v for k, v in settings.items() if k.startswith(("inductor.", "env."))}:
                del changed["inductor_config"]
                changed |= named
        return changed

    def note(self, compile: Compile) -> None:
        self.uses_compiled_autograd |= compile.kind == "compiled_autograd"
        self.engine = self.engine or compile.engine
        self.caching.note(compile)
        self.has_error |= compile.outcome == "error"
        if compile.kind == "backward" and not self.first_backward_at.line:
            self.first_backward_at = compile.function.call_site
        if offered := compile.one(Offered):
            self.features = offered.features
        if not self.key_components and (components := compile.one(KeyComponents)):
            self.key_components = components.values
        if settings := compile.one(ChangedSettings):
            self.settings = self.settings or settings.values
            has_room = len(self._with_cuda_graphs) < MAX_ENTRIES
            if has_room and settings.values.get("inductor.triton.cudagraphs"):
                self._with_cuda_graphs.add(compile.config_digest)
        if compile.kind == "forward":
            self.last_forward, function = compile, (compile.function.place, compile.label)
            if not compile.function.module and not compile.function.resume_line:
                labels = self.sharing.get(function[0], {})
                labels |= {compile.label: None} if len(labels) < MAX_REPEATS else {}
                self.sharing.put(function[0], labels)
            self._first_function = self._first_function or function
            self.has_one_function &= function == self._first_function
        if compile.lookups:
            self.labels.put(compile.label, None)
        if (wrapper := compile.one(CompiledAt)) and operations_in(compile):
            self.productive.put(wrapper.line.place, None)
            if not wrapper.is_nested and not compile.is_recompile:
                place = compile.function.place if is_users(compile.function.file) else None
                key = wrapper.line.place, compile.label, place
                self.first_versions.put(
                    key, [*self.first_versions.get(key, ()), compile][:MAX_REPEATS]
                )


def _differences(
    was: Mapping[str, object], now: Mapping[str, object], absent: str
) -> dict[str, tuple[str, str]]:
    """Without a word for what is `absent`, only what both have is compared."""
    pairs = {
        name: (str(was.get(name, absent)), str(now.get(name, absent))) for name in {**was, **now}
    }
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1] and all(pair)}
