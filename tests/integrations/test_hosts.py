"""The bridge inside other people's programs."""

import os
import sys
import urllib.request
from pathlib import Path

import pytest
from jupyter_client.manager import start_new_kernel

from tests.support import jobs, oracle
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow

SERVICE = """
    import flask, torch, werkzeug.serving
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider(resource=Resource.create({"service.name": "shop"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    app = flask.Flask(__name__)
    model = torch.compile(torch.nn.Linear(2, 2), backend="eager")

    @app.get("/predict")
    def predict():
        with trace.get_tracer("shop").start_as_current_span("GET /predict"):
            return str(model(torch.ones(2)).numel())

    server = werkzeug.serving.make_server("127.0.0.1", 0, app)
    print(server.server_port, flush=True)
    server.handle_request()
    server.handle_request()
    assert trace.get_tracer_provider() is provider
"""


@pytest.mark.thorough
def test_a_web_service_sees_the_compile_under_its_request(tmp_path):
    with HttpReceiver() as receiver:
        job = jobs.start([*jobs.CLI, "run", jobs.script(tmp_path, SERVICE)], receiver.environment)
        url = f"http://127.0.0.1:{int(job.stdout.readline())}/predict"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        assert [direct.open(url).read() for _ in range(2)] == [b"2", b"2"]
        _, stderr = job.communicate(timeout=60)
    telemetry = receiver.telemetry
    (root,), (slow, quick) = telemetry.roots(), telemetry.named("GET /predict")
    (said,) = jobs.bridge_lines(stderr)
    assert job.returncode == 0 and "spans go to the global TracerProvider" in said
    assert (root.parent_id, root.resource["service.name"]) == (slow.span_id, "shop")
    assert telemetry.children(quick) == []
    assert telemetry.total("pt2.compile.duration") == 1  # it set no meter provider, so the bridge's


def test_opentelemetry_instrument_loads_the_bridge():
    launcher = Path(sys.executable).parent / "opentelemetry-instrument"
    with HttpReceiver() as receiver:
        env = {**receiver.environment, "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf"}
        done = jobs.run([launcher, sys.executable, jobs.PROGRAMS / "backward_on_thread.py"], env)
    telemetry = receiver.telemetry
    assert (done.returncode, done.stderr) == (0, "")
    assert telemetry.outline() == [("forward", "0/0", "ok"), ("backward", "0/0", "ok")]
    assert all(
        "telemetry.auto.version" in item.resource for item in telemetry.spans + telemetry.points
    )
    oracle.assert_well_formed(telemetry)


@pytest.mark.thorough
def test_a_notebook_kernel_reports_while_it_lives_and_survives_an_interrupt(tmp_path):
    def execute(code):
        return client.execute_interactive(code, timeout=120)["content"]["status"]

    with HttpReceiver() as receiver:
        path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
        env = jobs.environment({**receiver.environment, "PATH": path, "IPYTHONDIR": tmp_path})
        kernel, client = start_new_kernel(env=env, cwd=tmp_path)
        try:
            assert execute("import time, torch, otel_pt2\notel_pt2.instrument()") == "ok"
            client.execute(
                "torch.compile(lambda x: x + 1, backend=lambda *_: time.sleep(600))(torch.ones(1))",
                stop_on_error=False,
            )
            receiver.wait_for(lambda telemetry: telemetry.named("bytecode_tracing"))
            kernel.interrupt_kernel()
            assert execute("otel_pt2.instrument()\ndef step(x): return x * 2") == "ok"
            assert execute("torch.compile(step, backend='eager')(torch.ones(1));") == "ok"
            receiver.wait_for(lambda telemetry: telemetry.total("pt2.compile.duration") == 2)
        finally:
            client.stop_channels()
            kernel.shutdown_kernel()
    roots = receiver.telemetry.roots()
    assert [(root.name, root["pt2.compile.outcome"]) for root in roots] == [
        ("compile <lambda>", "interrupted"),
        ("compile step", "ok"),
    ]
