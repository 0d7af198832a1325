"""`otel-pt2 try`: runs the findings' fixes on the job, and keeps those that pay."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import json
import math
import os
import signal
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from otel_pt2.cli.report import print_notes
from otel_pt2.cli.run import resolve_command
from otel_pt2.errors import BadInputError
from otel_pt2.model.findings import Fix
from otel_pt2.model.words import count, duration, printable
from otel_pt2.report.terminal import render_settings
from otel_pt2.settings import sdk_disabled
from otel_pt2.trial.progress import Narrator
from otel_pt2.trial.result import TrialResult, result_of
from otel_pt2.trial.runner import Runner
from otel_pt2.trial.search import Search
from otel_pt2.trial.terminal import render_result

FORMAT_VERSION = 1
STEPS, HORIZON, BUDGET_SECONDS = 200, 10_000, 3600


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--steps", type=int, default=STEPS, metavar="N", help=f"of each run (default: {STEPS})")
    add(
        "--horizon",
        type=int,
        default=HORIZON,
        metavar="N",
        help=f"the steps of your real job, over which a fix must pay (default: {HORIZON})",
    )
    add(
        "--budget",
        type=float,
        default=BUDGET_SECONDS,
        metavar="SECONDS",
        help=f"for the whole trial (default: {BUDGET_SECONDS})",
    )
    add("--output", type=Path, metavar="DIR", help="keep the result and each run's capture there")
    add("--json", action="store_true", help="print the result as JSON")
    add("command", nargs=argparse.REMAINDER, help="a script, or any command")


def execute(arguments: argparse.Namespace) -> int:
    command = resolve_command(arguments.command, "try")
    for name, least in (("steps", 1), ("horizon", 0), ("budget", 1)):
        if not least <= getattr(arguments, name) < math.inf:
            raise BadInputError(f"--{name} must be {least} or more")
    if sdk_disabled():
        raise BadInputError("try reads each run's capture, so OTEL_SDK_DISABLED must not be true")
    if os.name != "posix":
        raise BadInputError("try needs Linux or macOS")
    output = arguments.output and _empty_folder(arguments.output)
    search = try_fixes(
        command, Path.cwd(), arguments.steps, arguments.horizon, arguments.budget, output
    )
    result, added = result_of(search), search.added_variables
    text = render_result(result, added, Path.cwd(), search.last_words)
    if output:
        _keep(output, result, text, added)
    sys.stdout.buffer.write(_as_bytes(_as_json(result) if arguments.json else text))
    if arguments.json and search.best and not search.best.has_run and not output:
        print_notes(["to see the job's own output, leave out --json, or add --output DIR"])
    return exit_status(search, result)


def exit_status(search: Search, result: TrialResult) -> int:
    return 130 if search.runner.is_interrupted else int(bool(result.problem))


def try_fixes(
    command: Sequence[str],
    working_folder: Path,
    steps: int = STEPS,
    horizon: int = HORIZON,
    budget: float = BUDGET_SECONDS,
    output: Path | None = None,
) -> Search:
    narrator = Narrator()
    narrator.say(
        f"otel-pt2: your job will run several times, for up to {count(steps, 'step')} each and "
        f"{duration(budget)} in all. Whatever it writes, logs or uploads, it will do each time. "
        "Ctrl-C stops the trial and reports what is known."
    )
    with tempfile.TemporaryDirectory(prefix="otel-pt2-try-") as scratch:
        runner = Runner(
            command,
            working_folder,
            steps=steps,
            budget=budget,
            scratch=Path(scratch),
            output=(output or Path(scratch)) / "runs",
            narrator=narrator,
        )
        search = Search(runner, horizon)
        with _interruptible(runner):
            search.run()
    narrator.say("")
    return search


@contextlib.contextmanager
def _interruptible(runner: Runner) -> Iterator[None]:
    """A signal only sets a flag, so that a second one cannot cut the clean-up short."""

    def interrupt(*_: object) -> None:
        runner.is_interrupted = True

    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
    handlers = {number: signal.signal(number, interrupt) for number in heeded}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)


def _empty_folder(path: Path) -> Path:
    name = printable(str(path))
    try:
        path.mkdir(parents=True, exist_ok=True)
        if any(path.iterdir()):
            raise BadInputError(f"--output: {name} is not empty: name a new folder")
        (path / "runs").mkdir()
    except OSError as error:
        raise BadInputError(f"--output: cannot write in {name}: {error.strerror}") from None
    return path.absolute()


def _keep(folder: Path, result: TrialResult, text: str, added: dict[str, str]) -> None:
    files = {
        "result.txt": text,
        "result.json": _as_json(result),
        "fixes.patch": result.patch,
        "variables.sh": render_settings(Fix(added)) + "\n" * bool(added),
    }
    for name, content in files.items():
        (folder / name).write_bytes(_as_bytes(content))


def _as_json(result: TrialResult) -> str:
    return json.dumps({"version": FORMAT_VERSION, **dataclasses.asdict(result)}, indent=2) + "\n"


def _as_bytes(text: str) -> bytes:
    """A patch keeps the bytes of a file that is not UTF-8."""
    return text.encode(errors="surrogateescape")
