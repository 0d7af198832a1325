"""`otel-pt2 diff`: compare two runs, and fail on a regression."""

import argparse
from pathlib import Path

from otel_pt2.desk.cli.report import accepted_names, add_accept, print_json, print_notes, print_text
from otel_pt2.desk.diff.comparison import compare_runs
from otel_pt2.desk.diff.figures import CPU_FLOOR, WALL_FLOOR
from otel_pt2.desk.diff.gates import COUNTS, parse_gate
from otel_pt2.desk.diff.terminal import render_comparison
from otel_pt2.desk.offline.load import load_runs, without_collections
from otel_pt2.shared import faults
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model import names
from otel_pt2.shared.model.words import printable
from otel_pt2.shared.summary.gaps import certain_gaps, is_doubtful_download
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.summary import as_json_value, counts_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("before", type=Path, metavar="BEFORE", help="a capture or a log")
    parser.add_argument("after", type=Path, metavar="AFTER", help="the run to compare with it")
    parser.add_argument("--json", action="store_true", help="print the comparison as JSON")
    parser.add_argument(
        "--fail-on",
        action="append",
        default=[],
        metavar="RULE",
        help="exit 1 if a figure rose beyond noise (NAME), by over an amount ('NAME>+2', "
        "'NAME>+50%%') or lies over a limit ('NAME>120'). NAME is findings or rule.ID (new ones), "
        "time, cpu, stage.STAGE, " + ", ".join(COUNTS),
    )
    add_accept(parser)


@without_collections()
def execute(arguments: argparse.Namespace) -> int:
    rules = [parse_gate(text) for text in arguments.fail_on]
    notes: list[str] = []
    unseen: list[str] = []
    accept = accepted_names(arguments.accept)
    before, after = (_latest(path, notes, unseen) for path in (arguments.before, arguments.after))
    before.accept = after.accept = accept
    comparison = compare_runs(before, after)
    verdicts = [rule.judge(comparison) for rule in rules]
    unseen = (unseen or _gaps(before, after)) if rules else []
    if rules and not unseen and not any(verdict.failed for verdict in verdicts):
        # A file that is cut between two lines looks just like a job that was killed there.
        unseen = ["after, a compile never ended"] * bool(counts_of(after.compiles)["interrupted"])
    if unseen:
        notes.append(f"the gates could not see everything, so they do not pass: {unseen[0]}")
    print_notes(notes)
    if arguments.json:
        document = {
            **as_json_value(comparison),
            "noise_floor": {"wall": WALL_FLOOR._asdict(), "cpu": CPU_FLOOR._asdict()},
            "rules": verdicts,
            "unseen": unseen,
            "notes": notes,
        }
        print_json(document)
    else:
        print_text(render_comparison(comparison, verdicts))
    return 2 if unseen else int(any(verdict.failed for verdict in verdicts))


def _gaps(before: Run, after: Run) -> list[str]:
    found = []
    for side, run in (("before", before), ("after", after)):
        found += [f"{side}, {sign}" for sign in certain_gaps(run)]
        found += [f"{side}, a download may lack compiles"] * is_doubtful_download(run)
    # In some jobs only a few ranks compile, so it takes the other run to tell.
    sizes = {run.identity(names.WORLD_SIZE) for run in (before, after)}
    if len(sizes) == 1 and all(sizes) and before.by_rank.keys() - after.by_rank.keys():
        found.append("after, a rank is missing")
    if faults.errors or any(reason == "unreadable" for _, reason in faults.dropped):
        found.append("otel-pt2 could not read a part of a run")
    return found


def _latest(path: Path, notes: list[str], losses: list[str]) -> Run:
    loaded = load_runs([path])
    notes += loaded.notes
    losses += loaded.losses
    # Passing every gate would hide a job that never got to compile.
    if not loaded.runs or not loaded.runs[-1].compiles:
        raise BadInputError(f"{printable(str(path))} holds no compile")
    if len(loaded.runs) > 1:
        notes.append(f"{printable(str(path))} holds {len(loaded.runs):,} runs; using the latest")
    return loaded.runs[-1]
