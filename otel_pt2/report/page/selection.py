"""Which ranks and compiles of a large run get a place on the page."""

from __future__ import annotations

from otel_pt2.report.summary import Summary

MAX_RANKS = 64  # with a lane, and their compiles listed
MAX_COMPILES = 3000
_PER_FINDING = 6  # compiles that are sure of a place


def choose_compiles(summary: Summary, limit: int) -> list[int]:
    """Positions in the summary's compiles, those that matter most first."""
    rows = summary.compiles
    slowest_first = sorted(range(len(rows)), key=lambda position: -rows[position].seconds)
    failed = [p for p in slowest_first if rows[p].outcome in ("error", "interrupted", "fallback")]
    named = [p for cause in summary.to_act_on for p in cause.compiles[:_PER_FINDING]]
    # The slowest rank, one that stands for each way to differ, and the first to compare them with.
    telling = [
        summary.slowest_rank,
        *(difference.ranks[0] for difference in summary.rank_differences),
        *(row.rank for row in summary.ranks[:1]),
        *(rows[position].rank for position in named),
    ]
    rest = [rows[position].rank for position in failed]
    rest += [row.rank for row in sorted(summary.ranks, key=lambda row: -row.seconds)]
    ranks = set(list(dict.fromkeys(telling + rest))[:MAX_RANKS])
    first = [*slowest_first[:1], *named, *failed[: limit // 4]]
    linked = [target for position in first for target in rows[position].links.values()]
    preferred = set(telling)
    others = sorted(slowest_first, key=lambda position: rows[position].rank not in preferred)
    return [p for p in dict.fromkeys(first + linked + others) if rows[p].rank in ranks][:limit]
