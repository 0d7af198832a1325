"""OTLP over HTTP, against real servers: replies, statuses, redirects and proxies."""

import gzip
import json
import os
import time
import zlib

import certifi
import pytest
from google.rpc.status_pb2 import Status

from otel_pt2.desk.cli.main import main
from otel_pt2.shared import faults
from otel_pt2.shared.export import transport
from otel_pt2.shared.export.endpoints import endpoint_for
from otel_pt2.shared.export.messages import message_class
from otel_pt2.shared.export.transport import Proxies
from tests.support.receiver import Answer, Certificates, HttpReceiver
from tests.support.sender import span_numbers

ENDPOINT = "OTEL_EXPORTER_OTLP_ENDPOINT"
KEY = {"OTEL_EXPORTER_OTLP_HEADERS": "x-key=hunter2"}
SIGN_IN = Answer(200, b"\n<!doctype html><title>Sign in</title>", {"content-type": "text/html"})


def rejection(signal="traces", why="too old", **count):
    partial = {"error_message": why, **(count or {"rejected_spans": 2})}
    return message_class(signal, "Response")(partial_success=partial).SerializeToString()


def redirect(location, status=307):
    return Answer(status, headers={"location": location})


REPLIES = {
    "gzip": (Answer(200, gzip.compress(rejection()), {"content-encoding": "gzip"}), 2),
    "deflate": (Answer(200, zlib.compress(rejection()), {"content-encoding": "deflate"}), 2),
    "long": (Answer(200, rejection(why="x" * 200_000)), 2),
    "json": (Answer(200, b'{"partialSuccess": {"rejectedSpans": "2"}}'), 2),
    "snake_json": (Answer(200, b'\n{"partial_success": {"rejected_spans": 2}}'), 2),
    "sign_in": (SIGN_IN, 5),
    "bad_gzip": (Answer(200, b"not gzip", {"content-encoding": "gzip"}), 5),
    "huge": (Answer(200, rejection(why="x" * 5 * 2**20)), 5),
    "bomb": (Answer(200, gzip.compress(bytes(5 * 2**20)), {"content-encoding": "gzip"}), 5),
    "warning": (Answer(200, rejection(rejected_spans=0)), 0),
    "empty_json": (Answer(202, b"{}"), 0),
    "empty_page": (Answer(200, b"", {"content-type": "text/html"}), 0),
    "bare_ok": (Answer(200, b"OK\n"), 0),
    "no_content": (Answer(204), 0),
}


@pytest.mark.parametrize("reply", REPLIES)
def test_only_what_a_reply_accepts_counts_as_delivered(connect, reply):
    answer, lost = REPLIES[reply]
    answers = [None, answer]
    with HttpReceiver(lambda call: answers.pop()) as receiver:
        sender = connect(receiver.environment)
        assert sender.outcome() == (5 - lost, lost)
        assert sender.outcome() == (10 - lost, lost)


def test_a_replay_to_a_sign_in_page_fails(connect, tmp_path, caplog):
    span = {"traceId": "1" * 32, "spanId": "2" * 16, "name": "compile"}
    span |= {"startTimeUnixNano": str(time.time_ns()), "endTimeUnixNano": str(time.time_ns())}
    capture = tmp_path / "job.traces.jsonl"
    capture.write_text(json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [span]}]}]}) + "\n")
    with HttpReceiver(lambda call: SIGN_IN) as receiver:
        connect(receiver.environment)
        assert main(["replay", str(capture)]) == 1
    assert "a web page" in caplog.text


def metrics_request():
    """Three metrics of 100 points each."""
    request = message_class("metrics")()
    metrics = request.resource_metrics.add().scope_metrics.add().metrics
    for kind in ("sum", "gauge", "histogram"):
        points = getattr(metrics.add(name=kind), kind).data_points
        for number in range(100):
            point = points.add(**{"count" if kind == "histogram" else "as_int": 1})
            point.attributes.add(key="n").value.int_value = number
    return request


def test_metrics_count_in_data_points(connect, caplog):
    answer = Answer(200, rejection("metrics", rejected_data_points=5))
    with HttpReceiver(lambda call: answer) as receiver:
        sender = connect(receiver.environment)
        sender.put("metrics", metrics_request())
        assert sender.wait()
    sender.delivery.report_losses()
    assert sender.delivery.delivered == {"metrics": 295}
    assert faults.dropped == {("metric", "rejected"): 5}
    assert "not delivered: 5 metric data points." in caplog.text


def test_a_metric_that_is_too_large_is_split_between_its_points(connect):
    with HttpReceiver(lambda call: 413 if call.size > 1000 else None) as receiver:
        sender = connect(receiver.environment)
        sender.put("metrics", metrics_request())
        assert sender.wait()
    assert [(point.name, point.labels["n"]) for point in receiver.telemetry.history] == [
        (kind, number) for kind in ("sum", "gauge", "histogram") for number in range(100)
    ]


@pytest.mark.parametrize("status", [404, 408, 500, 501])
def test_a_final_status_is_not_retried_and_blocks_nothing(connect, status):
    answers = [None, status, None]
    with HttpReceiver(lambda call: answers.pop()) as receiver:
        sender = connect(receiver.environment)
        assert [sender.outcome(1) for _ in range(3)] == [(1, 0), (1, 1), (2, 1)]
    assert span_numbers(receiver) == [1, 3]


def test_a_first_404_is_counted_and_the_next_spans_arrive(connect):
    answers = [None, 404]
    with HttpReceiver(lambda call: answers.pop()) as receiver:
        sender = connect(receiver.environment)
        assert sender.outcome(2) == (0, 2)
        assert sender.outcome(1) == (1, 2)


def test_a_404_at_a_signals_own_address_is_counted_at_once(connect):
    with HttpReceiver() as receiver:
        sender = connect({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver.endpoint}/wrong"})
        assert sender.outcome() == (0, 5)


def test_the_backends_reason_is_shown(connect, caplog):
    body = gzip.compress(Status(message="no such tenant").SerializeToString())
    with HttpReceiver(lambda call: Answer(400, body, {"content-encoding": "gzip"})) as receiver:
        connect(receiver.environment).outcome()
    assert "(HTTP 400 Bad Request no such tenant)" in caplog.text


def test_one_connection_serves_every_request(connect):
    answers = [None, Answer(200, rejection()), 400, None]
    with HttpReceiver(lambda call: answers.pop()) as receiver:
        sender = connect(receiver.environment)
        assert [sender.outcome() for _ in range(4)][-1] == (13, 7)
    assert len(receiver.peers) == 1


def test_a_connection_that_was_closed_while_idle_costs_no_warning(connect, caplog):
    answers = [None, "reset", None]
    with HttpReceiver(lambda call: answers.pop()) as receiver:
        sender = connect(receiver.environment)
        assert [sender.outcome(1), sender.outcome(1)] == [(1, 0), (2, 0)]
    assert not caplog.records


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_within_the_server_keeps_the_headers(connect, status):
    answers = [None, redirect("/v1/traces", status)]
    with HttpReceiver(lambda call: answers.pop()) as receiver:
        assert connect({**receiver.environment, **KEY}).outcome() == (5, 0)
    assert [call.headers["x-key"] for call in receiver.calls] == ["hunter2"] * 2


def test_no_header_follows_a_redirect_to_another_host(connect):
    with HttpReceiver() as other, HttpReceiver() as first:
        first.behave = lambda call: redirect(f"http://localhost:{other.port}/v1/traces")
        variables = {ENDPOINT: first.endpoint.replace("//", "//me:hunter2@"), **KEY}
        assert connect({**variables, "OTEL_EXPORTER_OTLP_COMPRESSION": "gzip"}).outcome() == (5, 0)
    assert {"authorization", "x-key"} <= first.calls[0].headers.keys()
    assert not {"authorization", "x-key"} & other.calls[0].headers.keys()


@pytest.fixture
def mutual_tls(tmp_path):
    tls = Certificates(tmp_path, requires_client=True)
    return tls, {
        "OTEL_EXPORTER_OTLP_CERTIFICATE": tls.authority,
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": tls.client_chain,
        "OTEL_EXPORTER_OTLP_CLIENT_KEY": tls.client_key,
    }


def test_the_client_certificate_does_not_follow_a_redirect(connect, mutual_tls):
    tls, variables = mutual_tls
    with HttpReceiver(tls=tls) as first, HttpReceiver(tls=tls) as demanding:
        tls.requires_client = False
        with HttpReceiver(tls=tls) as lenient:
            targets = [lenient, demanding]
            first.behave = lambda call: redirect(f"{targets.pop().endpoint}/v1/traces")
            assert connect({**first.environment, **variables}).outcome() == (5, 0)
    assert (len(first.calls), len(demanding.calls), len(lenient.calls)) == (2, 0, 1)


def test_a_redirect_does_not_give_up_tls(connect, mutual_tls):
    tls, variables = mutual_tls
    with HttpReceiver() as plain, HttpReceiver(tls=tls) as first:
        first.behave = lambda call: redirect(f"{plain.endpoint}/v1/traces")
        assert connect({**first.environment, **variables, **KEY}).outcome() == (0, 5)
    assert not plain.calls


@pytest.mark.parametrize(
    ("answer", "calls"),
    [
        (redirect("/v1/traces"), 6),
        (redirect("/login?token=hunter2", 302), 1),
        (redirect("http://[broken"), 1),
        (Answer(307), 1),
    ],
    ids=["loop", "302", "malformed", "nowhere"],
)
def test_a_redirect_that_leads_nowhere_is_a_loss(connect, caplog, answer, calls):
    with HttpReceiver(lambda call: answer) as receiver:
        assert connect(receiver.environment).outcome() == (0, 5)
    assert len(receiver.calls) == calls
    assert "hunter2" not in caplog.text


@pytest.mark.parametrize(
    ("no_proxy", "host", "is_direct"),
    [
        ("10.0.0.0/8", "10.1.2.3", True),
        ("example.com, 10.1.2.3/16", "10.1.9.9", True),
        ("10.0.0.0/8", "11.1.2.3", False),
        ("10.0.0.0/8,fd00::/8", "[fd00::1]", True),
        ("10.1.2.3:4318", "10.1.2.3", True),
        (".Example.com", "otel.example.com", True),
        ("example.com", "badexample.com", False),
        ("example.com:9", "example.com", False),
        ("*", "example.com", True),
        ("", "127.0.0.2", True),
        ("", "127.example.com", False),
    ],
)
@pytest.mark.usefixtures("clean_process")
def test_no_proxy(monkeypatch, no_proxy, host, is_direct):
    """Only the choice is made: nothing connects."""
    monkeypatch.setenv("http_proxy", "127.0.0.1:9")
    monkeypatch.setenv("no_proxy", no_proxy)
    monkeypatch.setenv(ENDPOINT, f"http://{host}:4318")
    assert (Proxies().choose(endpoint_for("traces")) is None) == is_direct


@pytest.mark.parametrize("variable", ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", None])
def test_it_trusts_the_roots_that_the_official_exporter_does(
    connect, tmp_path, monkeypatch, variable
):
    tls = Certificates(tmp_path)
    if variable is None:
        monkeypatch.setattr(transport, "_CERTIFI", str(tls.authority))
    with HttpReceiver(tls=tls) as receiver:
        roots = {variable: tls.authority} if variable else {}
        assert connect({ENDPOINT: receiver.endpoint, **roots}).outcome() == (5, 0)


def test_its_bundle_of_roots_is_certifis():
    assert os.path.samefile(transport._CERTIFI, certifi.where())


def test_a_404_on_a_signals_url_suggests_that_signals_variable(connect, caplog):
    with HttpReceiver() as receiver:
        connect({ENDPOINT: f"{receiver.endpoint}/v1/traces"}).outcome()
    assert "give that URL as OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" in caplog.text
