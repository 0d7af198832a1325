"""Says where each long compile is, in case the job is killed or the compile never ends."""

import math
import time
from collections.abc import Callable

from otel_pt2.job.hooks import stacks, workers
from otel_pt2.shared.assemble.assembler import Assembler, InFlight
from otel_pt2.shared.facts.kernels import WorkerStates
from otel_pt2.shared.facts.progress import COMPILING, STALL, Progress, Stall
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.compiles import Fact, Phase
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.settings import Settings
from otel_pt2.shared.telemetry.spans import SpanWriter

FIRST_SIGN = 1.0  # the age at which a compile first says that it is under way
LONGEST_SILENCE = 3600.0
SIGN_NS = 1_000_000  # the length of its span


def age_of(each: InFlight) -> float:
    return 0.0 if each.started is None else time.monotonic() - each.started


class ProgressReporter:
    def __init__(
        self,
        assembler: Assembler,
        spans: SpanWriter,
        read_notes: Callable[[], None],
        settings: Settings,
    ) -> None:
        self._assembler, self._spans, self._read_notes = assembler, spans, read_notes
        self._stall_seconds = settings.stall_seconds or math.inf
        self.first_age = min(FIRST_SIGN, self._stall_seconds)
        self._redactor = Redactor(settings.redact)
        self._due: dict[InFlight, float] = {}  # the age at which each reports again

    def report(self) -> bool:
        """True if a compile has stalled."""
        in_flight = self._assembler.in_flight
        self._due = {each: self._due.get(each, self.first_age) for each in in_flight}
        ages = {each: age for each, due in self._due.items() if (age := age_of(each)) >= due}
        if not ages:
            return False
        # Read the stacks before the notes, so that each belongs to a compile that is still open.
        stalled = [each.thread for each, age in ages.items() if age >= self._stall_seconds]
        now_ns = time.time_ns()
        found = stacks.read_threads(stalled, stacks.stack_of) if stalled else {}
        self._read_notes()
        for each in filter(self._assembler.is_in_phase, ages):
            self._write(each, ages[each], now_ns, found.get(each.thread, []))
        return bool(stalled)

    def _write(self, each: InFlight, age: float, now_ns: int, stack: list[Frame]) -> None:
        root = each.compile.root
        if self._due[each] == self.first_age:
            # A backend titles a trace that has no root by its earliest span.
            start = root.start_ns, root.start_ns + SIGN_NS
            title = f"{COMPILING}: {each.compile.label}"
            self._spans.write_marker(self._spans.caption(title, root.ids, *start))
        known = age, self._assembler.open_phases(each.thread), root.name, each.compile.kind
        starts = self._assembler.open_phase_starts(each.thread)
        ages = tuple(f"{max(now_ns - start_ns, 0) / 1e9:.6f}" for start_ns in starts)
        if age < self._stall_seconds:
            name, fact = COMPILING, Progress(*known, ages)
            due = min(age + max(age / 2, FIRST_SIGN), self._stall_seconds)
        else:
            name, fact, due = STALL, Stall(*known, ages, self._redactor.stack(stack)), 2 * age
        facts: list[Fact] = [fact]
        if name == STALL and (states := workers.worker_states()):
            facts.append(WorkerStates(states))
        self._due[each] = min(due, age + LONGEST_SILENCE)
        start_ns, end_ns = max(now_ns - SIGN_NS, root.start_ns), max(now_ns, root.start_ns)
        sign = Phase(name, self._spans.new_ids(root.ids), root.ids, start_ns, end_ns, facts)
        sign.compile_id = root.compile_id
        self._spans.write_progress(sign, each.compile)
