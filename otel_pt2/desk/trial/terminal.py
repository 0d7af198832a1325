"""A trial's result for the terminal."""

import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from otel_pt2.desk.trial.result import Cost, TrialResult, TrialRow
from otel_pt2.desk.trial.timing import LEAST_STEPS
from otel_pt2.shared.model.findings import Fix
from otel_pt2.shared.model.words import count, duration, printable
from otel_pt2.shared.summary.terminal import render_sections, render_settings, wrapped

_UNKNOWN = "-"


def render_result(
    result: TrialResult,
    added: dict[str, str],
    working_folder: Path,
    last_words: Iterable[tuple[str, str]] = (),
) -> str:
    """`added` are the variables without the user's own entries, which the shell will keep.

    `last_words` are the job's own output, which the result must not hold.
    """
    titles = {"kept": "Kept", "unclear": "Unclear", "not_tried": "Not judged"}
    sections = {title: list[str]() for title in ("Kept", "Unclear", "Refused", "Not judged")}
    for row in result.trials:
        sections[titles.get(row.verdict, "Refused")] += _trial(row)
    for name, text in last_words:
        sections[f"The last lines ({name})"] = [f"  | {line}" for line in text.splitlines()]
    head = list(wrapped(result.problem, "")) or [*_headline(result), *_table(result)]
    parts = [render_sections(head, dict(sections))]
    for number, row in enumerate(result.unclear, 1):
        parts.append(
            f"# Unclear fix {number}, {row.rule}. Use it in place of what was kept, if any."
        )
        parts[-1] += "\n" + "\n".join(_changes(row, row.env, working_folder))
    parts += ["# What was kept."] * bool(result.unclear and (result.patch or added))
    parts += _changes(result, added, working_folder)
    return "\n\n".join(parts) + "\n"


def _changes(found: TrialResult | TrialRow, added: dict[str, str], here: Path) -> Iterator[str]:
    if found.patch:
        is_here = found.patch_folder == str(here.resolve())
        folder = "" if is_here else f" -d {shlex.quote(printable(found.patch_folder))}"
        yield f"# The patch. Apply it with: patch -p1{folder}\n{found.patch[:-1]}"
    if added:
        yield render_settings(Fix(added))


def _headline(result: TrialResult) -> Iterator[str]:
    kept, unclear = sum(row.verdict == "kept" for row in result.trials), len(result.unclear)
    fixes = count(len(result.trials), "fix", "fixes") + f", with {unclear} unclear" * bool(unclear)
    verdict = f"Kept {kept} of {fixes}" if result.trials else "There was no fix to try"
    yield (
        f"{verdict}, for a horizon of {count(result.horizon, 'step')}. "
        f"The trial took {count(result.runs, 'run')} and {duration(result.seconds)}."
    )
    timed = " and ".join(result.timed_modes) or "nothing"
    yield f"It saw {' and '.join(result.modes)}, and timed {timed}."
    if result.cut_short:
        yield f"This is what was known when {result.cut_short}."
    yield ""


def _table(result: TrialResult) -> Iterator[str]:
    titles = ["", "Forward compiles", "Compile CPU", "  at a second start", "Step time"]
    titles += ["  against eager", "Beats eager"]
    is_changed = result.before != result.after
    costs = (
        {"before": result.before, "after": result.after}
        if is_changed
        else {"as it is": result.before}
    )
    columns = [[name, *_column(cost)] for name, cost in costs.items()]
    for title, *cells in zip(titles, *columns, strict=True):
        yield f"  {title:<20}" + "".join(cell.rjust(20) for cell in cells)
    if _is_slower_than_eager(result.after):
        yield "  A compiled step is slower than an eager one, so compiling does not pay here."
    if result.horizon and (result.after.steps or 0) < LEAST_STEPS:
        yield f"  Timing needs {LEAST_STEPS} steps, and the job made {result.after.steps}."


def _column(cost: Cost) -> list[str]:
    if not cost.has_run:
        return ["fails", *[_UNKNOWN] * 5]
    second = cost.second_start_cpu_seconds
    return [
        f"{cost.compiles:,}",
        duration(cost.compile_cpu_seconds or 0),
        _UNKNOWN if second is None else duration(second),
        *_steps(cost),
    ]


def _steps(cost: Cost) -> list[str]:
    ratio, noise, seconds = cost.step_ratio, cost.step_ratio_noise, cost.step_seconds
    if ratio is None or noise is None or seconds is None:
        return [_UNKNOWN] * 3
    if cost.beats_eager_after_steps is not None:
        beats = f"after {float(f'{cost.beats_eager_after_steps:.2g}'):,.0f} steps"
    else:
        beats = "never" if _is_slower_than_eager(cost) else "cannot tell"
    time = f"{seconds * 1000:.2g} ms" if seconds < 0.01 else duration(seconds)
    return [time, f"{ratio:.2f} ±{noise:.2f}", beats]


def _is_slower_than_eager(cost: Cost) -> bool:
    return (cost.step_ratio or 0) - (cost.step_ratio_noise or 0) > 1


def _trial(row: TrialRow) -> Iterator[str]:
    first, *rest = wrapped(f"{row.title} [{row.rule}]", "    ")
    yield from (first[2:], *rest)
    yield from wrapped(f"{row.reason[:1].upper()}{row.reason[1:].rstrip('.')}.", "    ")
    if row.advice and (row.verdict in ("kept", "unclear") or row.compiles is None):
        yield from wrapped(f"Fix: {row.advice}", "    ")
