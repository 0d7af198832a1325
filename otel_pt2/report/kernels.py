"""The kernels that took longest to compile, and to tune."""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from dataclasses import dataclass

from otel_pt2.facts.kernels import Kernel
from otel_pt2.model.compiles import Compile

MOST_KERNELS = 10  # by each of the two times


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
