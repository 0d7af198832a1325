"""The delivery queue against real receivers that misbehave."""

import time

import pytest

from deploy.stack.ports import free_port
from otel_pt2.shared import faults
from otel_pt2.shared.export.messages import Batch
from tests.support.receiver import RECEIVERS, GrpcReceiver, HttpReceiver
from tests.support.sender import span_numbers


@pytest.mark.parametrize("protocol", RECEIVERS)
def test_a_burst_to_a_slow_backend_loses_nothing(connect, protocol):
    with RECEIVERS[protocol](lambda call: time.sleep(0.05)) as receiver:
        sender = connect(receiver.environment)
        sender.send(10_000, size=500)
        assert sender.wait()
    assert span_numbers(receiver) == list(range(1, 10_001))


@pytest.mark.parametrize("protocol", RECEIVERS)
def test_nothing_is_missing_after_an_outage(connect, protocol, caplog):
    port = free_port()
    with RECEIVERS[protocol](port=port) as before:
        sender = connect(before.environment)
        sender.send(1)
        assert sender.wait()
    if protocol == "http":  # its open connections outlive it
        before.behave = lambda call: "reset"
    for _ in range(3):
        sender.send(10)
        assert not sender.wait(0.2)
    with RECEIVERS[protocol](port=port) as after:
        assert sender.wait()
    assert span_numbers(before) + span_numbers(after) == list(range(1, 32))
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    ("protocol", "fault"),
    [
        *(("http", fault) for fault in ("hang", "drip", "drip_body", "reset", 429, 503)),
        *(("grpc", fault) for fault in ("hang", 429, 503)),
    ],
)
def test_a_passing_fault_is_retried(connect, protocol, fault):
    faults_left = [fault] * 2
    with RECEIVERS[protocol](lambda call: (faults_left and faults_left.pop()) or None) as receiver:
        sender = connect({**receiver.environment, "OTEL_EXPORTER_OTLP_TIMEOUT": "400"})
        sender.send(5)
        assert sender.wait()
    assert (set(span_numbers(receiver)), faults_left) == ({1, 2, 3, 4, 5}, [])


def test_retry_after_is_obeyed_even_in_a_hurry(connect):
    answers = [None, 429]
    with HttpReceiver(lambda call: answers.pop(), retry_after=1) as receiver:
        sender = connect(receiver.environment)
        sender.send(1)
        assert sender.wait()
    assert receiver.calls[1].time - receiver.calls[0].time >= 1


@pytest.mark.parametrize(
    "limited",
    [
        lambda: HttpReceiver(lambda call: 413 if call.size > 1500 else None),
        lambda: GrpcReceiver(max_bytes=1500),
    ],
    ids=RECEIVERS,
)
def test_a_request_that_is_too_large_is_split(connect, limited):
    with limited() as receiver:
        sender = connect(receiver.environment)
        sender.send(50, size=100)
        sender.send(1, size=2000)
        assert sender.wait()
    assert span_numbers(receiver) == list(range(1, 51))
    assert faults.dropped == {("span", "too_large"): 1}


@pytest.mark.parametrize("protocol", RECEIVERS)
@pytest.mark.parametrize(("fault", "lost"), [(400, 5), (401, 5), ("partial", 1)])
def test_what_is_rejected_is_counted_and_not_sent_again(connect, protocol, fault, lost):
    with RECEIVERS[protocol](lambda call: fault) as receiver:
        sender = connect(receiver.environment)
        sender.send(5)
        assert sender.wait()
    assert (len(receiver.calls), faults.dropped) == (1, {("span", "rejected"): lost})


def test_a_full_queue_drops_the_oldest_and_counts_them(connect):
    with HttpReceiver(lambda call: 503) as receiver:
        sender = connect(receiver.environment, max_queue_bytes=20_000)
        for _ in range(100):
            sender.send(1, size=1000)
        receiver.behave = lambda call: None
        assert sender.wait()
    arrived = span_numbers(receiver)
    assert arrived[-10:] == list(range(91, 101))
    assert faults.dropped["span", "queue_full"] == 100 - len(arrived) > 50


@pytest.mark.parametrize("protocol", RECEIVERS)
def test_a_traces_only_backend_gets_one_line_and_a_rest_from_metrics(connect, protocol, caplog):
    with RECEIVERS[protocol](lambda call: 404 if call.signal == "metrics" else None) as receiver:
        sender = connect(receiver.environment)
        sender.delivery.put(
            "metrics", Batch("metrics", b"", 1)
        )  # refused before any trace has got through
        sender.wait()
        sender.send(1)
        assert sender.wait()
        asked = len(receiver.calls)
        for _ in range(5):
            sender.delivery.put("metrics", Batch("metrics", b"", 1))
        assert len(receiver.calls) == asked
        assert sender.wait()  # a flush asks once more, with the newest
    assert (len(receiver.calls), faults.dropped) == (asked + 1, {("metric", "not_served"): 6})
    assert not sender.delivery.lost
    assert ["does not serve metrics" in record.message for record in caplog.records] == [True]


@pytest.mark.parametrize("protocol", RECEIVERS)
@pytest.mark.parametrize(("late", "other"), [("traces", "metrics"), ("metrics", "traces")])
def test_a_signal_that_was_not_found_is_sent_again_within_a_minute(
    connect, protocol, late, other, monkeypatch
):
    answers, now = {late: [404]}, time.monotonic
    with RECEIVERS[protocol](lambda call: (answers.get(call.signal) or [None]).pop()) as receiver:
        sender = connect(receiver.environment)
        for signal in (late, other):
            sender.delivery.put(signal, Batch(signal, b"", 1))
            sender.wait()
        monkeypatch.setattr(time, "monotonic", lambda: now() + 59)
        sender.delivery.put(late, Batch(late, b"", 2))
        receiver.wait_for(lambda _: len(receiver.calls) == 3, timeout=20)  # with no flush
        assert sender.wait()
    assert (sender.delivery.delivered, faults.dropped.total()) == ({late: 2, other: 1}, 1)


def test_a_wrong_path_is_not_taken_for_an_unserved_signal(connect, caplog):
    with HttpReceiver() as receiver:
        sender = connect({"OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.endpoint}/wrong"})
        sender.send(3)
        sender.delivery.put("metrics", Batch("metrics", b"", 1))
        assert sender.wait()
    assert sender.delivery.lost == {"traces": 3}
    assert faults.dropped == {("span", "rejected"): 3, ("metric", "not_served"): 1}
    assert ["404" in record.message for record in caplog.records] == [True]


def test_a_proxy_gets_the_request_for_a_remote_host(connect, monkeypatch):
    remote = "http://collector.invalid:4318"  # never resolved: the proxy is asked for it
    monkeypatch.delenv("no_proxy", raising=False)
    with HttpReceiver(prefix=remote) as proxy:
        variables = {"http_proxy": f"http://me:pass@127.0.0.1:{proxy.port}"}
        sender = connect({**variables, "OTEL_EXPORTER_OTLP_ENDPOINT": remote})
        sender.send(1)
        assert sender.wait()
    assert proxy.calls[0].headers["proxy-authorization"] == "Basic bWU6cGFzcw=="
