"""What a job may do without losing its telemetry, or keeping the bridge's memory."""

import gc
import textwrap
import weakref

import pytest
import torch
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader

import otel_pt2
from otel_pt2.job import bridge as runtime
from tests.support import jobs
from tests.support.receiver import HttpReceiver

PRELUDE = """
import os, shutil, threading, time
import otel_pt2, torch
def compile_one():
    torch._dynamo.reset()
    torch.compile(lambda x: x + 1, backend="eager")(torch.ones(2))
"""


def run(tmp_path, receiver, source, **options):
    program = jobs.script(tmp_path, PRELUDE + textwrap.dedent(source))
    env = {**receiver.environment, "OTEL_PT2_EXIT_TIMEOUT": 30}
    done = jobs.run_python([program], env, **options)
    assert done.returncode == 0, done.stderr
    return done


def test_two_threads_that_fork_together_leave_the_bridge_running(tmp_path):
    source = """
        # This runs after the bridge's own handler, so the second fork begins inside the first.
        both, first_is_in, first_is_out = threading.Barrier(2), threading.Event(), threading.Event()
        def meet():
            is_first = not first_is_in.is_set()
            first_is_in.set()
            both.wait()
            is_first or first_is_out.wait()
        os.register_at_fork(before=meet)

        def fork():
            os.waitpid(os.fork() or os._exit(1), 0)
            first_is_out.set()

        otel_pt2.instrument()
        compile_one()
        otel_pt2.flush(timeout=30)
        threads = [threading.Thread(target=fork) for _ in range(2)]
        for thread in threads:
            thread.start()
            first_is_in.wait()
        for thread in threads:
            thread.join()
        compile_one()
        print(otel_pt2.flush(timeout=20))
    """
    with HttpReceiver() as receiver:
        # Python's own handler, in `logging`, takes a lock last, and would keep the two apart.
        prelude = "import logging, unittest.mock as mock; logging._lock = mock.MagicMock()"
        done = run(tmp_path, receiver, source, bridge=False, prelude=prelude)
    assert (done.stdout, jobs.bridge_lines(done.stderr)) == ("True\n", [])
    assert len(receiver.telemetry.roots()) == 2


def test_a_404_from_an_ingress_that_is_starting_costs_only_that_request(tmp_path):
    source = """
        for _ in range(2):
            compile_one()
            print(otel_pt2.flush(timeout=30))
    """
    answers = {"traces": [404]}
    with HttpReceiver(lambda call: (answers.get(call.signal) or [None]).pop()) as receiver:
        done = run(tmp_path, receiver, source)
    assert done.stdout.split() == ["False", "True"]
    telemetry = receiver.telemetry
    assert telemetry.roots() and telemetry.total("pt2.bridge.dropped", reason="rejected") > 0


def test_findings_arrive_when_the_working_folder_is_gone(tmp_path):
    source = """
        step = torch.compile(lambda x: print(end="") or x + 1, backend="eager")
        for size in (2, 3, 4):
            step(torch.ones(size))
        shutil.rmtree(os.getcwd())
        print(len(otel_pt2.summary().to_dict()["causes"]))
    """
    (folder := tmp_path / "scratch").mkdir()
    with HttpReceiver() as receiver:
        done = run(tmp_path, receiver, source, cwd=folder)
    rules = {span["pt2.finding.rule"] for span in receiver.telemetry.named("pt2.finding")}
    assert (rules, done.stdout) == ({"log-call", "varying-shape"}, "2\n")
    assert not jobs.bridge_lines(done.stderr)


@pytest.mark.parametrize("destination", ["endpoint", "capture", "application"])
def test_uninstrument_leaves_no_pipeline_alive(bridge, tmp_path, destination):
    meters = MeterProvider([InMemoryMetricReader()], shutdown_on_exit=False)
    settings = {"capture": {"capture": tmp_path}, "application": {"meter_provider": meters}}
    pipelines = []
    for _ in range(2):
        bridge.start(**settings.get(destination, {}))
        torch._dynamo.reset()
        torch.compile(lambda x: x + 1, backend="eager")(torch.ones(2))
        pipelines.append(weakref.ref(runtime._attachment.session._pipeline))
        otel_pt2.uninstrument()

    def are_gone(_):  # its thread ends by itself, a moment later
        gc.collect()
        return not any(each() for each in pipelines)

    bridge.receiver.wait_for(are_gone, timeout=20)
