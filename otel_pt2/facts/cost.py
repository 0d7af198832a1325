"""Which part of the compiler a compile's time went to, and how fast this machine was then."""

from __future__ import annotations

import re
import time
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from otel_pt2.facts.cpu_probe import probe_seconds
from otel_pt2.facts.parsing import Draft, Parser
from otel_pt2.model.compiles import Fact
from otel_pt2.model.events import GraphCaptured, WorkSampled
from otel_pt2.model.stages import COMPUTING, ONE_OFF, SYMBOLIC, traits_of
from otel_pt2.model.stored import SECONDS, stored, stored_under

LEAST_SECONDS = 0.5  # a shorter compile has too few samples

# Within a stage, by the phase's name. Any other phase's part is its stage.
_PARTS = {
    "partitioning": r"min_cut",
    "passes": r"_recursive_\w+_passes|pass\.",
    "lowering": r"GraphLowering\.run",
    "code_generation": r"Scheduler\.codegen|\w*Wrapper\w*\.generate",
    "scheduling": r"Scheduler\.",
}
_PART = re.compile("|".join(f"(?P<{name}>{rule})" for name, rule in _PARTS.items()))


@dataclass(slots=True)
class Cost(Fact):
    """Only a job knows it. The parts add up to the compile's time."""

    MARKER = "pt2.cost.yardstick"

    yardstick: float = stored(MARKER, 0.0, always=True)  # seconds of CPU for fixed work
    cpu_share: float = stored("pt2.cost.cpu_share", 1.0, always=True)  # of the computing stages
    size: int = stored("pt2.cost.size", 0)  # operations, with those of subgraphs, and inputs
    parts: Mapping[str, float] = stored_under("pt2.cost.part.", SECONDS)


class CostParser(Parser):
    EVENTS = (WorkSampled, GraphCaptured)

    def take(self, event: WorkSampled | GraphCaptured, draft: Draft, phases: Sequence[str]) -> None:
        notes = draft.notes.setdefault(CostParser, defaultdict(Counter))
        if isinstance(event, GraphCaptured):
            notes[None].update(size=event.size, dynamic=event.is_dynamic)
        else:
            notes[traits_of(phases[-1]).family][event.work] += event.weight

    def finish(self, draft: Draft) -> None:
        compile, notes = draft.compile, draft.notes.get(CostParser)
        if not notes or compile.cpu_time is None or compile.seconds < LEAST_SECONDS:
            return
        parts: dict[str, float] = defaultdict(float)
        for (family, stage, _), seconds in draft.spent.items():
            found, samples = _PART.match(family), notes[family]
            part = found.lastgroup if found and found.lastgroup else stage
            shares = {work: weight / samples.total() for work, weight in samples.items()}
            for work, share in (shares or {"": 1}).items():
                # Inductor does its index arithmetic in SymPy for fixed sizes too.
                is_apart = work == ONE_OFF or (work == SYMBOLIC and notes[None]["dynamic"])
                parts[work if is_apart else part] += seconds * share
        parts["kernel_compile"] -= (header := min(compile.header_time, parts["kernel_compile"]))
        parts[ONE_OFF] += header
        wall = sum(compile.stages.get(stage, 0) for stage in COMPUTING) - probe_seconds(compile)
        share = min(compile.cpu_time / wall, 1) if wall > 0 else 1
        shown = {part: round(seconds, 3) for part, seconds in parts.items() if seconds >= 0.001}
        draft.facts.append(Cost(_yardstick(), round(share, 3), notes[None]["size"], shown))


def _yardstick() -> float:
    """Calls and small objects, as most of the compiler is. It takes about a millisecond."""
    times = []
    for _ in range(3):
        started = time.thread_time()
        for number in range(400):
            "".join(sorted({f"{number}": number, "x": (number,)}, key=len))
        times.append(time.thread_time() - started)
    return round(min(times), 7)
