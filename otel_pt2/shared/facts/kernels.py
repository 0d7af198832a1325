"""Triton and C++ kernels: what each took to compile, what tuning chose, and the copies kept."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model.code import NOWHERE, SourceLine
from otel_pt2.shared.model.compiles import Fact, Measurement, Metric
from otel_pt2.shared.model.events import TimedEvent
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import clean_text
from otel_pt2.shared.model.stored import LINE, stored

ORIGIN, CACHE = "pt2.kernel.origin", "pt2.kernel.cache"
KERNELS = Metric("pt2.kernels", "{kernel}", "Kernels compiled", (ORIGIN, CACHE))
KERNEL_TIME = Metric("pt2.kernel.time", "s", "Their time, summed over workers", (ORIGIN, CACHE))

CPP = "cpp"  # the origin of one that Inductor wrote in C++
CHOICES = "autotune_choices_stats"  # where max-autotune puts its result, as JSON

COPIED_TENSORS = Metric(
    "pt2.reinplace.missed",
    "{tensor}",
    "Tensors copied that might have been mutated",
)
COPIED_BYTES = Metric("pt2.reinplace.missed_bytes", "By", "The size of those copies")


class Kernel(Fact):
    """One kernel's compile or its tuning. Without a name, it sums several."""

    MARKER = "pt2.kernel.step"

    step: str = stored(MARKER)  # "compile" or "tune"
    name: str = stored("pt2.kernel.name")
    origin: str = stored(ORIGIN)
    cache: str = stored(CACHE)
    seconds: float = stored("pt2.kernel.time", 0.0, always=True)
    configs: int = stored("pt2.kernel.configs", 0)
    best_config: str = stored("pt2.kernel.best_config")
    best_time: float = stored("pt2.kernel.best_time", 0.0)
    folded: int = stored("pt2.kernel.folded", 0)

    @property
    def count(self) -> int:
        return self.folded or 1

    def measure(self) -> Iterable[Measurement]:
        if self.step == "compile":
            yield KERNELS, (self.origin, self.cache), self.count
            yield KERNEL_TIME, (self.origin, self.cache), self.seconds


class WorkerPool(Fact):
    """On a root whose kernels Inductor compiled."""

    MARKER = "pt2.compile.workers"

    workers: int = stored(MARKER, 0, always=True)
    cores: int = stored("pt2.compile.cores", 0)


class WorkerStates(Fact):
    MARKER = "pt2.stall.workers"

    lines: tuple[str, ...] = stored(MARKER, ())


class KernelTimed(TimedEvent):
    """Its time is when the work ended, or when a worker's result was taken."""

    kernel: Kernel
    pool: WorkerPool | None = None  # if Inductor compiled it


class PoolParser(Parser):
    EVENTS = (KernelTimed,)

    def take(self, event: KernelTimed, draft: Draft, phases: Sequence[str]) -> None:
        if event.pool and not draft.all(WorkerPool):
            draft.facts.append(event.pool)


def tuned(
    name: str, origin: str, cache: str, duration_ns: int, configs: int, best: str, best_ms: float
) -> Kernel:
    best_time = best_ms / 1e3 if 0 < best_ms < math.inf else 0.0  # a failed config takes forever
    return Kernel("tune", name, origin, cache, duration_ns / 1e9, configs, best, best_time)


def template_choice(duration_ns: int, metadata: Mapping[str, Any]) -> Kernel | None:
    """Max-autotune's winner, from the metadata at the end of its phase."""
    try:
        found = json.loads(metadata[CHOICES])
        name, configs = str(found["best_kernel"]), int(found["num_choices"])
        config, best_ms = str(found.get("best_kernel_desc", "")), float(found["best_time"])
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError):
        count_dropped("value", "unreadable")
        return None
    return tuned(clean_text(name), "inductor", "miss", duration_ns, configs, config, best_ms)


class KeptCopy(Fact):
    EVENT = "pt2.reinplace.missed"

    operator: str = stored("pt2.reinplace.operator")
    tensors: int = stored("pt2.reinplace.tensors", 0)
    size: int = stored("pt2.reinplace.bytes", 0, always=True)
    line: SourceLine = stored("pt2.reinplace.user_line", NOWHERE, LINE)

    def measure(self) -> Iterable[Measurement]:
        return [(COPIED_TENSORS, (), self.tensors), (COPIED_BYTES, (), self.size)]


def kept_copy(operator: str, tensors: int, size: int, stack: str, redactor: Redactor) -> KeptCopy:
    return KeptCopy(operator, tensors, size, redactor.users_line_in(stack))
