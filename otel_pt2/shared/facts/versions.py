"""Compares a new version of a function with the cached ones.

PyTorch names only the first guard that failed. A job has all the guards of each version, so it
compares those. A log, and a recompile at the limit, have only PyTorch's word.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from otel_pt2.shared.facts.aspects import SHAPES, TRAINING, Aspect, Value, dimensions, is_number
from otel_pt2.shared.facts.changes import Change
from otel_pt2.shared.facts.guard_history import GuardHistory, Version
from otel_pt2.shared.facts.guard_text.checks import Checked, checks_of
from otel_pt2.shared.facts.guard_text.conditions import condition_of
from otel_pt2.shared.facts.guard_text.failures import FailedGuard
from otel_pt2.shared.facts.guard_text.sources import Source, whole_source
from otel_pt2.shared.model.events import TensorSizes, Traced
from otel_pt2.shared.model.redaction import Redactor

MAX_TRIED = 8  # earlier versions, against the conditions of a new one
MAX_CONDITIONS = 200
MAX_COMPARED = 500  # of the guards, and of the tensors, in which two versions differ


class Difference(NamedTuple):
    guard: FailedGuard
    changes: Sequence[tuple[str, Change]] = ()  # each with PyTorch's name for its source
    is_other_instance: bool = False
    serves_earlier: bool | None = None
    unmet: Sequence[str] = ()  # the new version's guards that earlier sizes fail


def nearest_version(
    history: GuardHistory,
    new: Version,
    traced: Traced,
    failed: Sequence[FailedGuard],
    redactor: Redactor,
) -> Difference | None:
    """The difference from the one that differs least."""
    found, sizes = list[Difference](), list[dict[str, float]]()
    for guard in failed:
        if old := history.get(guard.version):
            changes = list(_differences(old, new, redactor))
            changes = _with_keywords(changes, guard, old, new, redactor)
            found.append(Difference(guard, changes, old.instance != new.instance))
            if len(sizes) < MAX_TRIED and _differs_in_dynamic_sizes(changes, traced):
                sizes.append(_sizes_of(old, changes))
    nearest = min(found, key=_distance, default=None)
    if nearest is None or not sizes:
        return nearest
    unmet = _first_unmet(traced.conditions, sizes)
    distinct = list(dict.fromkeys(filter(None, unmet)))
    return nearest._replace(serves_earlier=None in unmet, unmet=distinct)


def stays_fixed(key: str, change: Change, traced: Traced) -> bool:
    """PyTorch made no symbol for a size that changed. It never does for 0 and 1."""
    is_size = change.aspect is Aspect.SIZE and change.after not in (0, 1) and key in traced.tensors
    return is_size and change.dimension not in traced.tensors[key][2]


def _differs_in_dynamic_sizes(changes: Sequence[tuple[str, Change]], traced: Traced) -> bool:
    return all(
        (change.aspect is Aspect.VALUE and key in traced.numbers)
        or (
            change.aspect is Aspect.SIZE
            and not (change.is_about_size_one or stays_fixed(key, change, traced))
        )
        for key, change in changes
    )


def _sizes_of(version: Version, changes: Sequence[tuple[str, Change]]) -> dict[str, float]:
    """By their names in guards. Strides are left out, since they follow from the sizes."""
    found = {key: value for key, (value, _) in version.numbers.items()}
    for key, change in changes:
        if change.aspect is Aspect.VALUE and is_number(change.before):
            found[key] = change.before  # type: ignore[assignment]
    for key, (sizes, _, _) in version.tensors.items():
        found.update((f"{key}.size()[{index}]", size) for index, size in enumerate(sizes))
    return found


def _first_unmet(guards: Sequence[str], sizes: list[dict[str, float]]) -> list[str | None]:
    """For each set of sizes, the first guard that it fails."""
    on_sizes = (guard for guard in guards if ".stride()" not in guard.partition("  #")[0])
    conditions = {guard: condition_of(guard) for guard in islice(on_sizes, MAX_CONDITIONS)}
    return [
        next((guard for guard, condition in conditions.items() if condition.fails_for(each)), None)
        for each in sizes
    ]


def _differences(old: Version, new: Version, redactor: Redactor) -> Iterator[tuple[str, Change]]:
    """What only one of the two versions checks lies on a path that the other did not take."""
    was, now = _own_checks(old, new, redactor), _own_checks(new, old, redactor)
    resized = (key for key, sizes in old.tensors.items() if new.tensors.get(key, sizes) != sizes)
    tensors, modes = set(islice(resized, MAX_COMPARED)), {}
    for key in sorted((was.keys() & now.keys()) | tensors):
        changes = list(_check_changes(was[key], now[key]))
        if key in tensors:
            source = whole_source(redactor.tokens(key))
            changes += _size_changes(
                source, old.tensors[key], new.tensors[key], old.branches_on_size
            )
        for change in changes:
            if change.aspect is Aspect.MODE:  # each tensor shows it
                modes[change.source] = change
            elif not (change.aspect is Aspect.VALUE and old.numbers.get(key, (0, False))[1]):
                yield key, change
    if old.training != new.training:
        before, after = ("None" if each is None else each for each in (old.training, new.training))
        modes[TRAINING] = Change(Aspect.MODE, TRAINING, before, after)
    yield from (("", modes[mode]) for mode in sorted(modes))


def _with_keywords(
    changes: list[tuple[str, Change]],
    guard: FailedGuard,
    old: Version,
    new: Version,
    redactor: Redactor,
) -> list[tuple[str, Change]]:
    """A guard on `**kwargs` tells only of its length, so this names the arguments that differ."""
    keys = sorted(set(old.keywords) ^ set(new.keywords))
    holder = keys[0].rpartition("[")[0] if keys else None
    if holder not in (guard.check.key, *(key for key, _ in changes)):
        return changes
    found = [(key, change) for key, change in changes if key != holder]
    for key in keys:
        states = ("present", "absent") if key in old.keywords else ("absent", "present")
        found.append((key, Change(Aspect.PRESENCE, whole_source(redactor.tokens(key)), *states)))
    return found


def _own_checks(
    version: Version, other: Version, redactor: Redactor
) -> dict[str, dict[Aspect, Checked]]:
    """By source, those that the other version lacks."""
    found: dict[str, dict[Aspect, Checked]] = defaultdict(dict)
    shared = set(other.guards)
    for guard in sorted(islice((g for g in version.guards if g not in shared), MAX_COMPARED)):
        for check in checks_of(guard, redactor):
            found[check.key][check.aspect] = check  # a tensor's class is in two; the plain one last
    for key, (value, _) in islice(version.numbers.items(), MAX_COMPARED):
        if other.numbers.get(key) != version.numbers[key]:
            source = whole_source(redactor.tokens(key))
            found[key][Aspect.VALUE] = Checked(Aspect.VALUE, source, value, key=key)
    return found


def _check_changes(was: dict[Aspect, Checked], now: dict[Aspect, Checked]) -> Iterator[Change]:
    kinds = _kind_of(was), _kind_of(now)
    if was and now and kinds.count("None") == 1:
        yield Change(Aspect.TYPE, next(iter(was.values())).source, *kinds)
        return
    for aspect in (each for each in was if each in now):
        old, new = was[aspect], now[aspect]
        if aspect is Aspect.TYPE and old.expected == new.expected:
            if old.exact and new.exact and old.exact != new.exact:  # two classes of one name
                yield Change(Aspect.IDENTITY, old.source, old.expected, new.expected)
        elif not _is_same(old, new):
            yield Change(aspect, old.source, old.expected, new.expected)


def _kind_of(checks: dict[Aspect, Checked]) -> Value:
    known = checks.get(Aspect.TYPE) or checks.get(Aspect.VALUE)
    return known.expected if known else "an object"


def _is_same(old: Checked, new: Checked) -> bool:
    if is_number(old.expected) and is_number(new.expected):
        # A float that has been a symbol comes back with fewer digits.
        is_float = float in (type(old.expected), type(new.expected))
        one, other = float(old.expected), float(new.expected)
        return math.isclose(one, other, rel_tol=1e-12) if is_float else old.expected == new.expected
    return (old.expected, old.exact) == (new.expected, new.exact)


def _size_changes(
    source: Source, was: TensorSizes, now: TensorSizes, branches: bool
) -> Iterator[Change]:
    (sizes, strides, dynamic), (new_sizes, new_strides, _) = was, now
    before, after = _layout(sizes, strides), _layout(new_sizes, new_strides)
    if before != after:
        yield Change(Aspect.STRIDE, source, before[0], after[0])
    if len(sizes) != len(new_sizes):
        yield Change(Aspect.RANK, source, dimensions(len(sizes)), dimensions(len(new_sizes)))
        return
    for index, (old, new) in enumerate(zip(sizes, new_sizes, strict=True)):
        if index in dynamic and new in (0, 1):
            yield Change(Aspect.SIZE_ONE, source, old, new, index, is_pinned=branches)
        elif index not in dynamic and old != new:
            yield Change(Aspect.SIZE, source, old, new, index)


def _layout(sizes: Sequence[int], strides: Sequence[int]) -> tuple[str, list[int]]:
    """How a tensor lies in memory, apart from its sizes, and the order of a permuted one."""
    steps = enumerate(zip(strides, sizes, strict=True))
    axes = sorted((step, size, index) for index, (step, size) in steps if size > 1)
    expected = 1
    for step, size, _ in axes:
        if step != expected:
            return "expanded" if step == 0 else "a slice", []
        expected *= size
    order = [index for *_, index in reversed(axes)]
    return ("contiguous", []) if order == sorted(order) else ("permuted", order)


def _distance(found: Difference) -> tuple[int, int]:
    others = sum(change.aspect not in SHAPES for _, change in found.changes)
    is_unexplained = found.guard.check.aspect.cause != "shape" and not others
    return others + is_unexplained, len(found.changes) + found.is_other_instance
