"""What a process's last export says of how it ended."""

import socket
import textwrap

import pytest

from otel_pt2.job.attachment import THREADS_START_AT_EXIT
from tests.support import jobs
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow

PRELUDE = """
import multiprocessing, os, sys, time, torch
def compile_and(then=bool):
    torch._dynamo.reset()
    def backend(graph, inputs):
        then()
        return graph.forward
    torch.compile(lambda x: x + 1, backend=backend)(torch.ones(1))
def in_a_child(work):
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()
"""


def run(tmp_path, receiver, source, **variables):
    env = {**receiver.environment, "OTEL_PT2_EXIT_TIMEOUT": 30, **variables}
    return jobs.run_python([jobs.script(tmp_path, PRELUDE + textwrap.dedent(source))], env)


@pytest.mark.parametrize(
    ("source", "outcome"),
    [
        ("compile_and()", "finished"),
        ("compile_and(); 1 / 0", "failed"),
        ("compile_and(sys.exit)", "interrupted"),
        ("try: compile_and(sys.exit)\nexcept SystemExit: compile_and()", "finished"),
        ("in_a_child(compile_and)", "finished"),
        ("in_a_child(lambda: compile_and() or sys.exit(0))", "finished"),
        ("in_a_child(lambda: compile_and() or sys.exit(1))", "failed"),
        ("in_a_child(lambda: compile_and() or 1 / 0)", "failed"),
    ],
)
def test_only_the_last_export_has_the_outcome(tmp_path, source, outcome):
    with HttpReceiver() as receiver:
        run(tmp_path, receiver, source, OTEL_METRIC_EXPORT_INTERVAL=100)
    history = receiver.telemetry.history
    ends = [point for point in history if point.name == "pt2.process.end"]
    assert {(point.labels["pt2.process.outcome"], point.value) for point in ends} == {(outcome, 1)}
    assert ends[0].message.time_unix_nano > max(root.end for root in receiver.telemetry.roots())


def test_the_end_of_a_reported_compile_arrives_before_the_job_goes_on(tmp_path):
    source = "compile_and(lambda: time.sleep(7.5)); os._exit(0)"
    with HttpReceiver() as receiver:
        run(tmp_path, receiver, source)
    telemetry = receiver.telemetry
    *_, before, last = (p.value for p in telemetry.history if p.name == "pt2.compile.active_age")
    assert (before >= 5, last, telemetry.total("pt2.compile.duration")) == (True, 0, 1)
    exports = [request for signal, request in telemetry.requests if signal == "metrics"]
    in_between = {each.name for each in exports[-2].resource_metrics[0].scope_metrics[0].metrics}
    assert in_between == {f"pt2.compile.active{more}" for more in ("", "_age", "_phase")}


def test_a_backend_that_hangs_is_waited_for_once(tmp_path):
    source = """
        from otel_pt2.shared.export.delivery import Delivery
        from otel_pt2.job.worker import Worker
        def told(wait):
            def tell(self, *given):
                deadline = next(each for each in given if type(each) is float)
                print(deadline - time.monotonic(), is_done := wait(self, *given), flush=True)
                return is_done
            return tell
        Worker.run = told(Worker.run)
        Delivery.wait = told(Delivery.wait)
        for _ in range(3):
            compile_and(lambda: time.sleep(1.6))
        os._exit(0)
    """
    with HttpReceiver(lambda call: "hang") as receiver:
        done = run(tmp_path, receiver, source, OTEL_METRIC_EXPORT_INTERVAL=200)
    allowed, outcomes = zip(*map(str.split, done.stdout.splitlines()), strict=True)
    # It gave up on the backend, or on a busy machine already on its own thread.
    assert outcomes in (("True", "False"), ("False",))
    assert all(float(seconds) <= 0.5 for seconds in allowed)


@pytest.mark.parametrize(("leaves", "outcome"), [("sys.exit(1)", "early"), ("1 / 0", "failed")])
def test_a_rank_that_leaves_before_its_first_call_says_where_it_was(tmp_path, leaves, outcome):
    source = f"step = torch.compile(lambda x: x + 1); {leaves}"
    with HttpReceiver() as receiver:
        run(tmp_path, receiver, source, RANK=1, WORLD_SIZE=2)
    labels = {point.name: point.labels for point in receiver.telemetry.points}
    if not THREADS_START_AT_EXIT:  # so a job that compiles nothing sends nothing
        assert labels == {}
        return
    assert labels["pt2.process.end"]["pt2.process.outcome"] == outcome
    assert labels["pt2.job.size"]["host.name"] == socket.gethostname()


def test_a_rank_whose_peer_has_died_is_not_to_blame(tmp_path):
    source = f"""
        rank = int(os.fork() == 0)
        store = "file://{tmp_path}/store"
        torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
        if rank:
            os.kill(os.getpid(), 9)
        compile_and()
        torch.distributed.all_reduce(torch.ones(1))
    """
    with HttpReceiver() as receiver:
        run(tmp_path, receiver, source, GLOO_SOCKET_IFNAME="lo")
    (end,) = (point for point in receiver.telemetry.points if point.name == "pt2.process.end")
    assert end.labels["pt2.process.outcome"] == "lost_peer"


@pytest.mark.parametrize(("phase", "is_compile"), [("my_epoch", False), ("compile_fx_inner", True)])
def test_a_long_phase_of_the_users_own_is_no_compile_in_flight(tmp_path, phase, is_compile):
    source = f"compile_and()\nwith torch._dynamo.utils.dynamo_timed({phase!r}): time.sleep(2.5)"
    with HttpReceiver() as receiver:
        run(tmp_path, receiver, source, OTEL_METRIC_EXPORT_INTERVAL=100)
    (timed,) = receiver.telemetry.roots("other")
    ages = [
        point.value
        for point in receiver.telemetry.history
        if point.name == "pt2.compile.active_age" and point.message.time_unix_nano > timed.start
    ]
    assert len(ages) > 5 and (max(ages) > 1) == is_compile
