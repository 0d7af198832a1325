"""A run's summary for the terminal."""

import re
import shlex
import textwrap
from collections.abc import Iterable, Iterator

from otel_pt2.shared.model import names
from otel_pt2.shared.model.findings import Fix, is_list
from otel_pt2.shared.model.words import (
    count,
    duration,
    first_line,
    joined_at_colon,
    printable,
    rank_list,
    shown_label,
)
from otel_pt2.shared.summary.summary import CauseRow, CompileRow, Summary

WIDTH = 100
MOST_ROWS = 5
NEARLY_ALL = 0.85
UNCHECKED = "PyTorch says (not checked for your job):"
_BAR_WIDTH = 30
_INDENT = " " * 5


def render_summary(summary: Summary) -> str:
    return render_sections(
        _headline(summary),
        {
            "What to fix first": _causes(summary),
            "Expected": _expected(summary),
            "Accepted": map(_accepted, summary.accepted),
            f"Time by stage{_on_slowest_rank(summary)}": _stages(summary),
            "Why it took that long": _parts(summary),
            "Where the time goes (estimated)": _lines(summary),
            "Time by module class (a class includes the modules in it)": _modules(summary),
            "Slowest compiles": _slowest(summary),
            "Slowest kernels to compile": _compiled_kernels(summary),
            "Slowest kernels to tune": _tuned_kernels(summary),
            "Caches": _caches(summary),
            "Ranks": _ranks(summary),
        },
    )


def render_settings(fix: Fix) -> str:
    """One block for a shell, or for Python if any setting needs it. Lists are added to."""
    if not fix.setup:
        lines = [
            f'export {name}="${{{name}:+${name},}}{_in_double_quotes(value)}"'
            if is_list(name)
            else f"export {name}={shlex.quote(value)}"
            for name, value in fix.env.items()
        ]
        where = "into the shell that starts the job"
    else:
        added = [
            f'os.environ["{name}"] = os.environ.get("{name}", "") + {"," + value!r}'
            if is_list(name)
            else f'os.environ["{name}"] = {value!r}'
            for name, value in fix.env.items()
        ]
        lines, where = (
            ["import os"] * bool(added) + added + [*fix.setup],
            "into the script, before it imports torch",
        )
    heading = f"# The settings of the fixes. Paste them {where}."
    return "\n".join(printable(line, limit=10_000) for line in [heading, *lines]) if lines else ""


def _in_double_quotes(value: str) -> str:
    """Sources are full of single quotes. No backslash hides a `!` from an interactive shell."""
    escaped = re.sub(r'[$`"]|\\(?=[$`"\\\n!]|\Z)', lambda found: "\\" + found[0], value)
    return escaped.replace("!", "\"'!'\"")


def render_sections(head: Iterable[str], sections: dict[str, Iterable[str]]) -> str:
    """Leaves out empty sections. Every line is made printable here, whoever wrote its words."""
    lines = list(head)
    for title, rows in sections.items():
        if body := list(rows):
            lines += ["", title, *body]
    if any(names.MASK in line for line in lines):
        lines += ["", names.HOW_TO_UNMASK]
    return "\n".join(printable(line, limit=2000) for line in lines)


def _headline(summary: Summary) -> Iterator[str]:
    if len(summary.ranks) > 1:
        took = f"on {len(summary.ranks):,} ranks; the slowest rank took {duration(summary.seconds)}"
    else:
        took = f"took {duration(summary.seconds)}"
    name = f"{summary.name}: " if summary.name else ""
    if not summary.compiles:
        yield f"{name}nothing was compiled"
        yield from wrapped(describe_failure(summary), "")
        return
    yield f"{name}{_work(summary)} {took}"
    counts = summary.counts
    facts = [count(counts["recompiles"], "recompile"), count(counts["graph_breaks"], "graph break")]
    facts += [
        count(counts[noun + "s"], noun) for noun in ("fallback", "error") if counts[noun + "s"]
    ]
    if counts["interrupted"]:
        facts.append(f"{counts['interrupted']:,} interrupted")
    loads = [row.load for row in summary.compiles if row.load]
    if rejected := sum(load["result"] == "rejected" for load in loads):
        facts.append(f"{count(rejected, 'load')} rejected")
    if summary.late_compiles:
        facts.append(f"{summary.late_compiles:,} late (after warm-up)")
    if summary.cache != "none":
        facts.append(f"cache {summary.cache}")
    yield ", ".join(facts)
    if ready := summary.ready_seconds:
        outside = duration(max(ready - (summary.ready_compile_seconds or 0), 0))
        yield f"The server was ready after {duration(ready)}, {outside} of it outside the compiler."
    yield from wrapped(describe_failure(summary), "")
    yield from wrapped(summary.partial, "")
    yield from wrapped(summary.busy, "")


def _work(summary: Summary) -> str:
    """Such as `1 load and 3 compiles (2 forward, 1 backward)`."""
    kinds = dict(summary.kinds)
    parts = [count(kinds.pop("load"), "load")] if "load" in kinds else []
    if parts and not any(row.seconds for row in summary.compiles if row.kind != "load"):
        return parts[0]  # a root that only tells of a refused call compiled nothing
    each = ", ".join(f"{number:,} {kind}" for kind, number in kinds.items())
    return " and ".join([*parts, f"{count(sum(kinds.values()), 'compile')} ({each})"])


def _on_slowest_rank(summary: Summary) -> str:
    several = len(summary.ranks) > 1 and summary.slowest_rank is not None
    return f" (rank {summary.slowest_rank})" if several else ""


def _causes(summary: Summary) -> Iterator[str]:
    rows = summary.to_act_on
    if not rows:
        yield from wrapped(nothing_to_fix(summary), "  ")
    for position, cause in enumerate(rows[:MOST_ROWS], 1):
        yield from [""] * (position > 1)
        yield f"  {position}. {cause.title} [{cause.rule}]"
        yield from wrapped(_place(cause, several_ranks=len(summary.ranks) > 1))
        if cause.source:
            yield f"{_INDENT}| {cause.source}"
        saving = f" A fix may save about {duration(cause.saving)}." if cause.saving else ""
        cost = f" This caused {duration(cause.seconds)} of compiling." if cause.seconds else ""
        for paragraph in (cause.subject, f"{cause.effect}{cost}{saving}".strip()):
            yield from wrapped(paragraph)
        yield from _stack(cause)
        yield from wrapped(f"Fix: {cause.advice}")
        yield from (f"{_INDENT}{heading_of(cause.fix)}",) if cause.fix.edits else ()
        yield from cause.fix.to_paste.splitlines()  # with no margin, so that it can be copied
        if cause.fix.env or cause.fix.setup:
            yield f"{_INDENT}Its setting is printed below, after the summary."
        if not cause.fix:
            yield f"{_INDENT}To measure a change of your own: otel-pt2 try --patch FILE"
        if said := in_pytorchs_words(cause):
            yield _INDENT + UNCHECKED
            yield from (line for each in said for line in wrapped(each, f"{_INDENT}  > "))
    if len(rows) > MOST_ROWS:
        yield f"  and {len(rows) - MOST_ROWS:,} more, on the page and in --json"


def _stack(cause: CauseRow) -> list[str]:
    lines = cause.stack.splitlines()
    return [f"{_INDENT}It stood here (innermost last):"] * bool(lines) + [
        _INDENT + s for s in lines
    ]


def describe_failure(summary: Summary) -> str:
    return f"The job failed: {summary.failure}." if summary.failure else ""


def nothing_to_fix(summary: Summary) -> str:
    if summary.failure:
        return (
            "No finding explains the failure. To see whether compiling causes it, run the job with "
            "TORCH_COMPILE_DISABLE=1."
        )
    if summary.counts["interrupted"]:
        return "Nothing was found before the job was stopped."
    for part in (part for part in summary.parts if part.is_high):
        return f"Nothing was found that explains the {duration(part.seconds)} in {part.title}."
    return "Nothing was found in this part." if summary.partial else "There is nothing to fix."


def heading_of(fix: Fix) -> str:
    first, last = fix.edits[0].line, fix.edits[-1].end_line
    return (
        f"In place of line {first}:" if first == last else f"In place of lines {first} to {last}:"
    )


def in_pytorchs_words(cause: CauseRow) -> list[str]:
    """Its explanation and its hints, where the finding has little else to say."""
    is_needed = cause.hints or "unrecognised" in cause.rule or not cause.subject
    reason = first_line(joined_at_colon(cause.reason)) if is_needed else ""
    return [reason] * (reason not in cause.subject) + [*cause.hints]


def _expected(summary: Summary) -> Iterator[str]:
    for row in summary.expected[:MOST_ROWS]:
        first, *rest = wrapped(
            " ".join(filter(None, [f"{row.title}.", row.effect, row.advice])), "    "
        )
        yield from (first[2:], *rest, *_stack(row))


def _accepted(row: CauseRow) -> str:
    return f"  {row.title} [{row.rule}]: {row.accepted_because}"


def wrapped(paragraph: str, indent: str = _INDENT) -> list[str]:
    return textwrap.wrap(
        printable(paragraph, limit=900),
        WIDTH,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _place(cause: CauseRow, *, several_ranks: bool) -> str:
    parts = [f"at {cause.where}"] if cause.where else []
    if cause.origin:
        parts.append(f"inside {cause.origin}")
    if cause.called_from:
        parts.append(f"called from {cause.called_from}")
    if several_ranks and cause.ranks:
        parts.append(f"on {rank_list(cause.ranks)}")
    return f"{', '.join(parts)} (fingerprint {cause.fingerprint})".lstrip()


def _stages(summary: Summary) -> Iterator[str]:
    for stage, seconds in summary.stages.items():
        share = seconds / summary.seconds if summary.seconds else 0
        if share >= 0.005:
            bar = "#" * round(share * _BAR_WIDTH)
            yield f"  {stage:<15}{duration(seconds):>8} {share:>4.0%}  {bar}".rstrip()


def _parts(summary: Summary) -> Iterator[str]:
    yield from _timed_rows([(row.seconds, row.title, row.explanation) for row in summary.parts])


def has_one_large_line(summary: Summary) -> bool:
    """Such as `return self.model(x)`. A table by line then says nothing."""
    lines = [row.seconds for row in summary.hot_functions if row.operations]
    return bool(lines) and max(lines) >= NEARLY_ALL * summary.seconds


def _lines(summary: Summary) -> Iterator[str]:
    """The rows add up to the whole time."""
    rows = [row for row in summary.hot_functions if row.seconds >= summary.seconds / 20]
    if has_one_large_line(summary):
        return
    timed = [(row.seconds, row.function, row.where) for row in rows]
    rest = summary.seconds - sum(row.seconds for row in rows)
    timed += [(rest, "Everything else", "")] if rows and rest >= summary.seconds / 200 else []
    yield from _timed_rows(timed)


def _modules(summary: Summary) -> Iterator[str]:
    """Only where one line of the user's calls a whole model, and so says little."""
    rows = [r for r in summary.modules if r.instances > 1 and r.seconds >= summary.seconds / 20]
    lines = sum(row.operations > 0 for row in summary.hot_functions)
    if not rows or (lines > 1 and not has_one_large_line(summary)):
        return
    by_name, timed = {row.name: row for row in summary.modules}, []
    for row in rows[:MOST_ROWS]:
        outer = by_name.get(row.inside)
        while outer and outer not in rows:
            outer = by_name.get(outer.inside)
        title = f"{row.name}, {count(row.instances, 'instance')}"
        timed.append((row.seconds, title, f"inside {outer.name}" if outer else ""))
    yield from _timed_rows(timed)


def _slowest(summary: Summary) -> Iterator[str]:
    slowest = sorted(summary.compiles, key=lambda row: -row.seconds)[:MOST_ROWS]
    several = len(summary.ranks) > 1
    yield from _timed_rows(
        [(row.seconds, _title(row, several_ranks=several), row.where) for row in slowest]
    )


def _compiled_kernels(summary: Summary) -> Iterator[str]:
    rows = [
        (row.compile_seconds, row.name, "" if row.cache == "none" else f"cache {row.cache}")
        for row in summary.kernels
        if row.compile_seconds
    ]
    yield from _timed_rows(sorted(rows, reverse=True)[:MOST_ROWS])


def _tuned_kernels(summary: Summary) -> Iterator[str]:
    rows = [(row.tune_seconds, row.name, row.choice) for row in summary.kernels if row.tune_seconds]
    yield from _timed_rows(sorted(rows, reverse=True)[:MOST_ROWS])


def _timed_rows(rows: list[tuple[float, str, str]]) -> Iterator[str]:
    width = min(56, max((len(title) for _, title, _ in rows), default=0))
    for seconds, title, where in rows:
        yield f"  {duration(seconds):>8}  {title:<{width}}  {where}".rstrip()


def _title(row: CompileRow, *, several_ranks: bool) -> str:
    notes = [row.id] if row.id else []
    if several_ranks and row.rank is not None:
        notes.append(f"rank {row.rank}")
    if row.resume_line:
        notes.append(f"from line {row.resume_line}")
    if row.recompile_cause:
        notes.append("recompile")
    if row.pieces:
        notes.append(f"{count(row.pieces['count'], 'piece')}, {row.pieces['reused']:,} reused")
    if row.late:
        notes.append("late")
    if row.outcome != "ok":
        notes.append(row.outcome)
    return shown_label(row.label) + f" [{', '.join(notes)}]" * bool(notes)


def _caches(summary: Summary) -> Iterator[str]:
    for cache in summary.caches:
        results = ", ".join(f"{number:,} {result}" for result, number in cache.results.items())
        yield f"  {cache.name:<15}{results}"
    if summary.cache_seconds_saved:
        yield f"  Hits saved {duration(summary.cache_seconds_saved)}, by PyTorch's estimate."
    if folder := describe_folder(summary):
        yield f"  {folder}"


def describe_folder(summary: Summary) -> str:
    default = ", PyTorch's temporary default" * summary.cache_is_temporary
    if not summary.cache_folder:
        return "The cache was empty." * summary.cache_was_empty
    empty = " It was empty." * summary.cache_was_empty
    return f"The folder is {summary.cache_folder}{default}.{empty}"


def _ranks(summary: Summary) -> Iterator[str]:
    differences = summary.rank_differences
    for difference in differences[: 2 * MOST_ROWS]:
        yield f"  {rank_list(difference.ranks)}: {difference.description}"
    if len(differences) > 2 * MOST_ROWS:
        yield f"  and {len(differences) - 2 * MOST_ROWS:,} more, on the page and in --json"
    if len(summary.ranks) > 1 and not differences:
        yield "  All ranks compiled the same."
