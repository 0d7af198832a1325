"""What the page's script draws: each run's summary and spans, cut down to the page's caps."""

import os
from typing import Any

from otel_pt2.desk.own_source import OwnSource
from otel_pt2.desk.page.selection import MAX_COMPILES, Row, SpanTable, choose_compiles
from otel_pt2.shared.model import names
from otel_pt2.shared.model.words import count, rank_list, shown_label
from otel_pt2.shared.summary.breakdown import Breakdown
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.summary import CacheRow, CauseRow, LineRow, Summary, as_json_value
from otel_pt2.shared.summary.terminal import (
    describe_failure,
    describe_folder,
    has_one_large_line,
    heading_of,
    in_pytorchs_words,
    nothing_to_fix,
    render_settings,
)

MAX_RUNS = 20  # the latest
MAX_SPAN_BYTES = 4_000_000
MAX_ROWS = 200  # of each table
_LEAST_ROWS = 20  # of compiles and of each table, for a run whose share is spent
_MAX_LINKS = 100  # from one row to its compiles
_MAX_FILES = 3
_HOW_TO_SHOW_SOURCE = "For your source lines alone, make this page with --show-source."
_SHOWS_SOURCE = (
    "This page shows source code unmasked, with its strings and comments. Read it for passwords "
    "before you share it, or make it again without --show-source and OTEL_PT2_REDACT=none."
)
_ONLY_RECORDED = f"{names.MASK} stands for what the job masked before it recorded it."
_TABLES = {
    "causes": "findings",
    "expected": "expected findings",
    "accepted": "accepted findings",
    "graph_breaks": "lines with graph breaks",
    "recompiles": "lines with recompiles",
    "ranks": "rows of the ranks' table",
    "rank_differences": "differences between ranks",
    "kernels": "kernels",
}


def page_data(
    runs: list[Run], summaries: list[Summary], notes: list[str], redact: str
) -> dict[str, Any]:
    if len(runs) > MAX_RUNS:
        notes = [*notes, f"This page holds the latest {MAX_RUNS} of {len(runs):,} runs."]
    latest = list(zip(runs, summaries, strict=True))[-MAX_RUNS:]
    table = SpanTable()
    drawn: list[dict[str, Any]] = []
    left = 1.0  # of the caps
    while latest:
        run, summary = latest.pop()
        share = left / 2 if latest else left  # earlier runs need room too
        table.room = room = int(MAX_SPAN_BYTES * share)
        spans = {}
        for position in choose_compiles(summary, max(int(MAX_COMPILES * share), _LEAST_ROWS)):
            each = run.compiles[position]
            spans[position] = table.rows(each, run.process_of[each.ids])
        left -= min(share, max(len(spans) / MAX_COMPILES, (room - table.room) / MAX_SPAN_BYTES))
        rows = max(int(MAX_ROWS * share), _LEAST_ROWS)
        own = OwnSource(summary.started, redact)
        fields = _fields(summary, spans, own, rows)
        fields["graph"] = _graph(Breakdown(run.by_rank[run.slowest_rank]), own, rows)
        if run.source == "log" and redact != "all":
            fields |= _named_by_files(run, summary)
        drawn.insert(0, fields)
    is_plain = redact == "none"
    how = _ONLY_RECORDED if is_plain else f"{names.HOW_TO_UNMASK} {_HOW_TO_SHOW_SOURCE}"
    mask = {"text": names.MASK, "note": how, "warning": _SHOWS_SOURCE * is_plain}
    return {"runs": drawn, "notes": notes, "mask": mask, "strings": list(table)}


def _fields(
    summary: Summary, spans: dict[int, list[Row]], own: OwnSource, limit: int
) -> dict[str, Any]:
    """The summary's own, in which a compile's position is now among those that were kept."""
    kept = {position: index for index, position in enumerate(sorted(spans))}

    def with_links(row: CauseRow | LineRow) -> dict[str, Any]:
        links = [kept[position] for position in dict.fromkeys(row.compiles) if position in kept]
        total = len(set(row.compiles))
        return as_json_value(row) | {"compiles": links[:_MAX_LINKS], "compile_count": total}

    # A finding that lacks its line's text may share the line with one that has it.
    texts = {(row.file, row.line): row.source for row in summary.causes if row.source}

    def finding(row: CauseRow) -> dict[str, Any]:
        text = row.source or texts.get((row.file, row.line), "")
        return with_links(row) | {
            "ranks": rank_list(row.ranks) if row.ranks else "",
            "excerpt": own.around(row.file, row.line, text),
            "source": "",  # the excerpt has it
            "settings": render_settings(row.fix).partition("\n")[2],  # without its heading
            "edit_heading": heading_of(row.fix) if row.fix.edits else "",
            "to_paste": row.fix.to_paste,
            "said": in_pytorchs_words(row),
        }

    def cache(row: CacheRow) -> dict[str, Any]:
        links = [kept[position] for position in row.missed_in if position in kept]
        return as_json_value(row) | {"missed_in": links[:_MAX_LINKS], "misses": len(row.missed_in)}

    def compile_row(position: int) -> dict[str, Any]:
        row = summary.compiles[position]
        links = {kind: kept[target] for kind, target in row.links.items() if target in kept}
        changed = {"label": shown_label(row.label), "links": links, "spans": spans[position]}
        return as_json_value(row) | changed

    whole = as_json_value(summary)
    whole["causes"] = summary.to_act_on
    whole["nothing_to_fix"] = nothing_to_fix(summary)
    for name in ("suggested", "hot_functions", "modules"):
        del whole[name]
    whole["ranks"] = sorted(summary.ranks, key=lambda row: -row.seconds)
    cut = {name: whole.get(name, [])[:limit] for name in _TABLES}
    left_out = _compiles_left_out(summary, spans) + [
        f"{len(whole[name]) - limit:,} {noun}"
        for name, noun in _TABLES.items()
        if len(whole.get(name, [])) > limit
    ]
    changed = {
        "causes": list(map(finding, cut["causes"])),
        "expected": list(map(finding, cut["expected"])),
        "accepted": list(map(finding, cut["accepted"])),
        "settings_to_paste": render_settings(summary.settings_to_paste),
        "graph_breaks": list(map(with_links, cut["graph_breaks"])),
        "recompiles": list(map(with_links, cut["recompiles"])),
        "rank_differences": [(rank_list(d.ranks), d.description) for d in cut["rank_differences"]],
        "caches": list(map(cache, summary.caches)),
        "cache_folder": describe_folder(summary),
        "failure": describe_failure(summary),
        "has_one_large_line": has_one_large_line(summary),
        "rank_count": len(summary.ranks),
        "compiles": list(map(compile_row, kept)),
        "left_out": left_out,
    }
    return whole | cut | changed


def _graph(breakdown: Breakdown, own: OwnSource, limit: int) -> dict[str, Any]:
    lines = breakdown.lines[:limit]
    for row in lines:
        row.source = own.line(row.file, row.line, row.source)
    modules = breakdown.modules[:limit]
    return {"operations": breakdown.operations, "lines": lines, "modules": modules}


def _compiles_left_out(summary: Summary, spans: dict[int, list[Row]]) -> list[str]:
    rows = summary.compiles
    parts = []
    if len(spans) < len(rows):
        parts.append(f"{len(rows) - len(spans):,} of {count(len(rows), 'compile')}")
    if ranks := {row.rank for row in rows} - {rows[position].rank for position in spans}:
        parts.append(f"the lanes of {len(ranks):,} of {count(len(summary.ranks), 'rank')}")
    if short := sum(len(spans[position]) <= rows[position].phases for position in spans):
        parts.append(f"phases of {count(short, 'listed compile')}")
    return parts


def _named_by_files(run: Run, summary: Summary) -> dict[str, str]:
    """A log names its script only if PyTorch's stacks reach that far."""
    files = sorted({process.path for process in run.processes})
    more = f" and {len(files) - _MAX_FILES:,} more" if files[_MAX_FILES:] else ""
    name = summary.name or os.path.basename(files[0])
    return {"name": name, "files": ", ".join(files[:_MAX_FILES]) + more}
