"""A trial's progress, on stderr."""

from __future__ import annotations

import contextlib
import sys

from otel_pt2.model.words import count, duration, printable
from otel_pt2.trial.measurement import JobRun

_CLEAR_LINE = "\r\x1b[K"


class Narrator:
    def say(self, text: str) -> None:
        self._write(_CLEAR_LINE * sys.stderr.isatty() + printable(text, limit=1000) + "\n")

    def begin(self, what: str) -> None:
        self.say(what)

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
