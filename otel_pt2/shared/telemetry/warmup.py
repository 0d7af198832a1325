"""Decides when a process's warm-up has ended, and so which compiles are late."""

import math
from collections.abc import Callable

from otel_pt2.shared.model.compiles import Compile, Listener, Metric
from otel_pt2.shared.model.spans import SpanIds

LATE = Metric("pt2.compile.late", "{compile}", "Compiles after warm-up", zeros=((),))
LATE_TIME = Metric("pt2.compile.late_time", "s", "Time spent compiling after warm-up", zeros=((),))
UNEXPECTED_TIME = Metric(
    "pt2.compile.late_unexpected_time",
    "s",
    "Time spent compiling after warm-up, without what is expected or accepted",
    zeros=((),),
)


def is_compilers(compile: Compile) -> bool:
    """A root of kind `other` may be a phase of the user's, and those go on as long as the job."""
    return compile.kind != "other"


class Warmup(Listener):
    """`declared` is when the job said that it was over. `is_promised` is true if an engine will."""

    def __init__(
        self,
        start_ns: int,
        quiet_seconds: float,
        declared: Callable[[], int | None],
        is_promised: Callable[[], bool],
    ) -> None:
        self.start_ns = start_ns
        self.end_ns: int | None = None
        self.ended_by = ""  # "call", "quiet", or for an exit "exit", "interrupt" or "failure"
        self._quiet_ns, self._declared = quiet_seconds * 1e9 or math.inf, declared
        self._open: set[SpanIds] = set()
        self._latest_ns: int | None = None  # the end of the last compile
        self._is_promised, self._last_outcome = is_promised, ""

    def compile_started(self, compile: Compile) -> None:
        self.advance(compile.root.start_ns)
        if is_compilers(compile) and not self.is_late(compile):
            self.start_ns = min(self.start_ns, compile.root.start_ns)
            self._open.add(compile.ids)

    def compile_finished(self, compile: Compile) -> None:
        if compile.ids in self._open:
            self._open.remove(compile.ids)
            self._latest_ns = max(self._latest_ns or 0, compile.root.end_ns)
            self._last_outcome = compile.outcome

    def is_late(self, compile: Compile) -> bool:
        if self.end_ns is None or self.ended_by not in ("call", "quiet"):
            return False
        return is_compilers(compile) and compile.root.start_ns >= self.end_ns

    @property
    def quiet_at_ns(self) -> float:
        """When it will end, unless another compile starts."""
        is_waiting = self.end_ns is None and not self._open and not self._is_promised()
        return self._latest_ns + self._quiet_ns if is_waiting and self._latest_ns else math.inf

    def advance(self, now_ns: int, *, is_exit: bool = False) -> None:
        if self.end_ns is not None:
            return
        if (declared_ns := self._declared()) is not None:
            self.end_ns, self.ended_by = declared_ns, "call"
        elif now_ns >= self.quiet_at_ns:
            self.end_ns, self.ended_by = self._latest_ns, "quiet"
        elif is_exit and self._latest_ns:
            self.end_ns = self._latest_ns
            if self._last_outcome == "interrupted":
                self.ended_by = "interrupt"
            else:
                has_failed = self._last_outcome == "error" or self._is_promised()
                self.ended_by = "failure" if has_failed else "exit"

    @property
    def is_over(self) -> bool:
        """Its last compile is finished too."""
        return self.end_ns is not None and not self._open

    @property
    def seconds(self) -> float | None:
        """None for a process that has not got as far as its first step."""
        if self.end_ns is None or self.ended_by in ("interrupt", "failure"):
            return None
        return max(self.end_ns - self.start_ns, 0) / 1e9
