"""Diagnoses a job while it runs, and sends each finding when it is new or has grown."""

import math
import os
import time
from collections.abc import Callable, Sequence

from otel_pt2.job.history import MAX_COMPILES, History
from otel_pt2.shared.diagnose.acceptance import Acceptance, unknown_names
from otel_pt2.shared.diagnose.diagnosis import Diagnosis
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.faults import count_dropped, never_raises, warn_once
from otel_pt2.shared.model import names
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.compiles import Compile, Listener, Measurement, Phase
from otel_pt2.shared.model.findings import Finding
from otel_pt2.shared.model.spans import Span, SpanIds, clean_text
from otel_pt2.shared.telemetry.findings import FINDING_TIME, FINDINGS, MAX_TIMED, finding_attributes
from otel_pt2.shared.telemetry.spans import SpanWriter
from otel_pt2.shared.telemetry.warmup import UNEXPECTED_TIME, Warmup

MAX_SENT = 64  # distinct findings of one process
MAX_REMEMBERED = 4096  # of those that were not
QUIET_SECONDS = 3.0  # until then the next compile may be part of the same mistake
LONGEST_WAIT = 60.0  # for a job that is never quiet


class FindingReporter(Listener):
    def __init__(
        self,
        spans: SpanWriter,
        measured: Callable[[list[Measurement]], None],
        warmup: Warmup,
        accept: Sequence[str],
    ) -> None:
        if unknown := unknown_names(accept):
            warn_once("accept", f"OTEL_PT2_ACCEPT: there is no rule {', '.join(unknown)}.")
        self.diagnosis = Diagnosis(MAX_COMPILES, Job(), Acceptance(accept))
        self._warmup = warmup
        self.history = History()
        self._spans, self._measured = spans, measured
        self._first_news = self._last_news = math.inf  # by `time.monotonic()`
        self._sent: dict[str, tuple[object, float]] = {}  # what each said, and its seconds then
        self._timed: dict[str, tuple[tuple[str, ...], float]] = {}  # labels, seconds counted
        self._late: dict[SpanIds, float] = {}  # the seconds of late compiles not yet judged
        self._dropped: Bounded[str, None] = Bounded(MAX_REMEMBERED)  # so that each counts once

    @never_raises("diagnosis")
    def compile_finished(self, compile: Compile) -> None:
        self._note_news()
        if compile.is_late:
            self._late[compile.ids] = compile.seconds
        for finding in self.diagnosis.feed(self.history.add(compile)):
            self._count_as_dropped(finding.fingerprint)

    def _count_as_dropped(self, fingerprint: str) -> None:
        if fingerprint not in self._sent:
            if fingerprint not in self._dropped:
                count_dropped("finding", "limit")
            self._dropped.put(fingerprint, None)

    def marked(self, marker: Phase) -> None:
        self.diagnosis.feed_marker(marker)
        self._note_news()

    def _note_news(self) -> None:
        self._last_news = time.monotonic()
        self._first_news = min(self._first_news, self._last_news)

    def follow_warmup(self) -> None:
        """Its end tells which sizes were compiled on purpose."""
        job, warmup = self.diagnosis.job, self._warmup
        if job.is_warming_up and warmup.end_ns is not None and self.history.kept:
            self._note_news()
        job.is_warming_up = warmup.end_ns is None
        job.warmup_done_ns = warmup.end_ns if warmup.ended_by == "call" else None

    def due(self, *, is_compiling: bool) -> float:
        quiet = math.inf if is_compiling else self._last_news + QUIET_SECONDS
        return min(quiet, self._first_news + LONGEST_WAIT)

    @never_raises("diagnosis")
    def report(self) -> None:
        if self._first_news == math.inf:
            return
        self._first_news = self._last_news = math.inf
        late, self._late = self._late, {}
        findings = self.diagnosis.findings()
        self._count_unexpected(late, findings)
        for finding in findings:
            key = finding.fingerprint
            says = finding.title, finding.verdict, finding.fix, finding.place
            if key not in self._sent:
                if len(self._sent) >= MAX_SENT:
                    self._count_as_dropped(key)
                    continue
                self._measured([(FINDINGS, (finding.rule, finding.verdict), 1)])
            said, seconds = self._sent.get(key, (None, 0))
            if said != says or finding.seconds >= 2 * seconds > 0:
                self._sent[key] = says, finding.seconds
                self._write(finding)
            if finding.verdict == "fix" and (key in self._timed or len(self._timed) < MAX_TIMED):
                self._count_time(finding)

    def _count_unexpected(self, late: dict[SpanIds, float], findings: list[Finding]) -> None:
        known = ("expected", "accepted")
        excused = {ids for each in findings if each.verdict in known for ids in each.costs}
        excused -= {ids for each in findings if each.verdict == "fix" for ids in each.costs}
        self._measured([(UNEXPECTED_TIME, (), late[ids]) for ids in late.keys() - excused])

    def _write(self, finding: Finding) -> None:
        ids, attributes = self._spans.new_ids(finding.root), finding_attributes(finding)
        times = finding.time_ns - 1000, finding.time_ns  # the last microsecond of its root
        self._spans.write_marker(Span(names.FINDING, ids, finding.root, *times, attributes))

    def _count_time(self, finding: Finding) -> None:
        labels: tuple[str, ...] = (finding.rule, finding.fingerprint)
        if file := os.path.basename(finding.place.file):
            labels += (clean_text(f"{file}:{finding.place.line}", 128),)
        labels, counted = self._timed.get(finding.fingerprint, (labels, 0))
        self._timed[finding.fingerprint] = labels, max(finding.seconds, counted)
        self._measured([(FINDING_TIME, labels, max(finding.seconds - counted, 0))])
