"""`otel-pt2 doctor` against real servers, each set up wrongly in one way."""

import argparse
import sys

import pytest

from deploy.stack.ports import free_port
from otel_pt2.desk.cli import doctor
from otel_pt2.desk.doctor.backend import check_backends
from tests.support import jobs
from tests.support.receiver import RECEIVERS, Answer, Certificates, GrpcReceiver, HttpReceiver

pytestmark = pytest.mark.slow


@pytest.fixture
def diagnose(clean_process, monkeypatch):
    def findings(endpoint, protocol="http/protobuf", **variables):
        for name, value in {"ENDPOINT": endpoint, "PROTOCOL": protocol, **variables}.items():
            monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", str(value))
        return [f"{level} {text}" for level, text in check_backends()]

    return findings


def assert_names(finding, cause):
    assert finding.startswith("FAIL")
    assert cause in finding


@pytest.mark.parametrize("protocol", ["grpc", "http/protobuf"])
def test_nothing_listening(diagnose, protocol):
    assert_names(diagnose(f"http://127.0.0.1:{free_port()}", protocol)[0], "nothing is listening")


def test_grpc_sent_to_an_http_port_and_the_reverse(diagnose):
    with HttpReceiver() as http, GrpcReceiver() as grpc:
        assert_names(diagnose(http.endpoint, "grpc")[0], "gRPC was sent to an HTTP port")
        assert_names(diagnose(grpc.endpoint)[0], "HTTP was sent to a gRPC port")


@pytest.mark.parametrize("kind", RECEIVERS.values())
def test_a_missing_scheme(diagnose, kind):
    with kind() as receiver:
        assert_names(diagnose(f"127.0.0.1:{receiver.port}", kind.protocol)[0], "has no scheme")


def test_a_doubled_or_missing_path(diagnose):
    with HttpReceiver() as receiver:
        for finding in diagnose(f"{receiver.endpoint}/v1/traces")[:2]:
            assert_names(finding, "/v1/traces is doubled")
        findings = diagnose(receiver.endpoint, TRACES_ENDPOINT=receiver.endpoint)
        assert_names(findings[0], "should end in /v1/traces")


@pytest.mark.parametrize("kind", RECEIVERS.values())
def test_each_tls_mismatch(diagnose, tmp_path, kind):
    with kind() as plain, kind(tls=Certificates(tmp_path)) as secure:
        assert_names(
            diagnose(f"https://127.0.0.1:{plain.port}", kind.protocol)[0], "does not speak TLS"
        )
        assert_names(diagnose(f"http://127.0.0.1:{secure.port}", kind.protocol)[0], "expects TLS")
        assert_names(diagnose(secure.endpoint, kind.protocol)[0], "certificate is not trusted")


@pytest.mark.parametrize("kind", RECEIVERS.values())
def test_unauthorized_and_traces_only(diagnose, kind):
    with kind(lambda call: 401) as receiver:
        assert_names(diagnose(receiver.endpoint, kind.protocol)[0], "not authorized")
        receiver.behave = lambda call: None if call.signal == "traces" else 404
        traces, metrics, _ = diagnose(receiver.endpoint, kind.protocol)
    assert traces.startswith("ok")
    assert metrics.startswith("note")
    assert "traces-only backend" in metrics


def test_a_sign_in_page_and_a_rejection_in_json_fail(diagnose):
    with HttpReceiver(lambda call: Answer(200, b"<html>Sign in</html>")) as receiver:
        assert_names(diagnose(receiver.endpoint)[0], "a web page")
        rejection = b'{"partialSuccess": {"rejectedSpans": 1, "errorMessage": "too old"}}'
        receiver.behave = lambda call: Answer(200, rejection)
        assert_names(diagnose(receiver.endpoint)[0], "too old")


def test_grpc_targets_get_advice_that_fits_them(diagnose):
    with GrpcReceiver() as receiver:
        finding = diagnose(f"dns:///127.0.0.1:{receiver.port}", "grpc")[0]
    assert_names(finding, "OTEL_EXPORTER_OTLP_INSECURE=true")


def test_a_dead_proxy_is_not_taken_for_a_dead_backend(diagnose, monkeypatch):
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", f"http://me:hunter2/#@127.0.0.1:{free_port()}")
    finding = diagnose("http://collector.invalid:4318")[0]
    assert_names(finding, "the proxy http://127.0.0.1")
    assert "hunter2" not in finding


@pytest.mark.parametrize(
    ("name", "value", "note"),
    [
        ("OTEL_CONFIG_FILE", "otel.yaml", "is ignored"),
        ("OTEL_EXPERIMENTAL_CONFIG_FILE", "otel.yaml", "is ignored"),
        (
            "OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION",
            "base2_exponential_bucket_histogram",
            "explicit buckets",
        ),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "120", "is read as 0.12 s"),
        ("OTEL_EXPORTER_OTLP_TRACES_TIMEOUT", "30", "is read as 30 s"),
    ],
)
@pytest.mark.usefixtures("clean_process")
def test_a_variable_that_is_read_differently_gets_a_note(monkeypatch, capsys, name, value, note):
    monkeypatch.setattr(doctor, "check_pytorch", lambda **_: [])
    monkeypatch.setenv(name, value)
    assert doctor.execute(argparse.Namespace(hooks=False)) == 0
    lines = capsys.readouterr().out.splitlines()
    assert [note in line for line in lines if line.startswith(f"  note  {name}")] == [True]


@pytest.mark.thorough
def test_a_healthy_set_up_passes_and_shows_no_secret():
    with HttpReceiver() as receiver:
        env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.endpoint.replace("//", "//me:hunter2@"),
            "OTEL_EXPORTER_OTLP_HEADERS": "x-key=hunter2",
        }
        done = jobs.run([*jobs.CLI, "doctor"], env)
    assert (done.returncode, done.stderr) == (0, "")
    assert "x-key=<hidden>" in done.stdout
    assert "wraps" not in done.stdout and done.stdout.endswith("No check failed.\n")
    assert "hunter2" not in done.stdout
    assert {signal for signal, _ in receiver.telemetry.requests} == {"traces", "metrics"}


@pytest.mark.thorough
def test_a_missing_hook_and_a_bad_setting_fail():
    source = """
import torch._dynamo.utils, otel_pt2.desk.cli.main
del torch._dynamo.utils.add_compilation_metrics_to_chromium
raise SystemExit(otel_pt2.desk.cli.main.main(["doctor", "--hooks"]))
"""
    done = jobs.run([sys.executable, "-c", source], {"OTEL_PT2_REDACT": "most"})
    failures = [line for line in done.stdout.splitlines() if "FAIL" in line]
    assert (done.returncode, len(failures)) == (1, 2)
    assert "missing hook for compilation metrics" in failures[0]
    assert "OTEL_PT2_REDACT" in failures[1]
    assert "wraps torch._dynamo" in done.stdout and done.stdout.endswith("2 checks failed.\n")


def test_a_hook_that_is_in_place_but_silent_fails(tmp_path):
    source = """
        import logging, torch._dynamo.symbolic_convert, otel_pt2.desk.cli.main

        class Unused(logging.Logger):  # PyTorch keeps its logger, and no longer calls `debug`
            def __getattribute__(self, name):
                return (lambda *_: None) if name == "debug" else super().__getattribute__(name)

        torch._dynamo.symbolic_convert.graph_break_log = Unused("unused")
        raise SystemExit(otel_pt2.desk.cli.main.main(["doctor"]))
    """
    done = jobs.run_python([jobs.script(tmp_path, source)], bridge=False)
    failures = [line for line in done.stdout.splitlines() if "FAIL" in line]
    assert (done.returncode, len(failures)) == (1, 1), done.stdout
    assert "graph break was not seen" in failures[0]
    assert "recompile was seen" in done.stdout and "backward was seen" in done.stdout
