"""Runs variants of the job, apart from the user's files, caches and backend, within the budget."""

import fcntl
import functools
import json
import math
import os
import shutil
import time
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

from otel_pt2.desk.trial import files
from otel_pt2.desk.trial.isolation.sandbox import Sandbox
from otel_pt2.desk.trial.measurement import Ending, JobRun
from otel_pt2.desk.trial.plan import ALIVE, PLAN_FILE, Mode, Plan
from otel_pt2.desk.trial.processes import run_to_its_end
from otel_pt2.desk.trial.progress import Narrator
from otel_pt2.desk.trial.variant import Variant
from otel_pt2.job import autoload
from otel_pt2.job.options import CAPTURE_ONLY
from otel_pt2.shared.model.words import duration

_AUTOLOADS = Path(__file__).with_name("autoload"), Path(autoload.__file__).parent
# A run hangs if it takes this many times as long as the slowest that ended, and some more.
HANG_FACTOR, HANG_SECONDS = 3, 20
EAGER_HANG_FACTOR = 10
LAST_LINES = 12
ENDED = "ended.json"  # in the folder of a run that was not cut short
_LEFT_OUT = ("OTEL_EXPORTER_", "OTEL_PT2_CAPTURE", "TORCH_TRACE", "TORCH_COMPILE_DEBUG")


class CutShortError(Exception):
    """The budget is spent, or the user has interrupted. Its message says which."""


class Runner:
    """A run that `output` already holds is read and not made again. So a trial can resume."""

    def __init__(
        self,
        command: Sequence[str],
        working_folder: Path,
        *,
        steps: int,
        budget: float,
        sandbox: Sandbox | None,
        scratch: Path,
        output: Path,
        narrator: Narrator,
        on_first: Callable[[JobRun], None],
    ) -> None:
        self.command, self.working_folder, self.sandbox = command, working_folder, sandbox
        self.steps, self.budget, self.narrator = steps, budget, narrator
        self.is_interrupted, self._on_first = False, on_first
        self.runs: list[JobRun] = []
        self.changed_files: list[str] = []  # by a first run in place
        self._scratch, self._output, self._started = scratch, output, time.monotonic()
        self._stored = {
            path.parent: json.loads(path.read_text()) for path in output.glob(f"*/{ENDED}")
        }
        self._number = len(list(output.glob("[0-9]*")))

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def first(self, variant: Variant, what: str) -> JobRun:
        """On an empty cache, and with every step compiled."""
        return self._run(variant, "compiled", what, self.steps)

    def again(self, first: JobRun, mode: Mode, what: str, steps: int = 0) -> JobRun:
        """On the cache that its first run left."""
        return self._run(first.variant, mode, what, steps or self.steps, first)

    def discard_cache(self, run: JobRun) -> None:
        shutil.rmtree(run.cache, ignore_errors=True)

    def discard_caches(self) -> None:
        shutil.rmtree(self._output / "caches", ignore_errors=True)

    def _cache_of(self, variant: Variant) -> Path:
        return self._output / "caches" / variant.digest

    def _run(
        self, variant: Variant, mode: Mode, what: str, steps: int, first: JobRun | None = None
    ) -> JobRun:
        key, cache = [variant.digest, mode, steps, bool(first)], self._cache_of(variant)
        folder = next((each for each in sorted(self._stored) if self._stored[each][0] == key), None)
        if folder:
            self.narrator.say(f"Run {int(folder.name.partition('-')[0])}, from before: {what}")
            _, ending, seconds = self._stored.pop(folder)
        else:
            if first and first.has_run and not cache.exists():
                self._make(variant, "compiled", f"{what}; first to fill its cache", steps, None)
            folder, ending, seconds = self._make(variant, mode, what, steps, first)
        with open(folder / "output.txt", errors="replace") as log:
            last_words = "".join(deque(filter(str.strip, log), LAST_LINES))
        run = JobRun(variant, folder, cache, ending, last_words, seconds)
        run.read()
        if run.has_run or any(each.has_run for each in self.runs):  # else the user may mend the job
            (folder / ENDED).write_text(json.dumps([key, ending, seconds]))
        if not self.runs:
            self._on_first(run)
        self.runs.append(run)
        self.narrator.end(run)
        return run

    def _make(
        self, variant: Variant, mode: Mode, what: str, steps: int, first: JobRun | None
    ) -> tuple[Path, Ending, float]:
        self._check()
        self._number += 1
        folder, own = self._output / f"{self._number:02}-{mode}", self._scratch / str(self._number)
        cache = self._cache_of(variant)
        if not first:
            shutil.rmtree(cache, ignore_errors=True)  # of a run that was cut short
        for each in (own, folder / "capture", cache):
            each.mkdir(parents=True, exist_ok=True)
        edited = _copies_of(variant, own)
        names = sorted({label.rpartition("#")[0] for run in self.runs[:1] for label in run.calls})
        timing = (first.leader, first.compiling_steps) if first else ("", [])
        in_memory = {} if self.sandbox else edited
        Plan(mode, steps, str(own), str(cache), in_memory, names, *timing).save(own / "plan")
        command, environment = self.command, _environment(variant, own / "plan", folder / "capture")
        if self.sandbox:
            command = self.sandbox.around(command, [own, folder / "capture", cache], edited)
            environment |= self.sandbox.variables
        is_watched = not self.sandbox and not self.runs
        before = self._states() if is_watched else {}
        self.narrator.say(f"Run {self._number}: {what}")
        started = time.monotonic()
        try:
            with (own / ALIVE).open("w") as alive:
                fcntl.lockf(alive, fcntl.LOCK_EX)
                ending = run_to_its_end(
                    command,
                    environment,
                    self.working_folder,
                    log=folder / "output.txt",
                    records=own,
                    most_seconds=self._most_seconds(mode, steps),
                    on_poll=functools.partial(self._poll, started),
                )
            seconds = time.monotonic() - started
        finally:
            if is_watched:
                self.changed_files = files.changed(before, self._states())
                self.narrator.list_changed(self.changed_files)
            if self.sandbox:
                self.sandbox.end_run()
        shutil.copytree(
            own, folder / "records", ignore=shutil.ignore_patterns("plan", ALIVE, "edited-*")
        )
        return folder, ending, seconds

    def _states(self) -> files.States:
        folders = files.places_named_in(self.command, self.working_folder)
        return files.states_in(folders, without=[self._scratch, self._output])

    def _most_seconds(self, mode: Mode, steps: int) -> float:
        slowest = max((run.wall_seconds for run in self.runs if run.has_run), default=math.inf)
        factor = HANG_FACTOR if mode == "compiled" else EAGER_HANG_FACTOR
        return HANG_SECONDS + slowest * factor * steps / self.steps

    def _poll(self, started: float) -> None:
        self.narrator.tick(time.monotonic() - started, self.budget - self.seconds)
        self._check()

    def _check(self) -> None:
        if self.is_interrupted:
            raise CutShortError("the trial was interrupted")
        if self.seconds > self.budget:
            raise CutShortError(f"the budget of {duration(self.budget)} was spent")


def _copies_of(variant: Variant, folder: Path) -> dict[str, str]:
    copies = {path: str(folder / f"edited-{n}") for n, path in enumerate(variant.files)}
    for path, copy in copies.items():
        Path(copy).write_bytes(variant.files[path])
        if os.path.exists(path):
            shutil.copymode(path, copy)
    return copies


def _environment(variant: Variant, plan: Path, capture: Path) -> dict[str, str]:
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_LEFT_OUT)}
    kept |= variant.variables
    paths = (*_AUTOLOADS, kept.get("PYTHONPATH"))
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
    return {"PYTHONHASHSEED": "0", **kept, **own}
