"""Running real programs in processes of their own."""

import fcntl
import functools
import importlib.metadata
import json
import os
import subprocess
import sys
import textwrap
import uuid
from pathlib import Path

from tests.support import warm
from tests.support.receiver import HttpReceiver
from tests.support.telemetry import REQUESTS, Telemetry

ROOT = Path(__file__).parents[2]
PROGRAMS = ROOT / "tests" / "programs"
WITNESS = Path(__file__).parent / "witness"
CLI = [sys.executable, "-m", "otel_pt2"]
TORCH = tuple(map(int, importlib.metadata.version("torch").split(".")[:2]))

FOREIGN_PREFIXES = ("OTEL_", "_OTEL_", "TORCH_", "SLURM_", "RANK", "WORLD_SIZE", "TRACEPARENT")


def environment(extra=None):
    """This process's, without what would steer the bridge."""
    kept = {k: v for k, v in os.environ.items() if not k.startswith(FOREIGN_PREFIXES)}
    merged = {**kept, **(extra or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


def run(command, env=None, timeout=600, **options):
    words = list(map(str, command))
    return subprocess.run(
        words, env=environment(env), capture_output=True, text=True, timeout=timeout, **options
    )


def start(command, env=None, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(list(map(str, command)), env=environment(env), **pipes, **options)


def start_python(arguments, env=None, *, cwd=None, bridge=True, prelude=""):
    """A script and its arguments, forked from a process that has imported PyTorch if it can be."""
    prelude += "\nimport otel_pt2; otel_pt2.instrument()" * bridge
    if warm.can_run(environment(env)):
        return warm.Job(arguments, environment(env), cwd, prelude)
    main = "import runpy, sys; del sys.argv[0]; runpy.run_path(sys.argv[0], run_name='__main__')"
    return start([sys.executable, "-c", f"{prelude}\n{main}", *arguments], env, cwd=cwd)


def run_python(arguments, env=None, **options):
    job = start_python(arguments, env, **options)
    output = job.communicate(timeout=600)
    return subprocess.CompletedProcess(job.args, job.returncode, *output)


def script(folder, source, name="job.py"):
    path = Path(folder) / name
    if not path.exists() or path.read_text() != textwrap.dedent(source):  # keep its date
        path.write_text(textwrap.dedent(source))
    return path


def bridge_lines(stderr):
    return [line for line in stderr.splitlines() if "otel-pt2: " in line]


class Recording:
    """One finished run of a program: what arrived, its capture, and PyTorch's own records."""

    def __init__(self, folder):
        self.folder = folder
        self.capture, self.trace = folder / "capture", folder / "trace"
        self.status, self.stdout, self.stderr = json.loads((folder / "result.json").read_text())

    @functools.cached_property
    def telemetry(self):
        paths = sorted((self.folder / "received").iterdir())
        signals = [path.suffix[1:] for path in paths]
        return Telemetry(
            (signal, REQUESTS[signal].FromString(path.read_bytes()))
            for signal, path in zip(signals, paths, strict=True)
        )

    @property
    def counters(self):
        return [json.loads(path.read_text()) for path in (self.folder / "counters").iterdir()]


def record(folder, command, env=None, receiver=HttpReceiver):
    """Run a script or any command with the bridge on, folding off and `TORCH_TRACE` on."""
    for name in ("received", "counters"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    with receiver() as backend:
        settings = {
            "OTEL_PT2_MAX_REPEATS": 10**9,
            "OTEL_PT2_EXIT_TIMEOUT": 30,  # a busy test machine must not look like a dead backend
            "TORCH_TRACE": folder / "trace",
            "TORCH_COMPILE_CACHE_KEY_TAG": uuid.uuid4().hex,  # every graph misses, kernels may not
            "OTEL_PT2_CAPTURE": folder / "capture",
            "WITNESS_FOLDER": folder / "counters",
            **backend.environment,
            **(env or {}),
        }
        if str(command[0]).endswith(".py"):
            prelude = (WITNESS / "sitecustomize.py").read_text()
            done = run_python(command, settings, cwd=folder, prelude=prelude)
        else:
            words = [*CLI, "run", "--quiet", "--", *command]
            done = run(words, {"PYTHONPATH": WITNESS, **settings}, cwd=folder)
        for number, (signal, request) in enumerate(backend.telemetry.requests):
            (folder / "received" / f"{number:05}.{signal}").write_bytes(request.SerializeToString())
    (folder / "result.json").write_text(json.dumps([done.returncode, done.stdout, done.stderr]))
    return Recording(folder)


def record_once(folder, command, env=None):
    """As `record`, but tests share one run, across pytest's workers too."""
    folder.mkdir(parents=True, exist_ok=True)
    with open(folder / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        done = (folder / "result.json").exists()
        return Recording(folder) if done else record(folder, command, env)
