"""`otel-pt2 fetch`: a whole run from Jaeger or Tempo, as a capture."""

import argparse
import contextlib
import os
import re
import shlex
import time
from pathlib import Path
from urllib.parse import unquote

from otel_pt2.desk.cli.captures import RUNS_FOLDER, why_unwritable
from otel_pt2.desk.cli.report import print_notes, print_text
from otel_pt2.desk.fetch.backends import Jaeger, Tempo, backend_at
from otel_pt2.desk.fetch.client import Client
from otel_pt2.desk.fetch.download import Fetched, download, list_runs
from otel_pt2.desk.offline.otlp_json import SHAPE_ERRORS
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.words import count, file_stem, listed, printable, short_digest

HEADERS = "OTEL_PT2_FETCH_HEADERS"
CLOCK_SKEW = 3600  # seconds by which a job's clock may be ahead of this one


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="such as http://localhost:16686")
    parser.add_argument(
        "--run",
        metavar="ID",
        help="a pt2.job.id, or a scheduler's job for all its attempts (default: list the runs)",
    )
    parser.add_argument(
        "--output", type=Path, metavar="DIR", help=f"default: a folder under ./{RUNS_FOLDER}"
    )
    parser.add_argument("--service", metavar="NAME", help="take only this service.name")
    parser.add_argument(
        "--days", type=int, default=14, metavar="N", help="how far back to search (default: 14)"
    )
    parser.add_argument(
        "--header",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"send this with each request. {HEADERS} keeps a secret off the command line.",
    )


def execute(arguments: argparse.Namespace) -> int:
    if arguments.run == "" or not 0 < arguments.days <= 3650:
        raise BadInputError(
            "--run needs an id" if arguments.run == "" else "--days must be from 1 to 3650"
        )
    client = Client(arguments.url, _headers(arguments.header))
    try:
        return _fetch_or_list(client, arguments)
    except BadInputError:
        raise
    except RecursionError:
        raise BadInputError(f"{client.url} answered with JSON that nests too deeply") from None
    except SHAPE_ERRORS:
        raise BadInputError(f"{client.url} did not answer as Jaeger or Tempo does") from None


def _fetch_or_list(client: Client, arguments: argparse.Namespace) -> int:
    run, now = arguments.run, int(time.time())
    times = range(now - arguments.days * 86400, now + CLOCK_SKEW)
    backend = backend_at(client, arguments.service)
    if run and _fetch(backend, run, times, arguments.output):
        return 0
    runs, lately = list_runs(backend.samples(), times), count(arguments.days, "day")
    if runs:
        print_text(f"The latest runs. --run takes either of the last two columns.\n{runs}")
    if run or not runs:
        wanted = f"trace of the run {printable(run)}" if run else "run with a job id"
        raise BadInputError(f"{client.url} has no {wanted} from the last {lately}")
    return 0


def _fetch(backend: Jaeger | Tempo, run: str, times: range, output: Path | None) -> bool:
    stem = f"{file_stem(run)}-{short_digest(run)[:6]}"
    folder = output or Path(RUNS_FOLDER, stem)
    is_new = not os.path.exists(folder)
    if problem := why_unwritable(str(folder)):
        raise BadInputError(printable(problem))
    try:
        fetched = download(backend.searches(run), run, times, folder / f"{stem}.traces.jsonl")
    finally:
        if is_new:
            with contextlib.suppress(OSError):  # expected: it now holds the capture
                folder.rmdir()
    if fetched.traces:
        _tell(fetched, run, folder)
    return fetched.traces > 0


def _tell(fetched: Fetched, run: str, folder: Path) -> None:
    if len(fetched.services) > 1:
        services = printable(listed(sorted(fetched.services)))
        print_notes([f"several services have this run id ({services}); --service takes one"])
    if fetched.kept:
        gone = count(fetched.kept, "span")
        print_notes([f"the capture keeps {gone} from an earlier fetch that did not come this time"])
    shown = printable(shlex.quote(str(folder)))
    attempts = f" of {printable(listed(sorted(fetched.runs)))}" * (fetched.runs != {run})
    print_text(
        f"Fetched {count(fetched.traces, 'trace')}{attempts}. Next:\n  otel-pt2 report {shown}"
    )


def _headers(flags: list[str]) -> dict[str, str]:
    """The variable is written as OTEL_EXPORTER_OTLP_HEADERS is."""
    inherited = map(unquote, filter(str.strip, os.environ.get(HEADERS, "").split(",")))
    headers = {}
    for source, entries in ((HEADERS, inherited), ("--header", flags)):
        for number, entry in enumerate(entries, 1):
            if not (header := re.fullmatch(r"([\w-]+) *[=:] *([ -~]*)", entry.strip(), re.ASCII)):
                raise BadInputError(f"entry {number} of {source} is not NAME=VALUE")
            headers[header[1].lower()] = header[2]
    return headers
