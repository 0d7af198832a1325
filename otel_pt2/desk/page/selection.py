"""What fits on the page: which ranks and compiles, and their spans in a compact form."""

import json
from collections import defaultdict
from typing import Any

from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile, Phase
from otel_pt2.shared.model.spans import Attributes, Span, SpanIds, Value
from otel_pt2.shared.summary.run import Process
from otel_pt2.shared.summary.summary import Summary

MAX_RANKS = 64  # with a lane, and their compiles listed
MAX_COMPILES = 3000
_PER_FINDING = 6  # compiles that are sure of a place

_IN_COLUMNS = frozenset({names.PHASE_STAGE, names.PHASE_SELF_TIME})
_DEPTH = 1
_ROW_BYTES, _NUMBER_BYTES = 40, 5  # about, as JSON

Row = list[Any]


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


class SpanTable(dict[str, int]):
    """Numbers each string, since most names and values repeat on every span."""

    def __init__(self) -> None:
        self.room = 0  # bytes

    def __missing__(self, string: str) -> int:
        self.room -= len(json.dumps(string))
        self[string] = len(self)
        return self[string]

    def rows(self, each: Compile, process: Process) -> list[Row]:
        """Depth first. As room runs out, the shortest phases go, and then the root's attributes."""
        origin_ns = each.root.start_ns
        if self.room <= 0:
            return [self._row(each.root, origin_ns)]
        root = process.root_span_of(each)
        rows = {each.ids: self._row(each.root, origin_ns, root)}
        rows[each.ids][-2] += self._pairs({"trace id": f"{each.ids.trace_id:032x}"})
        for phase in sorted(each.phases, key=lambda phase: phase.start_ns - phase.end_ns):
            if self.room <= 0:
                break
            rows[phase.ids] = self._row(phase, origin_ns, process.span_of(phase))
        return _depth_first(each, rows)

    def _row(self, phase: Phase, origin_ns: int, span: Span | None = None) -> Row:
        """Times are microseconds from the compile's start."""
        self.room -= _ROW_BYTES
        return [
            self[phase.name],
            0,
            (phase.start_ns - origin_ns) // 1000,
            (phase.end_ns - phase.start_ns) // 1000,
            round(phase.self_time * 1e6),
            self[phase.stage or "other"],
            self._pairs(span.attributes) if span else [],
            [[self[e.name], self._pairs(e.attributes)] for e in (span.events if span else ())],
        ]

    def _pairs(self, attributes: Attributes) -> list[int]:
        pairs = []
        for name, value in attributes.items():
            if name not in _IN_COLUMNS and name != names.REDACTED:  # the page has its own note
                pairs.append(self[name])
                pairs.append(self[value if type(value) is str else _text(value)])
        self.room -= _NUMBER_BYTES * len(pairs)
        return pairs


def _text(value: Value) -> str:
    if isinstance(value, list):
        return "\n".join(value)
    return str(value).lower() if isinstance(value, bool) else str(value)


def _depth_first(each: Compile, rows: dict[SpanIds, Row]) -> list[Row]:
    """The phases of a killed compile may lack their parents."""
    children = defaultdict(list)
    for phase in reversed(each.phases):
        if phase.ids in rows:
            children[phase.parent if phase.parent in rows else each.ids].append(phase.ids)
    ordered, pending = [], [(each.ids, 0)]
    while pending:
        ids, depth = pending.pop()
        rows[ids][_DEPTH] = depth
        ordered.append(rows[ids])
        pending += [(child, depth + 1) for child in children.pop(ids, ())]
    return ordered
