"""A process sends a limited number of findings, and counts each of the others once."""

from string import ascii_letters

import pytest

from otel_pt2.job.findings import MAX_SENT, FindingReporter
from otel_pt2.shared import faults
from otel_pt2.shared.assemble.assembler import Assembler
from otel_pt2.shared.model import events
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.settings import Settings
from otel_pt2.shared.telemetry.spans import SpanWriter
from otel_pt2.shared.telemetry.warmup import Warmup


@pytest.mark.parametrize("report_every", [50, 10_000])
@pytest.mark.parametrize("mistakes", [MAX_SENT, 80, 1000])
def test_each_finding_is_sent_or_counted_as_dropped(clean_process, mistakes, report_every):
    measured = []
    reporter = FindingReporter(
        SpanWriter([], {}), measured.extend, Warmup(0, 0, lambda: None, lambda: False), ()
    )
    assembler = Assembler([reporter], Settings(redact="none"))
    for number in range(mistakes):
        subject = events.Subject(Frame(f"step{number}", "/job/train.py", 1))
        assembler.feed(events.PhaseStarted(0, number, "dynamo", f"{number}/0", {}, subject))
        # Failures that differ only in their numbers are one finding.
        failure = events.Failure("Error", "".join(ascii_letters[int(n)] for n in str(number)))
        assembler.feed(events.PhaseEnded(0, number + 1, "dynamo", failure))
        if number % report_every == 0:
            reporter.report()
    reporter.report()
    sent = sum(metric.name == "pt2.findings" for metric, *_ in measured)
    assert (sent, faults.dropped["finding", "limit"]) == (MAX_SENT, mistakes - MAX_SENT)
