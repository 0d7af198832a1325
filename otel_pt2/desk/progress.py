"""Tells the user how far long work has got."""

from __future__ import annotations

import sys
import time

_QUIET_SECONDS = 2.0  # short work shows nothing
_TERMINAL_INTERVAL = 0.2
_FILE_INTERVAL = 10.0


class ProgressLine:
    """Rewrites one line on a terminal; elsewhere prints a line now and then."""

    def __init__(self, verb: str, total_bytes: int) -> None:
        self._verb = verb
        self._total = max(total_bytes, 1)
        self._done = 0
        self._due = time.monotonic() + _QUIET_SECONDS
        self._on_screen = False

    def __enter__(self) -> ProgressLine:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._on_screen:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)

    def advance(self, size: int) -> None:
        self._done += size
        share = min(self._done / self._total, 1)
        self.show(f"{self._verb} {share:.0%} of {self._total / 1e6:,.1f} MB")

    def show(self, state: str) -> None:
        if time.monotonic() < self._due:
            return
        line = f"otel-pt2: {state}"
        self._on_screen = sys.stderr.isatty()
        if self._on_screen:
            print(f"\r{line}\x1b[K", end="", file=sys.stderr, flush=True)
        else:
            print(line, file=sys.stderr, flush=True)
        self._due = time.monotonic() + (_TERMINAL_INTERVAL if self._on_screen else _FILE_INTERVAL)
