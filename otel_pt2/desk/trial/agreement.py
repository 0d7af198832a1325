"""Whether two runs returned the same."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from otel_pt2.desk.trial.measurement import JobRun, Returned

TOLERANCE = 1e-4  # of a tensor's norm
MOST_ROUNDING = 0.05  # what other kernels in half precision can explain
NOISE_FACTOR = 10  # two runs give one sample of the noise, and a third may have more


class Mismatch(NamedTuple):
    words: str
    may_be_the_kernels: bool  # Inductor's own rounding, or its own random numbers


class Leeway(NamedTuple):
    tolerance: float = TOLERANCE
    share: float = 1  # of each function's calls, from the first on, that can be compared


_EXACT = Leeway()


def has_outputs(run: JobRun) -> bool:
    """Weights that never change say nothing about the calls."""
    return any(
        each.digests and (not each.are_weights or each.digests != calls[0].digests)
        for calls in run.outputs.values()
        for each in calls
    )


def has_same_calls(before: JobRun, after: JobRun) -> bool:
    return before.outputs.keys() <= after.outputs.keys()


def leeway_of(run: JobRun, repeat: JobRun) -> Leeway:
    """How closely a job repeats itself, and for how long. Noise grows until two runs part."""
    differences = list(_differences(run, repeat))
    parted = (at for at, share in differences if share * NOISE_FACTOR > MOST_ROUNDING)
    end = min(parted, default=math.inf)
    noise = max((share for at, share in differences if at < end), default=0)
    # A third run may part sooner than these two did.
    return Leeway(max(TOLERANCE, NOISE_FACTOR * noise), min(end / 2, 1))


def _differences(before: JobRun, after: JobRun) -> Iterator[tuple[float, float]]:
    """Of each call: the share of its function's calls that came before it, and its difference."""
    for key, old in before.outputs.items():
        for number, share in enumerate(map(_difference, old, after.outputs.get(key, []))):
            yield number / len(old), share


def first_mismatch(before: JobRun, after: JobRun, leeway: Leeway = _EXACT) -> Mismatch | None:
    found: list[tuple[int, Mismatch]] = []
    drew = any(each.drew for calls in before.outputs.values() for each in calls)
    for (rank, label), old in before.outputs.items():
        new, name = after.outputs.get((rank, label), []), label.rpartition("#")[0]
        compared = old[: math.ceil(len(old) * leeway.share)]
        for number, share in enumerate(map(_difference, compared, new), 1):
            if share > leeway.tolerance:
                how = f"by {share:.2%}" if math.isfinite(share) else "in shape, type or value"
                words = f"call {number:,} of {name} differs {how}"
                found.append((number, Mismatch(words, drew or share < MOST_ROUNDING)))
                break
        # A run that was stopped may lack the last calls of all but its most frequent function.
        is_whole = before.has_run and "finished" in (before.ending, after.ending)
        if len(old) != len(new) and is_whole and leeway.share == 1:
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
