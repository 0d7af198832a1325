"""Runs variants of the job, apart from the user's caches and backend, within the budget."""

from __future__ import annotations

import functools
import itertools
import math
import os
import shutil
import time
from collections import deque
from collections.abc import Sequence
from pathlib import Path

import otel_pt2
from otel_pt2.model.words import duration
from otel_pt2.runtime.options import CAPTURE_ONLY
from otel_pt2.trial.measurement import JobRun
from otel_pt2.trial.plan import PLAN_FILE, Mode, Plan
from otel_pt2.trial.processes import run_to_its_end
from otel_pt2.trial.progress import Narrator
from otel_pt2.trial.variant import Variant

_PACKAGE = Path(otel_pt2.__file__).parent
# A run hangs if it takes this many times as long as the slowest that ended, and some more.
HANG_FACTOR, HANG_SECONDS = 3, 20
EAGER_HANG_FACTOR = 10
LAST_LINES = 12
_LEFT_OUT = ("OTEL_EXPORTER_", "OTEL_PT2_CAPTURE", "TORCH_TRACE", "TORCH_COMPILE_DEBUG")


class CutShortError(Exception):
    """The budget is spent, or the user has interrupted. Its message says which."""


class Runner:
    def __init__(
        self,
        command: Sequence[str],
        working_folder: Path,
        *,
        steps: int,
        budget: float,
        scratch: Path,
        output: Path,
        narrator: Narrator,
    ) -> None:
        self.command, self.working_folder = command, working_folder
        self.steps, self.budget, self.narrator = steps, budget, narrator
        self.is_interrupted = False
        self.runs: list[JobRun] = []
        self._scratch, self._output = scratch, output
        self._numbers, self._started = itertools.count(1), time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def first(self, variant: Variant, what: str) -> JobRun:
        """On an empty cache, and with every step compiled."""
        return self._run(variant, "compiled", what)

    def again(self, first: JobRun, mode: Mode, what: str) -> JobRun:
        """On the cache that its first run left."""
        return self._run(first.variant, mode, what, first)

    def discard_cache(self, run: JobRun) -> None:
        shutil.rmtree(run.cache, ignore_errors=True)

    def _run(self, variant: Variant, mode: Mode, what: str, first: JobRun | None = None) -> JobRun:
        self._check()
        number, started = next(self._numbers), time.monotonic()
        own, folder = self._scratch / str(number), self._output / f"{number:02}-{mode}"
        cache = first.cache if first else own / "cache"
        for each in (own, folder, cache):
            each.mkdir(parents=True, exist_ok=True)
        self._plan(variant, mode, own, cache, first).save(own / "plan")
        self.narrator.begin(f"Run {number}: {what}")
        ending = run_to_its_end(
            self.command,
            _environment(variant, own / "plan", folder / "capture"),
            self.working_folder,
            log=folder / "output.txt",
            records=own,
            most_seconds=self._most_seconds(mode),
            on_poll=functools.partial(self._poll, started),
        )
        with open(folder / "output.txt", errors="replace") as log:
            last_words = "".join(deque(filter(str.strip, log), LAST_LINES))
        run = JobRun(variant, folder, cache, ending, last_words, time.monotonic() - started)
        run.read(own)
        self.runs.append(run)
        self.narrator.end(run)
        return run

    def _plan(
        self, variant: Variant, mode: Mode, folder: Path, cache: Path, first: JobRun | None
    ) -> Plan:
        edited = {path: str(folder / f"{n}.py") for n, path in enumerate(variant.files)}
        for path, copy in edited.items():
            Path(copy).write_bytes(variant.files[path])
        names = {label.rpartition("#")[0] for run in self.runs[:1] for label in run.calls}
        return Plan(
            mode,
            self.steps,
            str(folder),
            str(cache),
            os.getpid(),
            edited,
            sorted(names),
            first.leader if first else "",
            first.compiling_steps if first else [],
        )

    def _most_seconds(self, mode: Mode) -> float:
        slowest = max((run.wall_seconds for run in self.runs if run.has_run), default=math.inf)
        return HANG_SECONDS + slowest * (HANG_FACTOR if mode == "compiled" else EAGER_HANG_FACTOR)

    def _poll(self, started: float) -> None:
        self.narrator.tick(time.monotonic() - started, self.budget - self.seconds)
        self._check()

    def _check(self) -> None:
        if self.is_interrupted:
            raise CutShortError("the trial was interrupted")
        if self.seconds > self.budget:
            raise CutShortError(f"the budget of {duration(self.budget)} was spent")


def _environment(variant: Variant, plan: Path, capture: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_LEFT_OUT)}
    paths = (_PACKAGE / "trial" / "autoload", _PACKAGE / "autoload", kept.get("PYTHONPATH"))
    own = {
        PLAN_FILE: str(plan),
        CAPTURE_ONLY: str(capture),
        "PYTHONPATH": os.pathsep.join(map(str, filter(None, paths))),
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",  # a run is killed after its last step
        "OTEL_PT2_EXIT_TIMEOUT": "60",
        # For an SDK that the job sets up from its environment.
        **{f"OTEL_{signal}_EXPORTER": "none" for signal in ("TRACES", "METRICS", "LOGS")},
    }
    return {"PYTHONHASHSEED": "0", **kept, **variant.variables, **own}
