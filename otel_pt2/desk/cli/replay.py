"""`otel-pt2 replay`: send TORCH_TRACE logs or captures over OTLP."""

import argparse
import contextlib
import sys
import time
from pathlib import Path

from otel_pt2.desk.cli import captures
from otel_pt2.desk.cli.report import print_notes
from otel_pt2.desk.offline.inputs import Inputs, open_inputs
from otel_pt2.desk.progress import ProgressLine
from otel_pt2.desk.replay.senders import BackendGoneError, Outlets, Sender
from otel_pt2.desk.replay.survey import survey_inputs
from otel_pt2.shared import faults
from otel_pt2.shared.export.messages import ITEM_NOUNS
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.code import short_path
from otel_pt2.shared.model.words import count, printable
from otel_pt2.shared.settings import Settings, load_settings
from otel_pt2.shared.summary.summary import timestamp

OLD_NS = 3600 * 10**9  # Jaeger's search looks back this far unless it is told otherwise


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths", nargs="+", type=Path, metavar="PATH", help="a log or a capture: a file or a folder"
    )
    parser.add_argument("--capture", metavar="DIR", help="write a capture to this folder too")
    parser.add_argument(
        "--shift-to-now",
        action="store_true",
        help="move all times so that the latest is now: backends refuse or hide old data",
    )


def execute(arguments: argparse.Namespace) -> int:
    settings = load_settings({"capture": arguments.capture or None})
    with open_inputs(arguments.paths) as inputs:
        outlets = Outlets(settings.capture, otherwise=captures.folder_for(captures.new_run_id()))
        try:
            _replay(inputs, outlets, settings, shift=arguments.shift_to_now)
        finally:
            outlets.delivery.close()
    if outlets.capture_folder and outlets.has_captured and not settings.capture:
        print_notes([*inputs.notes, "OTEL_EXPORTER_OTLP_ENDPOINT is not set, so nothing was sent"])
        print(captures.summary_of(Path(outlets.capture_folder)), file=sys.stderr)
    else:
        print_notes(inputs.notes + _results(outlets))
    outlets.delivery.report_losses()
    return 1 if outlets.delivery.lost or faults.errors else 0


def _replay(inputs: Inputs, outlets: Outlets, settings: Settings, *, shift: bool) -> None:
    size = sum(file.size for file in inputs.files)
    with ProgressLine("checked", size) as progress:
        survey = survey_inputs(inputs.files, progress.advance)
    inputs.require_records()
    if not survey.ends_ns:
        inputs.notes.append("no compile was found, so there is nothing to send")
        return
    if outlets.capture_folder and (problem := captures.why_unwritable(outlets.capture_folder)):
        raise BadInputError(printable(problem))
    shift_ns = time.time_ns() - max(survey.ends_ns) if shift else 0
    if outlets.endpoints and time.time_ns() - min(survey.ends_ns) - shift_ns > OLD_NS:
        cure = "replay that run by itself" if shift else "--shift-to-now moves it to the present"
        oldest = timestamp(max(0, min(survey.ends_ns) + shift_ns))
        print_notes([f"data from {oldest} is old enough for a backend to refuse or hide; {cure}"])

    with ProgressLine("replayed", size) as progress:

        def on_read(chunk_size: int) -> None:
            if outlets.delivery.is_gone:
                raise BackendGoneError
            progress.advance(chunk_size)

        sender = Sender(inputs, survey, outlets, settings, shift_ns, on_read)
        with contextlib.suppress(BackendGoneError):  # expected: it is counted, and said below
            for file in inputs.files:
                sender.send(file)
        outlets.delivery.drain(lambda: progress.show(f"waiting for the backend; {_sent(outlets)}"))
    if outlets.delivery.is_gone:
        waited = f"{outlets.delivery.patience:g} s"
        inputs.notes.append(f"gave up, since the backend took nothing for {waited}")


def _sent(outlets: Outlets) -> str:
    return f"it has taken {count(outlets.delivery.delivered['traces'], 'span')}"


def _results(outlets: Outlets) -> list[str]:
    delivered = outlets.delivery.delivered
    lines = [
        f"sent {count(number, ITEM_NOUNS[endpoint.signal])} to {endpoint.url}"
        for endpoint in outlets.endpoints
        if (number := delivered[endpoint.signal])
    ]
    if outlets.capture_folder and outlets.has_captured:
        lines.append(f"the capture is in {printable(short_path(outlets.capture_folder))}")
    return lines
