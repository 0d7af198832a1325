"""From the recorder's notes to the destinations. All of it runs on the bridge's thread."""

import time
from dataclasses import replace

from otel_pt2.job import moments
from otel_pt2.job.destinations import Destinations, launcher_span
from otel_pt2.job.findings import FindingReporter
from otel_pt2.job.hooks import module_hooks
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.metrics import MetricReporter, Vitals
from otel_pt2.job.progress import ProgressReporter
from otel_pt2.job.silent_hooks import SilentHooks
from otel_pt2.job.startup import StartupTrace
from otel_pt2.shared.assemble.assembler import Assembler
from otel_pt2.shared.faults import count_error, never_raises
from otel_pt2.shared.settings import Settings
from otel_pt2.shared.telemetry.spans import SpanWriter
from otel_pt2.shared.telemetry.warmup import Warmup

HOOKS_GAP = 30.0  # seconds between looks at the compiled modules' hooks


class Pipeline:
    def __init__(self, recorder: Recorder, destinations: Destinations, settings: Settings) -> None:
        self._recorder, self._outputs = recorder, destinations.outputs
        self.is_stopped = False  # its thread may lag behind, while the next session takes notes
        self._silent_hooks = SilentHooks()
        self._hooks_due = time.monotonic() + HOOKS_GAP
        imported_ns = moments.time_of(moments.COMPILER_IMPORTED)
        born_ns, server = moments.process_start_ns() or imported_ns, destinations.server
        self.warmup = Warmup(
            server.start_ns if server else born_ns or time.time_ns(),
            settings.warmup_quiet_seconds,
            lambda: moments.time_of(moments.WARMUP_DONE),
            lambda: moments.time_of(moments.ENGINE_WARMING_UP) is not None,
        )
        spans = SpanWriter(self._outputs.sinks, destinations.identity, destinations.on_roots)
        self.startup = StartupTrace(
            spans,
            self.warmup,
            destinations.process,
            destinations.attempt,
            range(born_ns or 0, imported_ns or 0),
            claim=lambda: moments.note(moments.TRACE_BEGUN),
            is_server=server is not None,
        )
        if destinations.is_caller_lost:
            settings = replace(settings, parent="link")
        listeners = [self.warmup, spans, self.startup, self._silent_hooks]
        self.assembler = Assembler(
            listeners, settings, launcher=launcher_span(), is_late=self.warmup.is_late
        )
        self.vitals = Vitals(self.assembler)
        self.metrics = MetricReporter(destinations, self.vitals, self.warmup, self.read_notes)
        self.findings = FindingReporter(spans, self.metrics.measured, self.warmup, settings.accept)
        self.progress = ProgressReporter(self.assembler, spans, self.read_notes, settings)
        listeners += [*self.metrics.writers, self.findings]

    def stop(self) -> None:
        self.is_stopped = True
        for writer in self.metrics.writers:
            writer.release()

    @property
    def is_idle(self) -> bool:
        return self.assembler.is_idle and not (
            self._recorder.notes or self._recorder.busy_threads()
        )

    def drain(self, *, settle: bool = False, interrupt: bool = False) -> None:
        """`settle` finishes the roots that are resting, and `interrupt` the open ones too."""
        now_ns = time.time_ns()
        # Some counters move between compiles. During one, others rise only to fall again.
        if not self._recorder.busy_threads():
            self._recorder.notes.note_counters()
        self.read_notes()
        self._conclude(now_ns, settle, interrupt)
        if interrupt or (self.is_idle and time.monotonic() >= self._hooks_due):
            self._look_for_late_hooks()
        self._follow_warmup(now_ns, interrupt)
        if settle or time.monotonic() >= self.findings_due:
            self.findings.report()
        self._report_startup()
        self.vitals.update()
        self.metrics.commit(own=False)
        self._outputs.send_spans()

    def read_notes(self) -> None:
        for event in self._recorder.notes.events(lambda: not self.is_stopped):
            try:
                self._silent_hooks.heard.add(type(event))
                self.assembler.feed(event)
            except Exception as error:
                count_error("assembler", error)

    @never_raises("assembler")
    def _conclude(self, now_ns: int, settle: bool, interrupt: bool) -> None:
        if interrupt:
            self.assembler.close(now_ns)
        else:
            self.assembler.settle(None if settle else now_ns)

    @never_raises("diagnosis")
    def _look_for_late_hooks(self) -> None:
        self._hooks_due = time.monotonic() + HOOKS_GAP
        for event in module_hooks.take_late_hooks():
            self.assembler.feed(event)

    @never_raises("startup")
    def _follow_warmup(self, now_ns: int, is_exit: bool) -> None:
        self.warmup.advance(now_ns, is_exit=is_exit)
        self.findings.follow_warmup()

    @never_raises("startup")
    def _report_startup(self) -> None:
        if self.startup.is_due:
            for writer in self.metrics.writers:
                writer.started_up()
            self.startup.write(never_raises("diagnosis")(self.findings.diagnosis.findings)() or [])

    @property
    def findings_due(self) -> float:
        return self.findings.due(is_compiling=bool(self._recorder.busy_threads()))

    def send_everything(self) -> None:
        self.drain(settle=True)
        self.metrics.send()

    def send_last(self, outcome: str) -> None:
        self.drain(settle=True, interrupt=True)
        for writer in self.metrics.writers:
            writer.process_ended(outcome)
        self.metrics.send()
