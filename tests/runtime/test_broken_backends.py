"""A real job against a backend that fails in each way."""

import pytest

from deploy.stack.ports import free_port
from tests.support import jobs
from tests.support.receiver import RECEIVERS, HttpReceiver
from tests.support.telemetry import Telemetry

pytestmark = pytest.mark.slow

JOB = """
    import sys, torch
    print(torch.compile(lambda x: x * 2, backend="eager")(torch.ones(1)).item())
    sys.exit(5)
"""


@pytest.mark.parametrize(
    ("protocol", "fault"),
    [
        *(
            ("http", fault)
            for fault in ("refuse", "hang", "drip", "reset", 429, 503, 413, "partial")
        ),
        ("grpc", "hang"),
        ("grpc", "refuse"),
    ],
)
@pytest.mark.thorough
def test_a_broken_backend_costs_the_job_only_the_exit_timeout(tmp_path, protocol, fault):
    with RECEIVERS[protocol](lambda call: fault) as receiver:
        env = {**receiver.environment, "OTEL_PT2_EXIT_TIMEOUT": 2, "OTEL_LOGS_EXPORTER": "otlp"}
        if fault == "refuse":
            env["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{free_port()}"
        program = jobs.script(tmp_path, JOB)
        # Only the exit timeout can end this job: a request would wait for a day.
        env |= {"OTEL_PT2_CAPTURE": tmp_path / "capture", "OTEL_EXPORTER_OTLP_TIMEOUT": 86_400_000}
        done = jobs.run_python([program], env)
    assert (done.returncode, done.stdout) == (5, "2.0\n")
    assert 1 <= len(done.stderr.splitlines()) <= 3
    captured = Telemetry.from_capture(tmp_path / "capture")
    missing = len(captured.spans) - len(receiver.telemetry.spans)
    assert captured.total("pt2.bridge.dropped", item="span") == missing > 0
    assert f"{missing} span" in done.stderr
    with HttpReceiver() as later:
        assert (
            jobs.run([*jobs.CLI, "replay", tmp_path / "capture"], later.environment).returncode == 0
        )
    assert later.telemetry.by_id.keys() == captured.by_id.keys()
