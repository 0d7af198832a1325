"""From the recorder's notes to the destinations. All of it runs on the bridge's thread."""

from __future__ import annotations

import time
from dataclasses import replace

from otel_pt2.assemble.assembler import Assembler
from otel_pt2.faults import count_error, never_raises
from otel_pt2.model.compiles import Measurement
from otel_pt2.runtime import moments
from otel_pt2.runtime.destinations import Destinations, Meters, launcher_span
from otel_pt2.runtime.findings import FindingReporter
from otel_pt2.runtime.progress import ProgressReporter
from otel_pt2.runtime.silent_hooks import SilentHooks
from otel_pt2.runtime.vitals import Vitals
from otel_pt2.settings import Settings
from otel_pt2.sources.live import module_hooks
from otel_pt2.sources.live.recorder import Recorder
from otel_pt2.telemetry.gauges import Activity, no_activity
from otel_pt2.telemetry.metrics import MetricWriter
from otel_pt2.telemetry.spans import SpanWriter
from otel_pt2.telemetry.startup import StartupTrace
from otel_pt2.telemetry.warmup import Warmup

HOOKS_GAP = 30.0  # seconds between looks at the compiled modules' hooks


class Pipeline:
    def __init__(self, recorder: Recorder, destinations: Destinations, settings: Settings) -> None:
        self._recorder, self._destinations = recorder, destinations
        self.is_stopped = False  # its thread may lag behind, while the next session takes notes
        self.has_alarming_export = False  # the latest says that a compile is in flight
        self._silent_hooks = SilentHooks()
        self._hooks_due = time.monotonic() + HOOKS_GAP
        imported_ns = moments.time_of(moments.COMPILER_IMPORTED)
        born_ns, server = moments.process_start_ns() or imported_ns, destinations.server
        self._warmup = Warmup(
            server.start_ns if server else born_ns or time.time_ns(),
            settings.warmup_quiet_seconds,
            lambda: moments.time_of(moments.WARMUP_DONE),
            lambda: moments.time_of(moments.ENGINE_WARMING_UP) is not None,
        )
        spans = SpanWriter(destinations.outlets, destinations.identity, destinations.on_roots)
        self.startup = StartupTrace(
            spans,
            self._warmup,
            destinations.process,
            destinations.attempt,
            range(born_ns or 0, imported_ns or 0),
            claim=lambda: moments.note(moments.TRACE_BEGUN),
            is_server=server is not None,
        )
        made = ((self._metric_writer(meters), meters.is_own) for meters in destinations.meters)
        self._metrics = {writer: is_own for writer, is_own in made if writer}
        self.findings = FindingReporter(spans, self._measured, self._warmup, settings.accept)
        listeners = [self._warmup, spans, self.startup, *self._metrics]
        listeners += [self._silent_hooks, self.findings]
        if destinations.is_caller_lost:
            settings = replace(settings, parent="link")
        self._assembler = Assembler(listeners, settings, launcher=launcher_span())
        self.vitals = Vitals(self._assembler)
        self.progress = ProgressReporter(self._assembler, spans, self.read_notes, settings)

    @never_raises("metrics")
    def _metric_writer(self, meters: Meters) -> MetricWriter:
        return MetricWriter(
            meters.provider,
            meters.labels,
            detail=meters.detail,
            activity=self._activity,
            exemplar_of=meters.exemplar_of,
            warmup=self._warmup,
            process=self._destinations.process,
        )

    def _activity(self) -> Activity:
        # An application may collect before this is built.
        return self.vitals.activity() if hasattr(self, "vitals") else no_activity()

    def stop(self) -> None:
        self.is_stopped = True
        for writer in self._metrics:
            writer.release()

    @property
    def is_idle(self) -> bool:
        return self._assembler.is_idle and not (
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
        self._commit(own=False)
        self._destinations.send_spans()

    def read_notes(self) -> None:
        for event in self._recorder.notes.events(lambda: not self.is_stopped):
            try:
                self._silent_hooks.heard.add(type(event))
                self._assembler.feed(event)
            except Exception as error:
                count_error("assembler", error)

    @never_raises("assembler")
    def _conclude(self, now_ns: int, settle: bool, interrupt: bool) -> None:
        if interrupt:
            self._assembler.close(now_ns)
        else:
            self._assembler.settle(None if settle else now_ns)

    @never_raises("diagnosis")
    def _look_for_late_hooks(self) -> None:
        self._hooks_due = time.monotonic() + HOOKS_GAP
        for event in module_hooks.take_late_hooks():
            self._assembler.feed(event)

    @never_raises("startup")
    def _follow_warmup(self, now_ns: int, is_exit: bool) -> None:
        self._warmup.advance(now_ns, is_exit=is_exit)
        self.findings.follow_warmup()

    @never_raises("startup")
    def _report_startup(self) -> None:
        if self.startup.is_due:
            for writer in self._metrics:
                writer.started_up()
            self.startup.write(never_raises("diagnosis")(self.findings.diagnosis.findings)() or [])

    def _commit(self, *, own: bool = True) -> bool:
        """An application may collect at any time; the bridge's own meters wait until it does."""
        writers = [writer for writer, is_own in self._metrics.items() if own or not is_own]
        return any([never_raises("metrics")(writer.commit)() for writer in writers])  # noqa: C419

    def _measured(self, measurements: list[Measurement]) -> None:
        for writer in self._metrics:
            writer.measured(measurements)

    @property
    def findings_due(self) -> float:
        return self.findings.due(is_compiling=bool(self._recorder.busy_threads()))

    @property
    def reports_due(self) -> float:
        """By `time.monotonic()`: when the findings are due, or the warm-up ends."""
        until_quiet = (self._warmup.quiet_at_ns - time.time_ns()) / 1e9
        return min(self.findings_due, time.monotonic() + until_quiet)

    @property
    def until_settled(self) -> float:
        """The seconds until the next root stops waiting for more phases."""
        return (self._assembler.next_settling_ns - time.time_ns()) / 1e9

    @property
    def has_new_metrics(self) -> bool:
        return any(writer.has_news for writer, is_own in self._metrics.items() if is_own)

    def send_everything(self) -> None:
        self.drain(settle=True)
        self.send_metrics()

    def send_last(self, outcome: str) -> None:
        self.drain(settle=True, interrupt=True)
        for writer in self._metrics:
            writer.process_ended(outcome)
        self.send_metrics()

    def send_metrics(self, *, only_vitals: bool = False) -> None:
        # Set before the notes are read: then either they hold a compile's end, or its thread will
        # see this when it gets there.
        self.has_alarming_export |= self._destinations.sends_metrics and self.vitals.could_alarm
        self.read_notes()
        self.vitals.update()
        changed = self._commit()
        self._destinations.send_metrics(only_vitals=only_vitals and not changed)
        self.has_alarming_export = self._destinations.sends_metrics and self.vitals.could_alarm
        if changed:
            self._destinations.capture_metrics()

    def send_all_clear(self) -> None:
        self.read_notes()
        if not self.vitals.could_alarm:  # tuning goes on from one phase to the next
            self.send_metrics()

    def capture_metrics(self) -> None:
        self._commit()
        self._destinations.capture_metrics()
