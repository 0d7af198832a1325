"""Where telemetry goes: the standard variables, the application's providers, captures."""

import json
import re
import sys

import pytest
import torch
from opentelemetry import trace
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_pt2
from otel_pt2.shared.telemetry.tracer import HAS_EXEMPLARS
from tests.support import jobs, oracle
from tests.support.receiver import RECEIVERS, Certificates, HttpReceiver
from tests.support.telemetry import Telemetry, attributes_of

pytestmark = pytest.mark.slow


def compile_step():
    def step(x):
        y = x.sin()
        torch._dynamo.graph_break()
        return y.sum()

    torch._dynamo.reset()
    torch.compile(step, backend="aot_eager")(torch.ones(2, requires_grad=True)).backward()


def as_event(record, attributes):
    """An older SDK's record has its event's name among the attributes."""
    return attributes.pop("event.name", None) or record.event_name, {
        name: list(value) if type(value) is tuple else value for name, value in attributes.items()
    }


@pytest.fixture
def set_variables(monkeypatch):
    def set_all(variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))

    return set_all


@pytest.fixture
def application():
    provider, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    return provider, exporter


@pytest.mark.parametrize("protocol", RECEIVERS)
def test_mutual_tls_headers_and_compression(bridge, set_variables, tmp_path, protocol):
    tls = Certificates(tmp_path, requires_client=True)
    with RECEIVERS[protocol](tls=tls) as receiver:
        variables = {
            "CERTIFICATE": tls.authority,
            "CLIENT_CERTIFICATE": tls.client_chain,
            "CLIENT_KEY": tls.client_key,
            "COMPRESSION": "gzip",
            "HEADERS": "Authorization=Bearer%20abc==, x-team=ml",
            "METRICS_HEADERS": "x-team=metrics",
        }
        set_variables({f"OTEL_EXPORTER_OTLP_{name}": value for name, value in variables.items()})
        set_variables(receiver.environment)
        compile_step()
        assert otel_pt2.flush(timeout=60)
        otel_pt2.uninstrument()
    oracle.assert_well_formed(receiver.telemetry)
    assert {
        (c.signal, c.headers.get("authorization"), c.headers["x-team"]) for c in receiver.calls
    } == {
        ("traces", "Bearer abc==", "ml"),
        ("metrics", None, "metrics"),
    }
    assert protocol == "grpc" or receiver.calls[0].headers["content-encoding"] == "gzip"


def test_a_signal_goes_only_where_it_has_an_endpoint(bridge, set_variables, monkeypatch):
    monkeypatch.delenv("OTEL_EXPORTER_OTLP_ENDPOINT")
    with HttpReceiver(prefix="/custom") as own:
        set_variables({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{own.endpoint}/v1/traces"})
        compile_step()
        assert bridge.received().requests == []
        otel_pt2.uninstrument()
    assert {call.signal for call in own.calls} == {"traces"}


@pytest.mark.parametrize(
    ("variables", "signals"),
    [
        ({}, {"traces", "metrics"}),
        ({"OTEL_TRACES_EXPORTER": "none"}, {"metrics"}),
        ({"OTEL_METRICS_EXPORTER": "none"}, {"traces"}),
        ({"OTEL_LOGS_EXPORTER": "otlp"}, {"traces", "metrics", "logs"}),
        ({"OTEL_SDK_DISABLED": "true"}, set()),
    ],
)
def test_signals_can_be_switched(bridge, set_variables, variables, signals):
    set_variables(variables)
    compile_step()
    assert {signal for signal, _ in bridge.received().requests} == signals


def test_events_are_log_records_with_their_spans_context(bridge, set_variables):
    set_variables({"OTEL_LOGS_EXPORTER": "otlp"})
    compile_step()
    telemetry = bridge.received()
    records = [(r.span_id.hex(), *as_event(r, attributes_of(r))) for r in telemetry.logs]
    records = [record for record in records if record[1] != "pt2.finding"]
    assert records == [(span.span_id, *event) for span in telemetry.spans for event in span.events]
    assert "pt2.graph_break" in [name for _, name, _ in records]


def test_the_sampler_drops_whole_traces_but_no_metric_and_nothing_captured(
    bridge, set_variables, tmp_path
):
    set_variables({"OTEL_TRACES_SAMPLER": "traceidratio", "OTEL_TRACES_SAMPLER_ARG": "0.5"})
    bridge.start(capture=tmp_path)
    for _ in range(6):
        compile_step()
    sent, captured = bridge.received(), Telemetry.from_capture(tmp_path)
    sampled = {s.span_id for s in captured.spans if int(s.trace_id[16:], 16) < 2**63}
    assert sent.by_id.keys() == sampled != captured.by_id.keys()
    assert sent.total("pt2.compile.duration") == len(captured.roots()) == 24
    exemplars = [
        e for p in sent.points if p.name == "pt2.compile.duration" for e in p.message.exemplars
    ]
    assert bool(exemplars) == HAS_EXEMPLARS
    assert {exemplar.span_id.hex() for exemplar in exemplars} <= sampled


def test_resource_limits_temporality_and_traceparent(bridge, set_variables):
    set_variables(
        {
            "OTEL_SERVICE_NAME": "trainer",
            "OTEL_RESOURCE_ATTRIBUTES": "team=ml",
            "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": 10,
            "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "delta",
            "TRACEPARENT": f"00-{'a' * 32}-{'b' * 16}-01",
            "SLURM_JOB_ID": 42,
        }
    )
    for _ in range(2):
        compile_step()
        telemetry = bridge.received()
    root = telemetry.roots()[0]
    expected = {
        "service.name": "trainer",
        "team": "ml",
        "pt2.job.id": "42",
        "telemetry.sdk.language": "python",
    }
    assert expected.items() <= root.resource.items()
    assert root.resource["pt2.torch.version"] == torch.__version__
    assert (len(root.attributes), root.links) == (10, [("caller", "b" * 16)])
    assert (
        sum(point.value for point in telemetry.history if point.name == "pt2.compile.duration") == 8
    )


def test_flags_trace_state_and_dropped_counts_arrive(bridge, set_variables, tmp_path, caplog):
    set_variables(
        {
            "TRACEPARENT": f"00-{'a' * 32}-{'b' * 16}-01",
            "TRACESTATE": "launcher=1",
            "OTEL_SPAN_ATTRIBUTE_COUNT_LIMIT": 10,
            "OTEL_SPAN_EVENT_COUNT_LIMIT": 1,
        }
    )
    bridge.start(capture=tmp_path)
    state, sampled = trace.TraceState([("vendor", "x")]), trace.TraceFlags(1)
    with trace.use_span(trace.NonRecordingSpan(trace.SpanContext(7, 8, True, sampled, state))):
        compile_step()
    sent, captured = bridge.received(), Telemetry.from_capture(tmp_path)
    for telemetry in (sent, captured):
        assert {span.message.trace_state for span in telemetry.spans} == {"vendor=x"}
        first = min(telemetry.spans, key=lambda span: span.start).message
        (link,) = first.links
        # Sampled; whether the parent is remote is known; it is.
        assert [flags & 0x301 for flags in (first.flags, link.flags)] == [0x301] * 2
        assert link.trace_state == "launcher=1"
    whole = captured.roots()[0]
    cut = sent.by_id[whole.span_id]
    assert cut.message.dropped_attributes_count >= len(whole.attributes) - 10 > 0
    assert cut.message.dropped_events_count == len(whole.events) - 1 > 0
    assert cut["pt2.compile.kind"] == "forward"
    assert not [record for record in caplog.records if record.name.startswith("opentelemetry")]


@pytest.mark.parametrize("parent", ["child", "link"])
def test_the_applications_providers_get_everything(bridge, application, tmp_path, parent):
    (provider, exporter), reader = application, InMemoryMetricReader()
    meters = MeterProvider([reader], shutdown_on_exit=False)
    bridge.start(tracer_provider=provider, meter_provider=meters, parent=parent, capture=tmp_path)
    with provider.get_tracer("app").start_as_current_span("request") as request:
        compile_step()
    assert bridge.received().requests == []
    spans = {
        f"{span.context.span_id:016x}": span
        for span in exporter.get_finished_spans()
        if span.name != "request"
    }
    captured = Telemetry.from_capture(tmp_path)
    assert spans.keys() == captured.by_id.keys()
    for span_id, span in spans.items():
        twin = captured.by_id[span_id]
        assert (span.name, span.start_time, span.end_time) == (twin.name, twin.start, twin.end)
        assert (f"{span.parent.span_id:016x}" if span.parent else "") == twin.parent_id
        assert json.dumps(dict(span.attributes), sort_keys=True) == json.dumps(
            twin.attributes, sort_keys=True
        )
        assert [f"{link.context.span_id:016x}" for link in span.links] == [
            to for _, to in twin.links
        ]
    caller = f"{request.get_span_context().span_id:016x}"
    for root in captured.roots():
        assert (root.parent_id == caller, ("caller", caller) in root.links) == (
            parent == "child",
            parent == "link",
        )
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    assert {metric.name for metric in metrics} == {point.name for point in captured.points}


@pytest.mark.filterwarnings("ignore:.*sdk._logs")  # the name that every supported version has
def test_the_applications_logger_provider_gets_the_events(bridge):
    from opentelemetry.sdk._logs import LoggerProvider, LogRecordProcessor

    class Keep(LogRecordProcessor):
        shutdown = force_flush = None

        def on_emit(self, data):
            records.append(data.log_record)

        emit = on_emit  # its older name

    records, provider = [], LoggerProvider(shutdown_on_exit=False)
    provider.add_log_record_processor(Keep())
    bridge.start(logger_provider=provider)
    compile_step()
    root = bridge.received().roots()[0]
    found = [(f"{r.span_id:016x}", *as_event(r, dict(r.attributes))) for r in records]
    assert [each for each in found if each[1] == "pt2.graph_break"] == [
        (root.span_id, "pt2.graph_break", root.events_named("pt2.graph_break")[0])
    ]


@pytest.mark.parametrize("protocol", RECEIVERS)
def test_the_official_exporters_send_everything_as_the_manual_sets_them_up(protocol, tmp_path):
    page = (jobs.ROOT / "docs/reference/settings.md").read_text()
    set_up = re.search(r"(?s)### The official exporters.*?```python\n(.*?)```", page)[1]
    set_up = set_up.replace("proto.http", f"proto.{protocol}")
    job = "import torch\ntorch.compile(torch.nn.Linear(1, 1), backend='aot_eager')(torch.ones(1))"
    program = jobs.script(tmp_path, f"{set_up}\n{job}.backward()")
    with RECEIVERS[protocol]() as receiver:
        env = {**receiver.environment, "OTEL_PT2_CAPTURE": tmp_path / "capture"}
        done = jobs.run([sys.executable, program], env)
    assert (done.returncode, jobs.bridge_lines(done.stderr)) == (0, [])
    sent, captured = receiver.telemetry, Telemetry.from_capture(tmp_path / "capture")
    assert [root["pt2.compile.kind"] for root in sent.roots()] == ["forward", "backward"]
    assert sent.by_id.keys() == captured.by_id.keys()
    assert sent.total("pt2.compile.duration") == len(captured.all_roots())
    assert not any("otel-pt2" in call.headers["user-agent"] for call in receiver.calls)


SEEDED_JOB = """
    import json, random, sys, time
    from opentelemetry import metrics, trace
    from opentelemetry.sdk.metrics import MeterProvider
    from opentelemetry.sdk.metrics.export import InMemoryMetricReader
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import SimpleSpanProcessor
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
    import otel_pt2

    mode = sys.argv[1]
    if mode != "off":
        otel_pt2.instrument()
    import torch

    exporter, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(exporter))
    def set_providers():
        trace.set_tracer_provider(provider)
        metrics.set_meter_provider(MeterProvider([InMemoryMetricReader()]))
    if mode == "application":
        set_providers()
    generator = provider.id_generator
    random.seed(0)
    drawn = []
    step = torch.compile(lambda x: x.sin().sum(), backend="aot_eager", dynamic=False)
    for size in (2, 3, 4):
        step(torch.ones(size, requires_grad=True)).backward()
        assert otel_pt2.flush()
        drawn.append(random.random())
        if mode == "late" and size == 2:
            set_providers()
    assert provider.id_generator is provider.get_tracer("app").id_generator is generator
    print(json.dumps({
        "drawn": drawn,
        "ids": [span.context.span_id for span in exporter.get_finished_spans()],
        "roots": sum("pt2.compile.kind" in s.attributes for s in exporter.get_finished_spans()),
        "global": type(trace.get_tracer_provider()).__name__,
    }))
"""


@pytest.mark.thorough
def test_seeded_jobs_share_no_id_and_draw_the_same_numbers(tmp_path):
    program = jobs.script(tmp_path, SEEDED_JOB)

    def run(mode, env=None):
        done = jobs.run_python([program, mode], env, cwd=tmp_path, bridge=False)
        assert (done.returncode, done.stderr) == (0, "")
        return json.loads(done.stdout)

    with HttpReceiver() as receiver:
        own = [run("own", receiver.environment) for _ in range(2)]
        application = [run("application", receiver.environment), run("late")]
    assert {str(job["drawn"]) for job in [*own, *application]} == {str(run("off")["drawn"])}
    assert [job["global"] for job in own] == ["ProxyTracerProvider"] * 2
    assert len({root.trace_id for root in receiver.telemetry.roots()}) == 12
    assert len(receiver.telemetry.by_id) == len(receiver.telemetry.spans)
    assert [job["roots"] for job in application] == [6, 4]  # a late provider gets what follows
    ids = application[0]["ids"] + application[1]["ids"]
    assert len(set(ids)) == len(ids)
    assert list(tmp_path.iterdir()) == [program]
