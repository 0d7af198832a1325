"""The difference between two runs, for the terminal."""

from collections.abc import Iterable, Iterator

from otel_pt2.desk.diff.comparison import BreakRow, Comparison, FunctionChange, Side
from otel_pt2.desk.diff.figures import CPU_FLOOR, WALL_FLOOR, Shift
from otel_pt2.desk.diff.gates import COUNTS, Verdict
from otel_pt2.desk.diff.misses import NewMiss
from otel_pt2.shared.model.words import count, duration, first_line
from otel_pt2.shared.summary.summary import CauseRow
from otel_pt2.shared.summary.terminal import render_sections

MOST_ROWS = 10
_NAME_WIDTH = 40
_NOISE = (
    f"Noise floor: a time is marked * if it moved by over {WALL_FLOOR.seconds:g} s and over "
    f"{WALL_FLOOR.ratio:g}x (CPU time: {CPU_FLOOR.ratio:g}x)."
)
_COUNTS = "Counts are exact. Only forward compiles are counted."


def render_comparison(comparison: Comparison, verdicts: list[Verdict]) -> str:
    totals = [change for change in comparison.totals if change.before or change.after]
    columns = f"{'Totals':<{_NAME_WIDTH + 2}}{'before':>9}{'after':>9}"
    notes = f"  {_NOISE}", f"  {_COUNTS}"
    return render_sections(
        [_side("Before", comparison.before), _side("After", comparison.after)],
        {
            "Not like for like": (f"  {warning}" for warning in comparison.warnings),
            columns: [*(_row(change, change.name in COUNTS) for change in totals), *notes],
            "New findings": _capped(map(_finding, comparison.new_findings)),
            "Findings that are gone": _capped(map(_finding, comparison.gone_findings)),
            "Changed settings": _capped(
                f"  {each.name}: {_values(each.before)} -> {_values(each.after)}"
                for each in comparison.settings
            ),
            "New graph breaks": _capped(map(_graph_break, comparison.new_graph_breaks)),
            "Graph breaks that are gone": _capped(map(_graph_break, comparison.fixed_graph_breaks)),
            "New recompiles": _capped(
                f"  {each.label} at {each.where}: {each.before} -> {each.after} for "
                f"{each.cause} ({first_line(each.reason)})"
                for each in comparison.new_recompiles
            ),
            "New cache misses": _capped(map(_miss, comparison.new_cache_misses)),
            "Stages": (_row(change) for change in comparison.stages),
            "Phases, by self time": _capped(_row(c) for c in comparison.phases if c.beyond_noise),
            "Functions": _capped(_function(c) for c in comparison.functions if c.beyond_noise),
            "Rules": map(_verdict, verdicts),
        },
    )


def _capped(rows: Iterable[str]) -> Iterator[str]:
    every = list(rows)
    yield from every[:MOST_ROWS]
    if len(every) > MOST_ROWS:
        yield f"  and {len(every) - MOST_ROWS:,} more, in --json"


def _side(title: str, side: Side) -> str:
    facts = [side.name, f"{side.source} of {side.started}"]
    facts.append(f"{side.ranks:,} ranks, figures per rank" if side.ranks > 1 else None)
    facts.append(f"cache {side.cache}" if side.cache != "none" else None)
    return f"{title + ':':<8}{', '.join(filter(None, facts))}"


def _row(change: Shift, is_count: bool = False) -> str:
    before, after = change.before, change.after
    if is_count:
        figures = f"{before:>9,}{after:>9,}"
        moved = f"{after - before:+,}" if after != before else ""
    else:
        figures = f"{duration(before):>9}{duration(after):>9}"
        moved = f"{after / before - 1:+.0%}" if before >= 0.001 else "new" if after >= 0.001 else ""
    mark = " *" if change.beyond_noise else ""
    return f"  {change.name:<{_NAME_WIDTH}}{figures}{moved:>9}{mark}".rstrip()


def _function(change: FunctionChange) -> str:
    before, after = change.seconds_before, change.seconds_after
    row = _row(Shift(change.label, before, after, WALL_FLOOR.is_exceeded(before, after)))
    compiles = count(change.compiles_after, "compile")
    if change.compiles_before != change.compiles_after:
        compiles = f"{change.compiles_before:,} -> {compiles}"
    return f"{row:<{_NAME_WIDTH + 31}}  {compiles}  {change.where}".rstrip()


def _values(values: list[str]) -> str:
    return " and ".join(value or "''" for value in values) or "default"


def _finding(row: CauseRow) -> str:
    changed = f" {row.subject}" if row.kind == "cache_miss" and row.subject else ""
    return f"  {row.where + ': ' if row.where else ''}{row.title} [{row.rule}]{changed}"


def _graph_break(row: BreakRow) -> str:
    return f"  {row.where}: {row.type if row.type != 'other' else first_line(row.reason)}"


def _miss(miss: NewMiss) -> str:
    if miss.why == "same_key":
        why = "the key is the same, so the cache has lost the entry or is another cache"
    elif miss.why == "new_lookup":
        why = "the earlier run did not look it up"
    elif miss.changed_parts:
        why = f"the key's {' and '.join(miss.changed_parts)} changed"
    else:
        why = "the key changed; a cold run to compare with may show which part"
    return f"  {miss.function}: {count(miss.misses, 'miss', 'misses')} in {miss.cache}; {why}"


def _verdict(verdict: Verdict) -> str:
    show = "{:,.0f}".format if verdict.rule.startswith((*COUNTS, "findings", "rule.")) else duration
    word = "FAILED" if verdict.failed else "passed"
    return f"  {word}  {verdict.rule}: {show(verdict.before)} -> {show(verdict.after)}"
