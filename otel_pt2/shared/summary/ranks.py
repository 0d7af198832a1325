"""Finds the ranks that did not do what most ranks did. The others wait for them."""

import statistics
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from otel_pt2.shared.facts.record import ChangedSettings
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.words import count, duration, rank_list
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.totals import cache_state, recompile_cause, total_seconds

SLOW_RATIO = 2
SLOW_SECONDS = 1


@dataclass(slots=True)
class RankDifference:
    ranks: list[int]
    description: str


class _Work(NamedTuple):
    label: str
    kind: str
    cause: str
    outcome: str


class _Behaviour(NamedTuple):
    work: frozenset[tuple[_Work, int]]
    cache: str
    settings: frozenset[tuple[str, frozenset[str]]] | None  # None if it never recorded them
    ends_in: str  # the compile in which its record stops

    @property
    def trouble(self) -> tuple[bool, int, int, bool]:
        """Of two groups of one size, the one with more of this is the odd one."""
        failures = sum(n for work, n in self.work if work.outcome in ("error", "fallback"))
        return bool(self.ends_in), failures, sum(n for _, n in self.work), self.cache != "warm"


def find_rank_differences(run: Run) -> list[RankDifference]:
    ranked = {rank: compiles for rank, compiles in run.by_rank.items() if rank is not None}
    if len(ranked) < 2:
        return []
    groups: dict[_Behaviour, list[int]] = defaultdict(list)
    for rank, compiles in ranked.items():
        groups[_behaviour(run, compiles)].append(rank)
    standing = {each: (-len(ranks), each.trouble) for each, ranks in groups.items()}
    usual = min(groups, key=standing.__getitem__)
    others = rank_list(groups[usual])
    found = []
    for odd, ranks in groups.items():
        for description in _describe(odd, usual, others, from_logs=run.source == "log"):
            if standing[odd] == standing[usual]:  # nothing says which is right, so name both
                both = sorted(groups[usual] + ranks)
                found.append(RankDifference(both, f"{rank_list(ranks)} had {description}"))
            else:
                found.append(RankDifference(ranks, description))
    whole = [rank for each, ranks in groups.items() if not each.ends_in for rank in ranks]
    return found + _slow_ranks(ranked, whole or list(ranked))


def _slow_ranks(ranked: dict[int, list[Compile]], whole: list[int]) -> list[RankDifference]:
    """The time of a rank that was cut short is a lower bound, so it sets no standard."""
    seconds = {rank: total_seconds(compiles) for rank, compiles in ranked.items()}
    median = statistics.median_low(seconds[rank] for rank in whole)
    limit = max(median * SLOW_RATIO, median + SLOW_SECONDS)
    slow = [rank for rank in seconds if seconds[rank] > limit]
    longest = duration(max(seconds.values()))
    description = f"compiled for up to {longest}, against a median of {duration(median)}"
    return [RankDifference(slow, description)] if slow else []


def _behaviour(run: Run, compiles: list[Compile]) -> _Behaviour:
    last = max(compiles, key=lambda each: each.root.end_ns, default=None)
    ends_in = last.label if last and last.outcome == "interrupted" else ""
    # A backward follows its forward, and how run-time phases gather depends on timing.
    work = Counter(
        _Work(each.label, each.kind, recompile_cause(each), each.outcome)
        for each in compiles
        if each.outcome != "ok" or each.kind not in ("backward", "runtime", "other")
    )
    settings = frozenset((name, frozenset(v)) for name, v in run.settings_of(compiles).items())
    is_known = settings or any(each.one(ChangedSettings) for each in compiles)
    cache = cache_state(compiles)
    return _Behaviour(frozenset(work.items()), cache, settings if is_known else None, ends_in)


def _describe(odd: _Behaviour, usual: _Behaviour, others: str, *, from_logs: bool) -> list[str]:
    odd_work, usual_work = dict(odd.work), dict(usual.work)
    lines = []
    if odd.ends_in and odd.ends_in != usual.ends_in:
        lines.append(f"a record that ends while compiling {odd.ends_in}: cut short, or stopped")
    for work in sorted({*odd_work, *usual_work}):
        here, there = odd_work.get(work, 0), usual_work.get(work, 0)
        is_due_to_the_cut = odd.ends_in and (here < there or work.outcome == "interrupted")
        if here != there and not is_due_to_the_cut:
            notes = [note for note in (work.cause, work.outcome) if note not in ("", "ok")]
            what = count(here, "recompile" if work.cause else "compile")
            suffix = f" ({', '.join(notes)})" if notes else ""
            lines.append(f"{what} of {work.label}{suffix}, against {there} on {others}")
    if odd.cache != usual.cache and not odd.ends_in:
        lines.append(f"cache {odd.cache}, against {usual.cache} on {others}")
    if settings := _other_settings(odd, usual, from_logs=from_logs):
        lines.append(f"other settings than {others}: {', '.join(settings[:5])}")
    return lines


def _other_settings(odd: _Behaviour, usual: _Behaviour, *, from_logs: bool) -> list[str]:
    if odd.settings is None or usual.settings is None:
        return []
    here, there = dict(odd.settings), dict(usual.settings)
    # A log may also stop between two compiles. What a rank never got to record is no difference.
    may_be_partial = odd.ends_in or usual.ends_in or (from_logs and odd.work != usual.work)
    names = []
    for name in sorted({*here, *there}):
        ours, theirs = here.get(name, frozenset()), there.get(name, frozenset())
        if ours != theirs and not (may_be_partial and (ours < theirs or theirs < ours)):
            names.append(name)
    return names
