"""Whether two runs returned the same."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from otel_pt2.trial.measurement import JobRun, Returned

TOLERANCE = 1e-4  # of a tensor's norm
MOST_ROUNDING = 0.05  # what other kernels in half precision can explain


class Mismatch(NamedTuple):
    words: str
    may_be_the_kernels: bool  # Inductor's own rounding, or its own random numbers


def has_outputs(run: JobRun) -> bool:
    """Weights that never change say nothing about the calls."""
    return any(
        each.digests and (not each.are_weights or each.digests != calls[0].digests)
        for calls in run.outputs.values()
        for each in calls
    )


def has_same_calls(before: JobRun, after: JobRun) -> bool:
    return before.outputs.keys() <= after.outputs.keys()


def first_mismatch(before: JobRun, after: JobRun) -> Mismatch | None:
    found: list[tuple[int, Mismatch]] = []
    drew = any(each.drew for calls in before.outputs.values() for each in calls)
    for (rank, label), old in before.outputs.items():
        new, name = after.outputs.get((rank, label), []), label.rpartition("#")[0]
        for number, pair in enumerate(zip(old, new, strict=False), 1):
            if (share := _difference(*pair)) > TOLERANCE:
                how = f"by {share:.2%}" if math.isfinite(share) else "in shape, type or value"
                words = f"call {number:,} of {name} differs {how}"
                found.append((number, Mismatch(words, drew or share < MOST_ROUNDING)))
                break
        # A run that was stopped may lack the last calls of all but its most frequent function.
        if len(old) != len(new) and "finished" in (before.ending, after.ending):
            words = f"{name} was called {len(new):,} times, in place of {len(old):,}"
            found.append((min(len(old), len(new)) + 1, Mismatch(words, drew)))
    return min(found)[1] if found else None


def _difference(old: Returned, new: Returned) -> float:
    if len(old.digests) != len(new.digests):
        return math.inf
    return max(map(_share_of_norm, old.digests, new.digests), default=0)


def _share_of_norm(old: list[Any], new: list[Any]) -> float:
    if old[0] != new[0]:
        return math.inf
    scale = max(abs(number) for number in (*old[1:], *new[1:], 1e-6))
    return float(max(abs(a - b) for a, b in zip(old[1:], new[1:], strict=True)) / scale)
