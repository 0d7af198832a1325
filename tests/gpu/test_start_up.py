"""Precompiled functions, a remote cache that fails, and workers that are stuck."""

import os
import sys
from types import SimpleNamespace

import pytest
from torch._dynamo.utils import dynamo_timed
from torch._inductor import remote_cache

from tests.support import jobs, oracle
from tests.support.compiling import inside_a_compile
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow


@pytest.mark.stand_in
def test_a_precompiled_function_is_a_warm_forward(program, summary):
    program("precompiled", cache="precompiled")
    second = program("precompiled", cache="precompiled", again="-again")
    assert not second.telemetry.named("bytecode_tracing")
    for source in (second.capture, second.trace):
        run = summary(source)
        (row,) = (row for row in run["compiles"] if row["kind"] != "other")
        assert (row["kind"], row["label"], row["cache"]) == ("forward", "project", "warm")
        assert row["file"].endswith("precompiled.py") and "guards" in row["stages"]
        assert run["causes"] == []
    oracle.assert_agrees_with_pytorch(second)


def redis_package(*, is_up):
    """As much of the client as PyTorch uses."""

    def get(key):
        if not is_up:
            raise ConnectionError

    return SimpleNamespace(
        Redis=lambda **address: SimpleNamespace(get=get),
        exceptions=SimpleNamespace(ConnectionError=ConnectionError),
    )


@pytest.mark.parametrize(
    ("package", "result"),
    [(redis_package(is_up=True), "miss"), (redis_package(is_up=False), "error"), (None, "error")],
)
def test_a_remote_cache_that_fails_is_no_miss(bridge, monkeypatch, package, result):
    monkeypatch.setattr(remote_cache, "redis", package)
    monkeypatch.delenv("TORCHINDUCTOR_REDIS_URL", raising=False)

    def look_up():
        with dynamo_timed("inductor_compile"):
            if cache := remote_cache.create_cache("graphs", False, "", "RemoteFxGraphCache"):
                assert cache.get("key") is None

    inside_a_compile(look_up)
    telemetry = bridge.received()
    assert telemetry.total("pt2.cache.lookups", name="fx_graph_remote") == 1
    assert telemetry.total("pt2.cache.lookups", name="fx_graph_remote", result=result) == 1
    rules = [span["pt2.finding.rule"] for span in telemetry.named("pt2.finding")]
    assert rules == ["remote-cache-error"] * (result == "error")


@pytest.mark.stand_in
@pytest.mark.thorough
def test_a_stall_says_what_the_workers_do(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    program = jobs.ROOT / "tests" / "gpu" / "programs" / "stuck_worker.py"

    def states(telemetry):
        found = (span.get("pt2.stall.workers", []) for span in telemetry.named("pt2.stall"))
        return next((lines for lines in found if lines[1:]), None)

    with HttpReceiver() as backend:
        settings = {**backend.environment, "OTEL_PT2_STALL_SECONDS": 1}
        job = jobs.start_python([program, pipe], settings, cwd=tmp_path)
        try:
            backend.wait_for(states)
        finally:
            reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
            job.communicate(timeout=600)
            os.close(reader)
        pending, worker = states(backend.telemetry)
    assert (job.returncode, pending) == (0, "1 job not finished")
    assert ": running for " in worker and " in process " in worker


@pytest.mark.stand_in
@pytest.mark.thorough
def test_run_sees_triton_before_pytorch_and_dynamo_after_both(tmp_path):
    job = jobs.script(
        tmp_path,
        """
        import triton
        import torch
        from tests.gpu import stand_in

        @triton.jit
        def idle(values):
            pass

        stand_in.for_triton()
        idle[(1,)](torch.ones(1))
        torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1))
        """,
    )
    recording = jobs.record(tmp_path / "run", [sys.executable, job], {"TRITON_CACHE_DIR": tmp_path})
    assert recording.status == 0 and not jobs.bridge_lines(recording.stderr), recording.stderr
    assert recording.telemetry.outline() == [("runtime", None, "ok"), ("forward", "0/0", "ok")]
    oracle.assert_agrees_with_pytorch(recording)
