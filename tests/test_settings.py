import inspect
import sys
from dataclasses import fields

import pytest

import otel_pt2
from otel_pt2.shared.export.endpoints import endpoint_for
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.settings import Settings, load_settings, variable_of
from tests.support import jobs

pytestmark = pytest.mark.usefixtures("clean_process")

BAD_VALUES = [
    ("parent", "sibling"),
    ("min_span_ms", "-1"),
    ("max_repeats", "2.5"),
    ("detail_ranks", "7-0"),
    ("sample_hz", "nan"),
    ("stall_seconds", "soon"),
    ("artifacts", "a b"),
    ("redact", "some"),
    ("exit_timeout", "inf"),
]


@pytest.mark.parametrize(("setting", "value"), BAD_VALUES)
def test_a_bad_keyword_raises_and_a_bad_variable_warns_once(monkeypatch, caplog, setting, value):
    with pytest.raises(ValueError, match=f"^{setting} must be"):
        otel_pt2.instrument(**{setting: value})
    monkeypatch.setenv(variable_of(setting), value)
    assert load_settings() == load_settings() == Settings()
    assert [variable_of(setting) in record.message for record in caplog.records] == [True]


def test_a_keyword_wins_over_its_variable(monkeypatch):
    monkeypatch.setenv("OTEL_PT2_MAX_REPEATS", "7")
    assert (load_settings().max_repeats, load_settings({"max_repeats": 0}).max_repeats) == (7, 0)


def test_every_setting_is_a_keyword_and_is_documented():
    keywords, manual = (
        inspect.signature(otel_pt2.instrument).parameters,
        (jobs.ROOT / "docs/reference/settings.md").read_text(),
    )
    for setting in fields(Settings):
        assert setting.name in keywords
        assert f"`{variable_of(setting.name)}`" in manual


def test_a_wrong_keyword_or_provider_is_named():
    with pytest.raises(TypeError, match="min_span"):
        otel_pt2.PT2Instrumentor().instrument(min_span=1)
    with pytest.raises(TypeError, match="tracer_provider must be a provider"):
        otel_pt2.instrument(tracer_provider="jaeger")


@pytest.mark.parametrize(
    ("address", "protocol", "url"),
    [
        ("http://host:4318", "http/protobuf", "http://host:4318/v1/traces"),
        ("https://me:secret@host/otlp/", "http/protobuf", "https://host:443/otlp/v1/traces"),
        ("http://[::1]:4317", "grpc", "http://[::1]:4317"),
        ("host:4317", "grpc", "https://host:4317"),
        ("dns:///host", "grpc", "https://host:443"),
        ("ipv6:[::1]:9", "grpc", "https://[::1]:9"),
        ("unix:///run/otel.sock", "grpc", "unix:/run/otel.sock"),
    ],
)
def test_the_port_picks_the_protocol(monkeypatch, address, protocol, url):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", address)
    endpoint = endpoint_for("traces")
    assert (endpoint.protocol, endpoint.url) == (protocol, url)


@pytest.mark.parametrize(
    "address",
    [
        "host:4318",
        "http://",
        "http://host:port",
        "ftp://me:secret@host",
        "http://a b",
        "http://[::1",
        "http://a..b",
        "dns://resolver/host:4317",
        "ipv4:127.0.0.1:1,127.0.0.1:2",
        "unix://relative/path",
        "unix:",
    ],
)
def test_a_malformed_endpoint_names_its_variable_and_no_secret(monkeypatch, address):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", address)
    with pytest.raises(BadInputError, match=r"^OTEL_EXPORTER_OTLP_ENDPOINT=") as error:
        endpoint_for("traces")
    assert "secret" not in str(error.value)


def test_importing_and_instrumenting_load_neither_pytorch_nor_opentelemetry():
    source = """
import sys, threading, otel_pt2
otel_pt2.instrument(); otel_pt2.instrument()
assert otel_pt2.flush()
heavy = [name for name in sys.modules if name.startswith(("torch", "opentelemetry"))]
print(heavy, threading.active_count())
"""
    assert jobs.run([sys.executable, "-c", source]).stdout == "[] 1\n"
