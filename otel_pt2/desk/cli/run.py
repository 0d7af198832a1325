"""`otel-pt2 run`: any command, with the bridge on in each Python process under it."""

import argparse
import contextlib
import os
import shlex
import shutil
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import otel_pt2
from otel_pt2.desk.cli import captures, child
from otel_pt2.job.launch import launchers_world
from otel_pt2.job.options import ALREADY_SAID, RUN_FOLDER, RUN_ID
from otel_pt2.shared import faults
from otel_pt2.shared.export.endpoints import is_switched_off, usable_endpoints
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.words import printable
from otel_pt2.shared.settings import load_settings, sdk_disabled

AUTOLOAD = Path(otel_pt2.__file__).parent / "job" / "autoload"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--capture", metavar="DIR", help="write a capture there as well")
    parser.add_argument("--quiet", action="store_true", help="print no summary")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_options(parser)
    parser.add_argument("command", nargs=argparse.REMAINDER, help="a script, or any command")


def execute(arguments: argparse.Namespace) -> int:
    command = resolve_command(arguments.command, "run")
    return run(command, capture=arguments.capture, quiet=arguments.quiet)


def resolve_command(given: list[str], verb: str) -> list[str]:
    if not (words := given[1:] if given[:1] == ["--"] else given):
        raise BadInputError(f"{verb} needs a command, as in: otel-pt2 {verb} train.py")
    program = words[0]
    if program.endswith(".py") and os.path.isfile(program):
        return [sys.executable, *words]
    if shutil.which(program):
        return list(words)
    # In an environment that is not activated, its programs are not on the path.
    if beside := shutil.which(program, path=os.path.dirname(sys.executable)):
        return [beside, *words[1:]]
    problem = "is not executable" if os.path.exists(program) else "was not found"
    raise BadInputError(f"the command {program!r} {problem}")


def run(command: Sequence[str], *, capture: str | None, quiet: bool) -> int:
    environment, folder = dict(os.environ), None
    if not sdk_disabled():
        folder = _prepare(environment, capture)
    try:
        if folder is None or quiet:
            child.become(command, environment)
        earlier = set(folder.glob("*.jsonl"))
        status = child.run_and_wait(command, environment)
    except OSError as error:
        raise BadInputError(f"cannot run {command[0]!r}: {error.strerror}") from None
    # Expected: stderr may be closed, and the job's status matters more.
    with contextlib.suppress(OSError):
        print(_summary(folder, earlier, command, status), file=sys.stderr, flush=True)
    return child.exit_as(status)


def _prepare(environment: dict[str, str], capture: str | None) -> Path | None:
    """Turn the bridge on in `environment`. Returns the folder that may get a capture."""
    if capture == "":
        raise BadInputError("--capture needs a folder")
    folder = load_settings({"capture": capture}).capture
    endpoints = usable_endpoints()
    run_id = captures.new_run_id()
    environment.pop(RUN_FOLDER, None)
    if folder is not None:
        environment["OTEL_PT2_CAPTURE"] = folder
        if problem := captures.why_unwritable(folder):
            if capture is not None:
                raise BadInputError(problem)
            faults.warn_once("capture", f"{problem}.")  # a variable must not stop a job
            folder = None
    elif "traces" not in endpoints and not is_switched_off("traces"):
        folder = environment[RUN_FOLDER] = captures.folder_for(run_id)
    if (launchers_world().size or 1) == 1:  # or each rank has a `run` of its own
        environment.setdefault(RUN_ID, run_id)
    environment[ALREADY_SAID] = ",".join(faults.said)
    paths = [str(AUTOLOAD), environment.get("PYTHONPATH")]
    environment["PYTHONPATH"] = os.pathsep.join(filter(None, paths))
    return Path(folder) if folder else None


def _summary(folder: Path, earlier: set[Path], command: Sequence[str], status: int) -> str:
    if not set(folder.glob("*.traces.jsonl")) - earlier:
        return f"otel-pt2: nothing was captured: {_why_nothing(status)}"
    is_script = command[0] == sys.executable and "".join(command[1:2]).endswith(".py")
    # The arguments may hold a key or a password, and stderr often goes to a shared log.
    start, rest = ([command[1]], command[2:]) if is_script else (["--", command[0]], command[1:])
    words = printable(shlex.join(start), limit=10_000) + " YOUR_ARGUMENTS" * bool(rest)
    offer = "To try fixes on this job, and get a patch with those that pay:"
    return f"{captures.summary_of(folder, status=status)}\n\n{offer}\n  otel-pt2 try {words}"


def _why_nothing(status: int) -> str:
    number = -status if status < 0 else status - 128  # as a shell reports it of its child
    if status < 0 or number in signal.valid_signals():
        return (
            f"the job was ended by signal {number} before anything was written. A compile is "
            "written up to two seconds after it ends."
        )
    return (
        "no compile ran, the job set a tracer provider or an endpoint itself, or it left by "
        "os._exit within two seconds of its first compile."
    )
