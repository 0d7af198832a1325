"""What the bridge costs a job: python -m benchmarks.overhead [FIGURE...]

The arms of each figure take turns within one run, and send to a real receiver on loopback.
`benchmarks/README.md` describes each method.
"""

from __future__ import annotations

import compileall
import contextlib
import json
import random
import resource
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tests.support import jobs
from tests.support.receiver import HttpReceiver

ARMS = ("no bridge", "bridge", "capture", "TORCH_TRACE", "plain wrapper")
ON_ITS_THREADS = (
    *("waking", "samples", "assembling", "findings"),
    *("SDK spans", "encoding", "metrics", "requests"),
)
MODEL = str(jobs.PROGRAMS / "distilgpt2_step.py")


class Job:
    def __init__(self, process: subprocess.Popen[str]) -> None:
        assert process.stdin and process.stdout
        self._orders, self._answers = process.stdin, process.stdout

    def order(self, *words: object) -> None:
        print(json.dumps(words), file=self._orders, flush=True)

    def answer(self) -> Any:
        return json.loads(self._answers.readline())

    def ask(self, *words: object) -> Any:
        self.order(*words)
        return self.answer()


@contextlib.contextmanager
def started(arm: str, variables: Mapping[str, object], *flags: str) -> Iterator[Job]:
    with tempfile.TemporaryDirectory() as folder:
        trace = {"TORCH_TRACE": folder} if arm == "TORCH_TRACE" else {}
        variables = {"OTEL_PT2_CAPTURE": folder} if arm == "capture" else variables
        env = jobs.environment({"PYTHONHASHSEED": 0, **variables, **trace})
        command = [sys.executable, str(Path(__file__).with_name("overhead_job.py")), arm, *flags]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe, text=True) as process:
            yield Job(process)


def report(figure: str, value: str, target: str, met: bool) -> None:
    print(f"{figure}: {value} (target: {target}): {'met' if met else 'MISSED'}", flush=True)


def print_profile(clocks: Mapping[str, float], parts: Iterable[str], whole: float) -> None:
    print("  " + ", ".join(f"{part} {clocks[part] / whole:.2%}" for part in parts))


def tiny_compiles(arms: tuple[str, ...], *flags: str) -> dict[str, dict[str, float]]:
    """Each arm's clocks over 200 compiles, taken five at a time so that noise hits all alike."""
    with HttpReceiver() as receiver, contextlib.ExitStack() as stack:
        running = {a: stack.enter_context(started(a, receiver.environment, *flags)) for a in arms}
        for job in running.values():
            job.ask("tiny", 10)  # imports happen here
            job.ask("collect")
        before = {arm: job.ask("clocks") for arm, job in running.items()}
        for _ in range(40):
            for job in running.values():
                job.ask("tiny", 5)
        after = {arm: job.ask("clocks") for arm, job in running.items()}
    return {arm: {key: after[arm][key] - before[arm][key] for key in after[arm]} for arm in arms}


def cpu() -> None:
    rounds = [tiny_compiles(ARMS) for _ in range(3)]

    def added(arm: str, *, with_collections: bool) -> list[float]:
        def seconds(clocks: dict[str, float]) -> float:
            return clocks["process"] - (0 if with_collections else clocks["full collections"])

        return sorted(seconds(each[arm]) / seconds(each["no bridge"]) - 1 for each in rounds)

    medians = {}
    for arm in ARMS[1:]:
        least, medians[arm], most = added(arm, with_collections=True)
        print(
            f"  {arm}: {medians[arm]:+.1%} (from {least:+.1%} to {most:+.1%}), and "
            f"{added(arm, with_collections=False)[1]:+.1%} without full garbage collections"
        )
    base = statistics.median(each["no bridge"]["process"] for each in rounds)
    print(f"  a compile takes {base / 200 * 1e3:.1f} ms")
    parts = {p: statistics.median(each["bridge"][p] for each in rounds) for p in ON_ITS_THREADS}
    timed = tiny_compiles(ARMS[:2], "--stopwatches")  # apart, since they cost time themselves
    parts["hooks"] = timed["bridge"]["hooks"] / timed["no bridge"]["process"] * base
    print_profile(parts, ("hooks", *ON_ITS_THREADS), base)
    for arm, where in (("bridge", "an endpoint"), ("capture", "a capture")):
        share = medians[arm] / medians["TORCH_TRACE"]
        report(f"CPU added, to {where}", f"{share:.2f} of TORCH_TRACE's", "0.75", share < 3 / 4)


def imports() -> None:
    def once(receiver: HttpReceiver) -> Any:
        with started("bridge", receiver.environment, "--stopwatches") as job:
            job.ask("tiny", 1)
            job.ask("clocks")  # it flushes
            lines, libraries = job.ask("loaded_lines"), job.ask("loaded_libraries")
            job.ask("breaking")
            found = job.ask("clocks") | {"lines": lines, "later lines": job.ask("loaded_lines")}
        with started("no bridge", {}) as job:
            job.ask("tiny", 1)
            return found | {"libraries": job.ask("seconds_to_import", libraries)}

    with HttpReceiver() as receiver:
        runs = [once(receiver) for _ in range(9)]
    times = [each["imports"] for each in runs]
    share = statistics.median(each["imports"] / each["PyTorch's imports"] for each in runs)
    value = (
        f"{statistics.median(times):.2f} s (from {min(times):.2f} to {max(times):.2f}), "
        f"{share:.1%} of importing PyTorch and Dynamo"
    )
    report("Imports", value, "under 0.11 s", statistics.median(times) < 0.11)
    libraries = statistics.median(each["libraries"] for each in runs)
    print(f"  OpenTelemetry, protobuf and urllib3 by themselves take {libraries:.2f} s")
    lines, later = runs[0]["lines"], statistics.median(each["later imports"] for each in runs)
    report("Lines loaded", f"{lines:,}", "under 10,000", lines < 10_000)
    print(f"  a first graph break adds {runs[0]['later lines'] - lines:,} lines and {later:.3f} s")


def model() -> None:
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryDirectory() as other_cache:
        variables = {"TORCHINDUCTOR_CACHE_DIR": cache}
        for state, target in (("cold", 0.004), ("warm", 0.01)):
            with (
                HttpReceiver() as receiver,
                started("bridge", receiver.environment | variables, "--stopwatches") as job,
            ):
                job.ask("script", MODEL)
                clocks, telemetry = job.ask("clocks"), receiver.telemetry
            wall = sum(root.seconds for root in telemetry.roots())
            parts = ("hooks", *ON_ITS_THREADS)
            share = sum(clocks[part] for part in parts) / wall
            value = f"{share:.2%} of {wall:.1f} s"
            report(f"distilgpt2, {state}", value, f"under {target:.2%}", share < target)
            print_profile(clocks, parts, wall)
            loading = clocks["imports"] + clocks["later imports"]
            print(f"  with imports: {share + loading / wall:.2%}")
            with started("TORCH_TRACE", {"TORCHINDUCTOR_CACHE_DIR": other_cache}) as job:
                job.ask("script", MODEL)
                logging, compiling = job.ask("logged_seconds")
            print(f"  TORCH_TRACE: {logging / compiling:.2%} of {compiling:.1f} s")
            series = telemetry.series_count()
            report(f"Series, {state}", str(series), "under 300", series < 300)
        with HttpReceiver() as receiver, started("bridge", receiver.environment | variables) as job:
            job.ask("script", MODEL, "--seq", *map(str, [16, *range(24, 73)]))
            job.ask("clocks")
            more = receiver.telemetry.series_count()
        report("Series, warm, 50 shapes", str(more), f"still {series}", more <= series)


def seconds_to_start(env: dict[str, str], python: str = sys.executable) -> float:
    began = time.perf_counter()
    subprocess.run([python, "-c", "pass"], env=env, check=True)
    return time.perf_counter() - began


def startup() -> None:
    show = "import json, os; print(json.dumps(dict(os.environ)))"
    under_run = json.loads(
        jobs.run([*jobs.CLI, "run", "--quiet", sys.executable, "-c", show]).stdout
    )
    arms: list[tuple[dict[str, str], list[float]]] = [(jobs.environment(), []), (under_run, [])]
    for env, times in random.Random(0).choices(arms, k=1000):  # strict turns would favour one core
        times.append(seconds_to_start(env))
    plain, wrapped = (statistics.median(times) for _, times in arms)
    value = f"{wrapped / plain - 1:.1%} of {plain * 1e3:.1f} ms"
    report("Start-up added", value, "under 20%", wrapped < plain * 1.2)


def unset() -> None:
    """What the installed `otel_pt2.pth` adds to Python's start, in otherwise empty venvs."""
    with tempfile.TemporaryDirectory() as folder:
        for name in ("without", "with"):
            venv.create(Path(folder, name), symlinks=True)
            (packages,) = Path(folder, name).glob("lib/*/site-packages")
            shutil.copytree(jobs.ROOT / "otel_pt2", packages / "otel_pt2")
            compileall.compile_dir(packages, quiet=1)
        shutil.copy(jobs.ROOT / "otel_pt2.pth", packages)
        arms: list[tuple[str, dict[str, str], list[float]]] = [
            ("without", jobs.environment(), []),
            ("with", jobs.environment(), []),
            ("with", jobs.environment({"OTEL_PT2_ENABLED": "true"}), []),
        ]
        for name, env, times in random.Random(0).choices(arms, k=1500):
            # By CPU time: on a shared machine, waiting for a core outweighs the difference.
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            seconds_to_start(env, f"{folder}/{name}/bin/python")
            times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
    plain, off, on = (statistics.median(times) * 1e3 for *_, times in arms)
    value = f"{off - plain:.2f} ms of CPU to {plain:.1f} ms; {on - plain:.2f} ms when it is true"
    report("Start-up added with OTEL_PT2_ENABLED unset", value, "under 1 ms", off - plain < 1)


def memory() -> None:
    with HttpReceiver() as receiver, contextlib.ExitStack() as stack:
        running = [stack.enter_context(started(arm, receiver.environment)) for arm in ARMS[:2]]
        sizes = []
        for count in (500, 4500):
            for job in running:
                job.order("tiny", count)
            for job in running:
                job.answer()
            sizes.append([job.ask("resident_bytes") for job in running])
    off, on = ((late - early) / 1e6 for early, late in zip(*sizes, strict=True))
    value = f"{on - off:.2f} MB ({on:.1f} on, {off:.1f} off)"
    report("Memory growth, 500 to 5,000 compiles", value, "under 2 MB", on - off < 2)


def burst() -> None:
    with HttpReceiver(lambda call: time.sleep(0.05)) as receiver:
        with started("bridge", {**receiver.environment, "OTEL_PT2_MAX_REPEATS": 10**6}) as job:
            job.ask("burst", 10_000)  # and no flush: the job just ends
        missing = 10_000 - len(receiver.telemetry.named("burst"))
    report("Burst of 10,000 spans", f"{missing} dropped", "none", missing == 0)


FIGURES = {
    figure.__name__: figure for figure in (startup, unset, burst, imports, cpu, memory, model)
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - FIGURES.keys():
        sys.exit(f"no figure {unknown.pop()!r}; choose from {', '.join(FIGURES)}")
    compileall.compile_dir(jobs.ROOT / "otel_pt2", quiet=1)  # as pip does when it installs
    for name in sys.argv[1:] or FIGURES:
        FIGURES[name]()
