"""`otel-pt2 report`: summarise captures or TORCH_TRACE logs."""

import argparse
import contextlib
import json
import os
import shlex
import signal
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from otel_pt2.desk.offline.load import load_runs, without_collections
from otel_pt2.desk.own_source import OwnSource
from otel_pt2.desk.page.html import render_page
from otel_pt2.desk.perfetto import render_trace
from otel_pt2.shared.diagnose.acceptance import unknown_names
from otel_pt2.shared.facts.cache import has_missed
from otel_pt2.shared.faults import BadInputError, warn_once
from otel_pt2.shared.model import names
from otel_pt2.shared.model.code import short_path
from otel_pt2.shared.model.words import file_stem, printable
from otel_pt2.shared.settings import load_settings
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.summary import FORMAT_VERSION, Summary, as_json_value, summarize_run
from otel_pt2.shared.summary.terminal import render_settings, render_summary

_ASKED_FOR = (signal.SIGINT, signal.SIGTERM)
NO_COMPILE = "No compile was found."

VARIABLE, PLACEHOLDER = "OTEL_PT2_TRACE_URL", "{trace_id}"


class _Output(NamedTuple):
    noun: str
    suffixes: tuple[str, ...]  # that no input has
    start: bytes  # in lower case
    viewer: str


_PAGE = _Output("page", (".html", ".htm"), b"<!doctype html>", "a browser")
_TRACE = _Output("Perfetto trace", (), b'{"traceevents":', "ui.perfetto.dev")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a capture or a log: a file or a folder"
    )
    parser.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_argument("--html", type=Path, metavar="FILE", help="write one self-contained page")
    parser.add_argument("--perfetto", type=Path, metavar="FILE", help="write a trace for Perfetto")
    parser.add_argument(
        "--show-source",
        action="store_true",
        help="show your source lines with their strings and comments, on the page and the terminal",
    )
    add_accept(parser)


def add_accept(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--accept",
        action="append",
        default=[],
        metavar="LIST",
        help="accept the findings of these rules or fingerprints, beside those in OTEL_PT2_ACCEPT",
    )


def accepted_names(lists: Iterable[str] = ()) -> list[str]:
    given = [name.strip() for each in lists for name in each.split(",") if name.strip()]
    for name in unknown_names(given):
        problem = "is no fingerprint and no rule (`otel-pt2 explain` lists those)"
        raise BadInputError(f"--accept: {printable(name)} {problem}")
    return [*given, *load_settings().accept]


@without_collections()
def execute(arguments: argparse.Namespace) -> int:
    accept = accepted_names(arguments.accept)
    runs, notes, _ = load_runs(arguments.paths)
    for run in runs:
        run.accept = accept
    print_notes(notes)
    summaries = [summarize_run(run) for run in runs]
    level = "none" if arguments.show_source else load_settings().redact
    if arguments.html:
        _write(arguments.html, render_page(runs, summaries, notes, level), _PAGE)
    if arguments.perfetto:
        _write(arguments.perfetto, render_trace(runs), _TRACE)
    if arguments.json:
        print_json({"runs": summaries, "notes": notes})
    else:
        for summary in summaries if level == "none" else ():
            own = OwnSource(summary.started, level)
            for row in summary.to_act_on:
                row.source = own.line(row.file, row.line, row.source)
        print_text(_render(runs, summaries))
    return 0


def summarize(
    folder: Path, earlier: Iterable[Path] = (), *, is_kept: bool = True, status: int = 0
) -> str:
    """The latest run in a capture folder, for the end of `run` and `demo`.

    `earlier` are the folders of other runs, the latest first.
    """
    try:
        runs, notes, _ = load_runs([folder], show_progress=False)
    except BadInputError as error:
        return f"otel-pt2: no summary: {error}"
    shown = printable(short_path(str(folder)))
    if len(runs) > 1:
        notes.append(f"the folder holds {len(runs):,} runs; this is the latest")
    for run in runs[-1:]:
        run.accept = accepted_names()
        if run.earlier is None and any(map(has_missed, run.compiles)):
            run.earlier = _last_run_named(run.identity(names.SERVICE_NAME), earlier)
    footer = [f"Note: {note}" for note in notes]
    if is_kept:
        footer.append(f"The capture is in {shown}. To open it as a page:")
        footer.append(f"  otel-pt2 report {shlex.quote(shown)} --html report.html")
    summaries = [summarize_run(run) for run in runs[-1:]]
    for summary in summaries if status else ():
        how = f"signal {-status}" if status < 0 else f"exit status {status}"
        is_stopped = summary.counts["interrupted"] or {-status, status - 128} & set(_ASKED_FOR)
        summary.failure = summary.failure or ("" if is_stopped else how)
    return _render(runs[-1:], summaries, "\n".join(footer))


def _last_run_named(name: str, folders: Iterable[Path]) -> Run | None:
    for folder in folders:
        if any(folder.glob(f"{file_stem(name)}-*.traces.jsonl")):
            with contextlib.suppress(BadInputError):  # expected: then the one before it serves
                return next(reversed(load_runs([folder], show_progress=False).runs), None)
    return None


def print_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"otel-pt2: {note}", file=sys.stderr)


def print_json(fields: dict[str, object]) -> None:
    document = {"version": FORMAT_VERSION, **fields}
    text = json.dumps(document, indent=2, default=as_json_value)
    if names.MASK in text:
        document["redacted"] = names.HOW_TO_UNMASK
        text = json.dumps(document, indent=2, default=as_json_value)
    print(text)


def print_text(text: str) -> None:
    """Whatever stdout's encoding cannot hold is escaped."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))


def _write(path: Path, text: str, output: _Output) -> None:
    name = printable(str(path))
    try:
        # `report --html *.log` would otherwise put the page in place of the first log.
        if path.is_file() and not _may_replace(path, output):
            raise BadInputError(f"{name} exists and is no {output.noun}: name another file")
        path.write_bytes(text.encode())
    except OSError as error:
        raise BadInputError(f"cannot write {name}: {error.strerror}") from None
    print_notes([f"wrote {name}; open it in {output.viewer}"])


def _may_replace(path: Path, output: _Output) -> bool:
    with path.open("rb") as file:
        start = file.read(len(output.start)).lower()
    return path.suffix in output.suffixes or start in (b"", output.start)


def _render(runs: list[Run], summaries: list[Summary], footer: str = "") -> str:
    parts = [] if summaries else [NO_COMPILE]
    for number, (run, summary) in enumerate(zip(runs, summaries, strict=True), 1):
        heading = f"=== Run {number} of {len(summaries)}, started {summary.started} ===\n"
        parts += [heading * (len(summaries) > 1) + render_summary(summary)]
        if link := startup_link(run):
            parts.append(f"The start-up trace: {printable(link, limit=10_000)}")
        parts.append(footer)
        parts.append(render_settings(summary.settings_to_paste))
    return "\n\n".join(filter(None, parts))


def startup_link(run: Run) -> str | None:
    """Of the last attempt. None without a template, and for a run that has no such trace."""
    template = os.environ.get(VARIABLE, "").strip()
    if PLACEHOLDER not in template:
        if template:
            warn_once(VARIABLE, f"{VARIABLE} needs {PLACEHOLDER} where the trace's id goes.")
        return None
    spans = (span for process in run.processes for span in process.spans.values())
    found = [span for span in spans if span.name.startswith(names.STARTUP)]
    # A trace that the ranks share comes before that of a helper process.
    last = max(found, key=lambda s: (s.name == f"{names.STARTUP}.job", s.start_ns), default=None)
    # Not `format`: Grafana's addresses hold JSON.
    return template.replace(PLACEHOLDER, f"{last.ids.trace_id:032x}") if last else None
