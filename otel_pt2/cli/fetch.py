"""`otel-pt2 fetch`: a whole run from Jaeger or Tempo, as a capture."""

from __future__ import annotations

import argparse
import contextlib
import os
import re
import shlex
import time
from pathlib import Path
from urllib.parse import unquote

from otel_pt2.cli.captures import RUNS_FOLDER, why_unwritable
from otel_pt2.cli.report import print_notes, print_text
from otel_pt2.errors import BadInputError
from otel_pt2.export.otlp_json import SHAPE_ERRORS
from otel_pt2.model.words import count, file_stem, listed, printable, short_digest
from otel_pt2.offline.fetch.backends import searches
from otel_pt2.offline.fetch.client import Client
from otel_pt2.offline.fetch.download import download

HEADERS = "OTEL_PT2_FETCH_HEADERS"
CLOCK_SKEW = 3600  # seconds by which a job's clock may be ahead of this one


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("url", metavar="URL", help="such as http://localhost:16686")
    parser.add_argument("--run", required=True, metavar="ID", help="the run's pt2.job.id")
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
    run = arguments.run
    if not run or not 0 < arguments.days <= 3650:
        raise BadInputError("--days must be from 1 to 3650" if run else "--run needs an id")
    client = Client(arguments.url, _headers(arguments.header))
    stem = f"{file_stem(run)}-{short_digest(run)[:6]}"
    folder = arguments.output or Path(RUNS_FOLDER, stem)
    is_new = not os.path.exists(folder)
    if problem := why_unwritable(str(folder)):
        raise BadInputError(printable(problem))
    now = int(time.time())
    times = range(now - arguments.days * 86400, now + CLOCK_SKEW)
    try:
        found = searches(client, run, arguments.service)
        fetched = download(found, run, times, folder / f"{stem}.traces.jsonl")
    except BadInputError:
        raise
    except RecursionError:
        raise BadInputError(f"{client.url} answered with JSON that nests too deeply") from None
    except SHAPE_ERRORS:
        raise BadInputError(f"{client.url} did not answer as Jaeger or Tempo does") from None
    finally:
        if is_new:
            with contextlib.suppress(OSError):  # expected: it now holds the capture
                folder.rmdir()
    if not fetched.traces:
        raise BadInputError(
            f"{client.url} has no trace with pt2.job.id={printable(run)} from the last "
            f"{count(arguments.days, 'day')}"
        )
    if len(fetched.services) > 1:
        services = printable(listed(sorted(fetched.services)))
        print_notes([f"several services have this run id ({services}); --service takes one"])
    if fetched.kept:
        gone = count(fetched.kept, "span")
        print_notes([f"the capture keeps {gone} from an earlier fetch that did not come this time"])
    shown = printable(shlex.quote(str(folder)))
    print_text(f"Fetched {count(fetched.traces, 'trace')}. Next:\n  otel-pt2 report {shown}")
    return 0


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
