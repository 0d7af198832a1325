"""`otel-pt2 demo`: a small real job under `run`, and then under `try`."""

import argparse
import importlib.util
import os
import shutil
import sys
import tempfile
from pathlib import Path

from otel_pt2.desk.cli import captures, child, run, trial
from otel_pt2.desk.trial.result import result_of
from otel_pt2.desk.trial.terminal import render_result
from otel_pt2.shared.export.endpoints import usable_endpoints
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.settings import load_settings, sdk_disabled

PROGRAM = Path(__file__).parent.parent / "examples" / "demo.py"
HORIZON = 1000

add_arguments = run.add_options


def execute(arguments: argparse.Namespace) -> int:
    if importlib.util.find_spec("torch") is None:
        raise BadInputError("the demo needs PyTorch, which is not installed: pip install torch")
    if arguments.capture == "":
        raise BadInputError("--capture needs a folder")
    if endpoint := usable_endpoints().get("traces"):
        _say(f"otel-pt2: sending the demo's spans to {endpoint.url}")
    if arguments.quiet or sdk_disabled():
        return run.run([sys.executable, str(PROGRAM)], capture=arguments.capture, quiet=True)
    kept = load_settings({"capture": arguments.capture}).capture
    job_id = captures.new_run_id()  # its own, even inside a scheduler's job
    if kept is None and not endpoint:
        kept = captures.folder_for(job_id)
    with tempfile.TemporaryDirectory(prefix="otel-pt2-demo-") as scratch:
        # A copy, since an installed file counts as a library's: neither quoted nor edited.
        program = Path(shutil.copy(PROGRAM, scratch))
        _say("== 1. otel-pt2 run demo.py ==")
        capture = Path(kept or os.path.join(scratch, "capture"))
        if status := _run_job(program, capture, job_id):
            return child.exit_as(status)
        _say("", captures.summary_of(capture, is_kept=bool(kept)), "")
        _say(f"== 2. otel-pt2 try --in-place --horizon {HORIZON} demo.py ==")
        status = _try_fixes(Path(scratch))
    if endpoint:
        _say("", f"otel-pt2: in your backend, the first run has the job id {job_id}")
    return status


def _run_job(program: Path, capture: Path, job_id: str) -> int:
    environment = {"OTEL_SERVICE_NAME": "demo", **os.environ, "OTEL_PT2_JOB_ID": job_id}
    bridge = [sys.executable, "-m", "otel_pt2", "run", "--quiet", f"--capture={capture}"]
    return child.run_and_wait([*bridge, "--", sys.executable, str(program)], environment)


def _try_fixes(scratch: Path) -> int:
    # It writes nothing, so the demo also works where a job cannot be isolated.
    options = trial.Options(horizon=HORIZON, in_place=True)
    search = trial.try_fixes([sys.executable, PROGRAM.name], scratch, options)
    result = result_of(search)
    _say(render_result(result, search.added_variables, scratch, search.last_words).rstrip())
    return trial.exit_status(search, result)


def _say(*lines: str) -> None:
    print(*lines, sep="\n", file=sys.stderr, flush=True)
