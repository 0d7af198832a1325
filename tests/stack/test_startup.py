"""The start-up trace of a real job, as the real Jaeger returns it."""

from collections import Counter

import pytest

from deploy.stack.client import wait_for
from deploy.stack.servers import url
from tests.stack import ranks

pytestmark = pytest.mark.slow


def test_four_ranks_are_one_trace_with_no_missing_parent(ports, jaeger, prometheus):
    ranks.run_four(url(ports.collector_http), "four-ranks", "aot_eager")
    (trace,) = ranks.startup_traces(jaeger, "four-ranks")
    spans = {span["spanID"]: span for span in trace["spans"]}
    assert len(spans) == len(trace["spans"])

    def references(span, kind):
        return [found["spanID"] for found in span["references"] if found["refType"] == kind]

    def parents_name(span):
        return "".join(spans[parent]["operationName"] for parent in references(span, "CHILD_OF"))

    assert Counter((parents_name(span), span["operationName"]) for span in spans.values()) == {
        ("", "pt2.startup.job"): 1,
        ("pt2.startup.job", "pt2.startup"): 4,
        ("pt2.startup", "pt2.startup.import"): 4,
        ("pt2.startup", "pt2.startup.compile"): 10,  # forward and backward; twice on one rank
        **{
            ("pt2.startup.compile", f"pt2.rank {rank}: {function}"): 1 + (rank == 3)
            for rank in range(4)
            for function in ("Linear.forward", "backward Linear.forward")
        },
    }
    assert "parent" not in str([span["warnings"] for span in spans.values()])
    every = jaeger.spans("four-ranks")
    roots = {span["spanID"] for span in every if "pt2.compile.kind" in span["tags"]}
    linked = {root for span in spans.values() for root in references(span, "FOLLOWS_FROM")}
    assert len(linked & roots) == 10

    times = 'pt2_startup_time_seconds{job="four-ranks"}'
    wait_for("four times to the first step", lambda: len(prometheus.values(times)) == 4)
    lengths = [s["duration"] / 1e6 for s in spans.values() if s["operationName"] == "pt2.startup"]
    assert sorted(prometheus.values(times)) == pytest.approx(sorted(lengths), abs=1e-3)
    assert prometheus.values('pt2_job_size{job="four-ranks"}') == [4] * 4
