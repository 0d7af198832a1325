"""Explains each large share of a run's compile time, and names its slowest kernels."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from otel_pt2.shared.diagnose.cost import PARTS, Share, shares_of
from otel_pt2.shared.facts.cost import LEAST_SECONDS, Cost
from otel_pt2.shared.facts.kernels import Kernel
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.model.stages import ONE_OFF

LEAST_SHARE, LEAST_ROW_SECONDS = 0.1, 1.0
HIGH_RATIO = 3  # few healthy models reach it

_SHORT, _UNSAMPLED = "short", "unsampled"
_OTHERS = {
    ONE_OFF: ("one-off set-up", "imports, the probe of the CPU, a C++ header: once in a process"),
    _SHORT: ("short compiles", "each took under half a second"),
    _UNSAMPLED: ("compiles without samples", "unexplained: a log or an older capture has none"),
    "autotune": ("tuning", "each choice of a kernel is timed"),
    "cudagraphs": ("CUDA graphs", "each is run and recorded"),
    "cache": ("the caches", "keys are hashed, and entries read and written"),
    "wait": ("waiting", "for the other ranks"),
    "inductor": ("the rest of Inductor", "unexplained"),
}

MOST_KERNELS = 10  # by each of the two times


@dataclass(slots=True)
class PartRow:
    part: str
    title: str
    seconds: float
    explanation: str

    @property
    def is_high(self) -> bool:
        return "times the usual" in self.explanation


def large_parts(compiles: list[Compile]) -> list[PartRow]:
    """Largest first."""
    by_ids: dict[SpanIds | None, Compile] = {each.ids: each for each in compiles}
    found: dict[str, list[Share]] = defaultdict(list)
    for each in compiles:
        for share in shares_of(each, by_ids):
            found[share.part].append(share)
        if not each.one(Cost):
            part = _SHORT if each.seconds < LEAST_SECONDS else _UNSAMPLED
            found[part].append(Share(part, each.seconds, 0, None, False))
    rows = [_row(part, shares) for part, shares in found.items()]
    least = max(LEAST_SHARE * sum(row.seconds for row in rows), LEAST_ROW_SECONDS)
    return sorted((row for row in rows if row.seconds > least), key=lambda row: -row.seconds)


def _row(part: str, shares: list[Share]) -> PartRow:
    seconds = sum(share.seconds for share in shares)
    largest = max(shares, key=lambda share: (share.ratio is not None, share.seconds))
    title, explanation = _OTHERS.get(part, (part, "unexplained"))
    title = PARTS[part].title if part in PARTS else title
    if largest.ratio is not None:
        nodes = f"{sum(share.size for share in shares):,} operations and inputs"
        explanation = f"usual for {nodes}"
        if largest.ratio >= HIGH_RATIO:
            explanation = f"up to {largest.ratio:,.0f} times the usual for {nodes}"
            explanation += "" if largest.is_excessive else "; unexplained"
    return PartRow(part, title, seconds, explanation)


@dataclass(slots=True)
class KernelRow:
    name: str
    origin: str
    cache: str
    compile_seconds: float = 0.0
    tune_seconds: float = 0.0
    choice: str = ""


def slowest_kernels(compiles: Sequence[Compile]) -> list[KernelRow]:
    rows: dict[object, KernelRow] = {}
    for each in compiles:
        for kernel in (found for found in each.all(Kernel) if not found.folded):
            # Inductor numbers each graph's kernels afresh. A user's has one name everywhere.
            graph = each.linked("forward") or each.ids
            key = kernel.name, None if kernel.origin == "user" else graph
            row = rows.setdefault(key, KernelRow(kernel.name, kernel.origin, kernel.cache))
            row.choice = kernel.best_config or row.choice
            if kernel.step == "tune":
                row.tune_seconds += kernel.seconds
            else:
                row.compile_seconds += kernel.seconds
    slowest = {
        *heapq.nlargest(MOST_KERNELS, rows, key=lambda key: rows[key].compile_seconds),
        *heapq.nlargest(MOST_KERNELS, rows, key=lambda key: rows[key].tune_seconds),
    }
    kept = (row for key, row in rows.items() if key in slowest)
    return sorted(kept, key=lambda row: -row.compile_seconds - row.tune_seconds)
