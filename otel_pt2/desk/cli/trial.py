"""`otel-pt2 try`: runs the findings' fixes on the job, and keeps those that pay."""

import argparse
import contextlib
import dataclasses
import functools
import json
import math
import os
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from otel_pt2.desk.cli.report import print_notes
from otel_pt2.desk.cli.run import resolve_command
from otel_pt2.desk.trial.candidates import OWN, RIVALS, Candidate
from otel_pt2.desk.trial.files import scratch_folder
from otel_pt2.desk.trial.isolation.sandbox import Sandbox
from otel_pt2.desk.trial.progress import Narrator
from otel_pt2.desk.trial.result import TrialResult, result_of
from otel_pt2.desk.trial.resuming import note_set_up, open_output
from otel_pt2.desk.trial.runner import Runner
from otel_pt2.desk.trial.search import Search
from otel_pt2.desk.trial.terminal import render_result
from otel_pt2.desk.trial.variant import CannotApplyError, Variant, patched
from otel_pt2.shared.diagnose.rules import all_rules
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.findings import Fix
from otel_pt2.shared.model.words import count, duration, printable
from otel_pt2.shared.settings import sdk_disabled
from otel_pt2.shared.summary.terminal import render_settings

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
    many = functools.partial(add, action="append", default=[])
    many("--only", metavar="RULE_OR_FINGERPRINT", help="try only the fixes of these findings")
    many("--patch", type=Path, metavar="FILE", help="try a change of your own, as a unified diff")
    many("--env", metavar="NAME=VALUE", help="try a variable of your own")
    add("--network", action="store_true", help="let the job reach the network")
    add("--in-place", action="store_true", help="run on your real files, which the job will change")
    add("--output", type=Path, metavar="DIR", help="keep the result and each run's capture there")
    add("--resume", action="store_true", help="go on with the trial in --output")
    add("--json", action="store_true", help="print the result as JSON")
    add("command", nargs=argparse.REMAINDER, help="a script, or any command")


@dataclasses.dataclass
class Options:
    steps: int = STEPS
    horizon: int = HORIZON
    budget: float = BUDGET_SECONDS
    network: bool = False
    in_place: bool = False
    output: Path | None = None
    resume: bool = False


def execute(arguments: argparse.Namespace) -> int:
    command = resolve_command(arguments.command, "try")
    options = Options(*(getattr(arguments, each.name) for each in dataclasses.fields(Options)))
    _check(options)
    own = [*(_own_patch(each, options) for each in arguments.patch), *map(_own_env, arguments.env)]
    search = try_fixes(command, Path.cwd(), options, own, _names(arguments.only))
    result, added = result_of(search), search.added_variables
    text = render_result(result, added, Path.cwd(), search.last_words)
    if options.output:
        _keep(options.output, result, text, added)
    sys.stdout.buffer.write(_as_bytes(_as_json(result) if arguments.json else text))
    sys.stdout.flush()
    if arguments.json and search.best and not search.best.has_run and not options.output:
        print_notes(["to see the job's own output, leave out --json, or add --output DIR"])
    if search.cut_short:
        how = "add --resume to the same command" if options.output else "--resume needs --output"
        print_notes([f"to go on from here, {how}"])
    return exit_status(search, result)


def _check(options: Options) -> None:
    for name, least in (("steps", 1), ("horizon", 0), ("budget", 1)):
        if not least <= getattr(options, name) < math.inf:
            raise BadInputError(f"--{name} must be {least} or more")
    if options.resume and not options.output:
        raise BadInputError("--resume needs the --output of the trial to go on with")
    if sdk_disabled():
        raise BadInputError("try reads each run's capture, so OTEL_SDK_DISABLED must not be true")


def _names(lists: list[str]) -> list[str]:
    names = [name.strip() for each in lists for name in each.split(",")]
    for name in names:
        if name not in (*(rule.id for rule in all_rules()), *RIVALS) and not re.fullmatch(
            "[0-9a-f]{8,}", name
        ):
            raise BadInputError(f"--only: {printable(name)!r} is neither a rule nor a fingerprint")
    return names


def _own_patch(path: Path, options: Options) -> Candidate:
    name = printable(str(path))
    try:
        edited = patched(Variant(), patch := path.read_bytes()).files
    except OSError as error:
        raise BadInputError(f"--patch: cannot read {name}: {error.strerror}") from None
    except CannotApplyError as error:
        raise BadInputError(f"--patch {name}: {printable(str(error))}") from None
    if options.in_place and not all(
        each.endswith(".py") and os.path.exists(each) for each in edited
    ):
        raise BadInputError(f"--patch {name}: with --in-place it can only change Python files")
    return Candidate(OWN, f"Your patch {name}", "", Fix(), patch=patch)


def _own_env(setting: str) -> Candidate:
    if not (found := re.fullmatch(r"(?s)([A-Za-z_]\w*)=(.*)", setting, re.ASCII)):
        raise BadInputError("--env needs NAME=VALUE")
    return Candidate(OWN, f"Your variable {found[1]}", "", Fix({found[1]: found[2]}))


def exit_status(search: Search, result: TrialResult) -> int:
    return 130 if search.runner.is_interrupted else int(bool(result.problem))


def try_fixes(
    command: Sequence[str],
    working_folder: Path,
    options: Options,
    own: Sequence[Candidate] = (),
    only: Sequence[str] = (),
) -> Search:
    narrator = Narrator()
    set_up = command, working_folder, options.steps, options.network, options.in_place
    output = options.output and open_output(options.output, set_up, resume=options.resume)
    with scratch_folder() as scratch:
        sandbox = None
        if not options.in_place:
            sandbox = Sandbox(command, working_folder, scratch, has_network=options.network)
        try:
            (runs := (output or scratch) / "runs").mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise BadInputError(f"--output: cannot write there: {error.strerror}") from None
        narrator.say(
            f"otel-pt2: your job will run several times, for about {count(options.steps, 'step')} "
            f"each and up to {duration(options.budget)} in all. {_what_lasts(options)} "
            "Ctrl-C stops the trial and reports what is known."
        )
        runner = Runner(
            command,
            working_folder,
            steps=options.steps,
            budget=options.budget,
            sandbox=sandbox,
            scratch=scratch,
            output=runs,
            narrator=narrator,
            on_first=lambda run: note_set_up(runs, set_up, run.sources),
        )
        search = Search(runner, options.horizon, own, only)
        if not options.resume:
            note_set_up(runs, set_up)
        with _interruptible(runner):
            search.run()
    narrator.say("")
    return search


def _what_lasts(options: Options) -> str:
    if options.in_place:
        return "Whatever it writes, logs or uploads, it will do for real each time."
    network = "but what it uploads stays" if options.network else "and it has no network"
    return f"What it writes vanishes after each run, {network}."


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


def _keep(folder: Path, result: TrialResult, text: str, added: dict[str, str]) -> None:
    files = {
        "result.txt": text,
        "result.json": _as_json(result),
        "fixes.patch": result.patch,
        "variables.sh": render_settings(Fix(added)) + "\n" * bool(added),
    }
    for stale in folder.glob("unclear-*"):  # from before it was resumed
        stale.unlink()
    for number, row in enumerate(result.unclear, 1):
        files[f"unclear-{number}.patch"] = row.patch
        files[f"unclear-{number}.sh"] = render_settings(Fix(row.env)) + "\n" * bool(row.env)
    for name, content in files.items():
        (folder / name).write_bytes(_as_bytes(content))


def _as_json(result: TrialResult) -> str:
    return json.dumps({"version": FORMAT_VERSION, **dataclasses.asdict(result)}, indent=2) + "\n"


def _as_bytes(text: str) -> bytes:
    """A patch keeps the bytes of a file that is not UTF-8."""
    return text.encode(errors="surrogateescape")
