"""A trial's progress, on stderr."""

import contextlib
import math
import sys

from otel_pt2.desk.trial.candidates import Candidate
from otel_pt2.desk.trial.measurement import JobRun
from otel_pt2.shared.model.code import short_path
from otel_pt2.shared.model.words import count, duration, printable
from otel_pt2.shared.summary.totals import total_seconds

MOST_LISTED = 40
_CLEAR_LINE = "\r\x1b[K"


class Narrator:
    def say(self, text: str) -> None:
        self._write(_CLEAR_LINE * sys.stderr.isatty() + printable(text, limit=1000) + "\n")

    def list_candidates(self, candidates: list[Candidate], first: JobRun) -> None:
        if not (runnable := [each for each in candidates if not each.is_words]):
            return
        # Each needs a cold start, and most of them two warm ones, as does the job as it is.
        warm = max(first.wall_seconds - 0.9 * total_seconds(first.compiles), 0)
        seconds = len(runnable) * first.wall_seconds + 2 * (len(runnable) + 1) * warm
        minutes = count(math.ceil(seconds / 60), "minute")
        self.say(
            f"Trying {count(len(runnable), 'fix', 'fixes')} will take about {minutes}, and "
            "more if one uncovers another. --only picks by rule or fingerprint:"
        )
        for each in runnable:
            self.say(f"  {' '.join((each.rule, *each.about[:1]))}: {each.title}")

    def list_changed(self, paths: list[str]) -> None:
        where = "in the working folder and those that the command names"
        self.say(f"  It changed {count(len(paths), 'file')} {where}{':' if paths else '.'}")
        for path in paths[:MOST_LISTED]:
            self.say(f"    {short_path(path)}")
        if paths[MOST_LISTED:]:
            self.say(f"    and {len(paths) - MOST_LISTED:,} more, which --json lists")

    def tick(self, seconds: float, left: float) -> None:
        if sys.stderr.isatty():
            self._write(f"{_CLEAR_LINE}  {seconds:,.0f} s, with {left:,.0f} s of the budget left")

    def end(self, run: JobRun) -> None:
        compiles = f"{count(run.forward_compiles, 'compile')} ({duration(run.compile_cpu)} of CPU)"
        took = f"{run.ending} after {duration(run.wall_seconds)}"
        self.say(f"  {took}: {count(run.steps, 'step')}, {compiles}")

    def _write(self, text: str) -> None:
        # Expected: the terminal may be closed, and the result matters more.
        with contextlib.suppress(OSError):
            print(text, end="", file=sys.stderr, flush=True)
