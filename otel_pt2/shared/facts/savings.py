"""What a cache saved a compile, and what it could have."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field

from otel_pt2.shared.facts.cache import NAME, TIME_SAVED, WHOLE, CacheParser
from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.compiles import Compile, Fact, Measurement, Metric
from otel_pt2.shared.model.events import CppCompiled
from otel_pt2.shared.model.stored import stored

SAVED = Metric(TIME_SAVED, "s", "PyTorch's estimate of the time saved", (NAME,), limit=12)


class TimeSaved(Fact):
    """The sum over a compile's hits, without what it had to build again."""

    MARKER = TIME_SAVED

    seconds: float = stored(TIME_SAVED, 0.0)
    by_cache: Mapping[str, float] = field(default_factory=dict, compare=False)

    def measure(self) -> Iterable[Measurement]:
        return [(SAVED, (cache,), seconds) for cache, seconds in self.by_cache.items()]


class SavingsParser(Parser):
    """It finishes after `CacheParser`, whose estimates it corrects."""

    EVENTS = (CppCompiled,)

    def take(self, event: CppCompiled, draft: Draft, phases: Sequence[str]) -> None:
        if event.is_header:
            draft.compile.header_time += event.seconds
        else:
            draft.compile.build_time += event.seconds

    def finish(self, draft: Draft) -> None:
        # Several threads may have built at once.
        compile, most = draft.compile, draft.compile.stages.get("kernel_compile", 0)
        compile.header_time = min(compile.header_time, most)
        compile.build_time = min(compile.build_time, most - compile.header_time)
        # A compile that failed used nothing, and a load that was rejected has spent what it saved.
        estimates = draft.notes.get(CacheParser)
        if estimates and compile.outcome == "ok" and f"{WHOLE}.miss" not in compile.lookups:
            total = sum(estimates.values())
            header_seconds = compile.header_time if compile.cache == "warm" else 0
            if (saved := total - rebuild_seconds(compile) - header_seconds) > 0:
                shares = {cache: saved * seconds / total for cache, seconds in estimates.items()}
                draft.facts.append(TimeSaved(saved, shares))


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
