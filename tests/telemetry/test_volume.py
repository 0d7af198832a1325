"""However much the job does, the telemetry stays bounded and its totals stay exact."""

import time

import pytest
import torch
from torch._dynamo import utils

import otel_pt2
from tests.support import handmade, oracle
from tests.support.compiling import inside_a_compile
from tests.support.telemetry import Telemetry

pytestmark = pytest.mark.slow


def test_100_000_repeated_phases_fold_with_exact_totals(bridge):
    def repeat():
        for number in range(50_000):
            with utils.dynamo_timed("outer"), utils.dynamo_timed("inner"):
                if number == 40_000:
                    time.sleep(0.2)

    inside_a_compile(repeat)
    telemetry = bridge.received()
    assert len(telemetry.spans) < 1000
    for name in ("outer", "inner"):
        spans, own_times = telemetry.named(name), utils.compilation_time_metrics.pop(name)
        assert sum(span.get("pt2.phase.folded", 1) for span in spans) == len(own_times) == 50_000
        total = sum(span.get("pt2.phase.total_time", span.seconds) for span in spans)
        assert total == pytest.approx(sum(own_times), abs=1e-6)
        assert any(span.seconds >= 0.2 for span in spans if not span.get("pt2.phase.folded"))
    assert telemetry.total("pt2.bridge.dropped") == 0
    oracle.assert_well_formed(telemetry)


def test_short_phases_get_no_span_but_still_count(bridge):
    def work():
        for name, seconds in (("short", 0), ("long", 0.3)):
            with utils.dynamo_timed(name):
                time.sleep(seconds)

    bridge.start(min_span_ms=250)
    inside_a_compile(work)
    telemetry = bridge.received()
    assert (len(telemetry.named("short")), len(telemetry.named("long"))) == (0, 1)
    own_time = utils.compilation_time_metrics["short"][-1]
    assert telemetry.total("pt2.phase.self_time", name="short") == pytest.approx(own_time)
    oracle.assert_well_formed(telemetry)


def test_open_ended_labels_collapse_at_their_limit(bridge):
    def invent_names():
        for number in range(400):
            utils.counters["mine"][f"name{number}x"] += 1
            with utils.dynamo_timed(f"phase{number}x"):
                pass

    inside_a_compile(invent_names)
    telemetry = bridge.received()
    for label in ("pt2.phase.name", "pt2.counter.name"):
        values = {p.labels.get(label) for p in telemetry.points if p.name != "pt2.phase.duration"}
        assert len(values - {None, "other"}) <= 96  # stated in docs/reference/telemetry.md
    assert telemetry.total("pt2.counter") == sum(sum(t.values()) for t in utils.counters.values())
    oracle.assert_well_formed(telemetry)


def test_graph_breaks_of_many_kinds_and_messages_stay_within_their_series(bridge):
    def report_kinds():
        for number in range(20):
            text = handmade.BREAK.format(
                file="a.py", line=number + 1, kind=f"Kind {number}", function="f"
            )
            torch._dynamo.symbolic_convert.graph_break_log.debug(text)

    for number in range(3):
        function = eval(f"lambda x: torch._dynamo.graph_break(msg='m{number}')")
        torch.compile(function, backend="eager")(torch.ones(1))
    inside_a_compile(report_kinds)
    telemetry = bridge.received()
    kinds = {
        p.labels["pt2.graph_break.type"] for p in telemetry.points if p.name == "pt2.graph_breaks"
    }
    assert (len(kinds - {"other"}), telemetry.total("pt2.graph_breaks")) == (16, 23)
    labels = [
        p.labels for p in telemetry.points if p.labels.get("pt2.counter.group") == "graph_break"
    ]
    assert (len(labels), len(utils.counters["graph_break"])) == (1, 3)
    assert telemetry.total("pt2.counter", group="graph_break") == 3


@pytest.mark.parametrize(("ranks", "has_detail"), [(None, False), ("0-7,9", True), ("all", True)])
def test_only_detail_ranks_send_phases_but_a_capture_is_complete(
    bridge, monkeypatch, tmp_path, ranks, has_detail
):
    monkeypatch.setenv("RANK", "9")
    bridge.start(detail_ranks=ranks, capture=tmp_path)
    inside_a_compile(lambda: torch.compile(lambda x: x * 2, backend="eager")(torch.ones(1)))
    sent, captured = bridge.received(), Telemetry.from_capture(tmp_path)
    assert sent.by_id.keys() == {
        s.span_id for s in (captured.spans if has_detail else captured.roots())
    }
    assert all(span.parent_id in {"", *sent.by_id} for span in sent.spans)
    detail = {"pt2.phase.duration", "pt2.phase.self_time", "pt2.counter"}
    assert {point.name for point in sent.points} & detail == (detail if has_detail else set())
    assert {point.labels["pt2.rank"] for point in sent.points} == {9}
    oracle.assert_well_formed(captured)


def test_what_was_counted_while_the_bridge_was_off_is_not_reported(bridge):
    inside_a_compile(lambda: utils.counters["mine"].update(before=1))
    bridge.received()
    otel_pt2.uninstrument()
    utils.counters["mine"]["while_off"] += 3
    bridge.start()
    torch._dynamo.reset()
    inside_a_compile(lambda: utils.counters["mine"].update(after=1))
    names = {point.labels.get("pt2.counter.name") for point in bridge.received().points}
    assert "after" in names and "while_off" not in names
