"""Signals, forks and stalls, each in a real process."""

import json
import re
import signal
import sys
import time

import pytest

from tests.support import jobs, oracle
from tests.support.receiver import RECEIVERS, HttpReceiver
from tests.support.telemetry import Telemetry

pytestmark = pytest.mark.slow

RUN = [*jobs.CLI, "run", "--quiet"]

STUCK = """
    import ctypes, os, signal, sys, threading, time
    import torch

    mode = sys.argv[1]

    def handler(number, frame):
        print("handled", flush=True)
        if mode == "exits":
            sys.exit(7)
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)

    if mode in ("exits", "resends"):
        signal.signal(signal.SIGTERM, handler)
    before = signal.getsignal(signal.SIGTERM)

    def stuck(graph, inputs):
        assert signal.getsignal(signal.SIGTERM) is before
        time.sleep(600)

    def work():
        torch.compile(lambda x: x + 1, backend=stuck)(torch.ones(1))

    if mode == "in C":  # as in a collective: the main thread never comes back to Python
        threading.Thread(target=work).start()
        mutex = ctypes.create_string_buffer(128)
        for _ in range(2):
            ctypes.CDLL(None).pthread_mutex_lock(mutex)
    work()
"""


@pytest.fixture
def stuck_job(tmp_path):
    """Starts a job, and returns once its compile stands still and the first phases have arrived."""
    started = []
    with HttpReceiver() as receiver:

        def start(mode, env=None):
            env = {**receiver.environment, "OTEL_PT2_CAPTURE": tmp_path / "capture", **(env or {})}
            started.append(jobs.start_python([jobs.script(tmp_path, STUCK), mode], env))
            receiver.wait_for(lambda telemetry: telemetry.named("bytecode_tracing"))
            return started[0], receiver

        yield start
        for job in started:
            job.kill()
            job.communicate()


@pytest.mark.parametrize(
    ("mode", "number", "status", "output"),
    [
        ("exits", signal.SIGTERM, 7, "handled\n"),
        ("default", signal.SIGINT, -signal.SIGINT, ""),
    ],
)
def test_a_signal_that_makes_python_exit_interrupts_the_compile(
    stuck_job, mode, number, status, output
):
    job, receiver = stuck_job(mode)
    job.send_signal(number)
    stdout, stderr = job.communicate(timeout=60)
    assert (job.returncode, stdout) == (status, output)
    assert stderr == "" or (number == signal.SIGINT and stderr.endswith("KeyboardInterrupt\n"))
    telemetry = receiver.telemetry
    assert telemetry.outline() == [("forward", "0/0", "interrupted")]
    assert telemetry.named("backend_compile")[0]["pt2.phase.interrupted"]
    oracle.assert_well_formed(telemetry)


@pytest.mark.parametrize(
    ("mode", "number"),
    [
        ("default", signal.SIGKILL),
        ("default", signal.SIGTERM),
        ("in C", signal.SIGTERM),
        ("resends", signal.SIGTERM),
    ],
)
@pytest.mark.thorough
def test_a_killed_compile_has_already_said_what_it_was(stuck_job, tmp_path, mode, number):
    def second_sign():
        signs = Telemetry.from_capture(tmp_path / "capture").named("pt2.compiling")
        return signs[1:] and signs[1]

    job, receiver = stuck_job(mode)
    receiver.wait_for(lambda telemetry: telemetry.named("pt2.compiling")[1:] and second_sign())
    job.send_signal(number)
    assert job.communicate(timeout=60)[1] == ""
    assert (job.returncode, receiver.telemetry.roots()) == (-number, [])
    sign, line = second_sign(), STUCK[: STUCK.index("lambda")].count("\n") + 1
    assert (sign["pt2.compile.id"], sign["code.line.number"]) == ("0/0", line)
    assert "pt2.compile.kind" not in sign.attributes
    report = jobs.run([*jobs.CLI, "report", "--json", tmp_path / "capture"])
    (run,) = json.loads(report.stdout)["runs"]
    (compile,), (cause,) = run["compiles"], run["expected"]
    assert (compile["label"], compile["outcome"]) == ("<lambda>", "interrupted")
    assert compile["seconds"] >= sign["pt2.compiling.age"] - 0.01 >= 1.9
    first, *others = sorted(receiver.telemetry.spans, key=lambda span: span.start)
    assert first.name == "pt2.compiling: <lambda>"  # which gives the trace its title in Jaeger
    ended = [span for span in others if span.name != "pt2.compiling"]
    # The phase `dynamo` is the root.
    still_open = [name for name in sign["pt2.compiling.open_phases"] if name != "dynamo"]
    assert (compile["phases"], still_open[-1]) == (len(ended) + len(still_open), "backend_compile")
    assert cause["line"] == line
    assert "backend_compile" in cause["effect"] and "lower bound" in cause["effect"]


def test_a_rank_without_detail_says_that_it_is_compiling(tmp_path):
    with HttpReceiver() as receiver:
        env = {**receiver.environment, "RANK": 100}
        job = jobs.start_python([jobs.script(tmp_path, STUCK), "default"], env)
        try:
            sign = receiver.wait_for(lambda telemetry: telemetry.named("pt2.compiling"))[0]
        finally:
            job.kill()
            job.communicate()
    assert (sign["pt2.rank"], sign["pt2.compiling.name"]) == (100, "compile <lambda>")


def test_a_stall_is_visible_while_it_lasts_and_survives_sigkill(stuck_job, tmp_path):
    job, receiver = stuck_job(
        "default", {"OTEL_PT2_STALL_SECONDS": 3, "RANK": 100, "OTEL_PT2_DETAIL_RANKS": "all"}
    )
    stall = receiver.wait_for(lambda telemetry: telemetry.named("pt2.stall"))[0]
    age = receiver.wait_for(lambda telemetry: telemetry.total("pt2.compile.active_age"))
    assert min(stall["pt2.stall.age"], age) >= 3
    assert stall["code.stacktrace"].endswith("time.sleep(600)\n")
    assert stall["pt2.stall.open_phases"][-1] == "backend_compile"
    assert (stall["pt2.compile.id"], stall["pt2.rank"]) == ("0/0", 100)
    assert stall["code.function.name"].endswith("<lambda>")
    assert receiver.telemetry.total("pt2.compile.active") == 1
    job.kill()
    job.communicate()
    assert Telemetry.from_capture(tmp_path / "capture").named("bytecode_tracing")
    assert jobs.run([*jobs.CLI, "report", tmp_path / "capture"]).returncode == 0


FAMILY = """
    import atexit, multiprocessing, os, pickle, threading
    import torch

    def compile_one(name):
        scope = {}
        exec(f"def {name}(x): return x + 1", scope)
        torch.compile(scope[name], backend="eager")(torch.ones(1))

    class Threads(torch.utils.data.Dataset):
        def __len__(self):
            return 4
        def __getitem__(self, index):
            return sum(thread.name.startswith("otel-pt2") for thread in threading.enumerate())

    def fork_in_mid_compile(graph, inputs):
        if os.fork() == 0:
            os._exit(0)
        os.wait()
        return graph

    if __name__ == "__main__":
        atexit.register(compile_one, "in_exit_hook")
        compile_one("parent")
        torch.compile(lambda x: x + 2, backend=fork_in_mid_compile)(torch.ones(1))
        assert sum(torch.utils.data.DataLoader(Threads(), num_workers=2)) == 0
        for method in ("fork", "spawn"):
            child = multiprocessing.get_context(method).Process(target=compile_one, args=[method])
            child.start()
            child.join()
            assert child.exitcode == 0
        pool = multiprocessing.get_context("fork").Pool(1)
        pool.map(compile_one, ["pooled"])
        pool.close()
        pool.join()
        victim = multiprocessing.get_context("fork").Process(target=threading.Event().wait)
        victim.start()
        victim.terminate()
        victim.join()
        assert victim.exitcode == -15
        if os.fork() == 0:
            compile_one("bare_fork")
            type("Holder", (), {"end": pickle.loads(pickle.dumps(os._exit))})().end(0)
        os.wait()
        compile_one("parent_again")
"""


@pytest.mark.parametrize("protocol", RECEIVERS)
@pytest.mark.thorough
def test_forks_and_spawns_lose_nothing_and_repeat_nothing(tmp_path, protocol):
    command = [sys.executable, "-W", "ignore", jobs.script(tmp_path, FAMILY)]
    recording = jobs.record(tmp_path, command, {"TORCH_TRACE": None}, RECEIVERS[protocol])
    assert (recording.status, recording.stderr) == (0, "")
    telemetry = recording.telemetry
    assert [root.name.split()[1] for root in telemetry.roots()] == [
        *("parent", "<lambda>", "fork", "spawn", "pooled", "bare_fork", "parent_again"),
        "in_exit_hook",
    ]
    assert len({point.resource["service.instance.id"] for point in telemetry.points}) == 5
    assert telemetry.total("pt2.counter", group="stats", name="unique_graphs") == 8
    oracle.assert_well_formed(telemetry)


@pytest.mark.parametrize("method", ["subprocess", "fork"])
@pytest.mark.thorough
def test_inductors_compile_workers_send_nothing(tmp_path, method):
    source = """
        import torch
        from torch._inductor.async_compile import AsyncCompile

        def backend(graph, inputs):
            work = "import torch._dynamo.utils as u\\nwith u.dynamo_timed('in_worker'): pass"
            AsyncCompile.process_pool().submit(exec, work, {}).result()
            return graph

        torch.compile(lambda x: x + 1, backend=backend)(torch.ones(1))
    """
    env = {"TORCHINDUCTOR_WORKER_START": method, "TORCHINDUCTOR_COMPILE_THREADS": 2}
    recording = jobs.record(tmp_path, [sys.executable, jobs.script(tmp_path, source)], env)
    assert recording.status == 0, recording.stderr
    assert recording.telemetry.outline() == [("forward", "0/0", "ok")]
    assert len(list(recording.capture.glob("*.traces.jsonl"))) == 1


@pytest.mark.thorough
def test_a_cache_warmed_either_way_hits_the_other_way(tmp_path):
    source = """
        import sys, torch
        from torch._dynamo.utils import counters
        for size in map(int, sys.argv[1:]):
            torch._dynamo.reset()
            x = torch.ones(size, size, requires_grad=True)
            torch.compile(lambda x: x @ x)(x).backward(x)
        hits = counters["aot_autograd"]["autograd_cache_hit"]
        print(hits, counters["inductor"]["fxgraph_cache_miss"])
    """
    program = jobs.script(tmp_path, source)
    env = {
        "TORCH_COMPILE_CACHE_KEY_TAG": f"{tmp_path}{time.time()}",
        "OTEL_PT2_ARTIFACTS": "aot_graphs,output_code",
    }
    env["OTEL_PT2_CAPTURE"] = tmp_path / "capture"
    runs = [([program, 2], False), ([program, 2, 3], True), ([program, 3], False)]
    assert [jobs.run_python(words, env, bridge=on).stdout for words, on in runs] == [
        "0 2\n",
        "1 2\n",
        "1 0\n",
    ]


@pytest.mark.thorough
def test_pytorchs_own_logs_are_the_same_with_the_bridge(tmp_path):
    def logged(command):
        env = {"TORCH_LOGS": "graph_breaks,recompiles", "OTEL_PT2_ARTIFACTS": "graph_breaks,guards"}
        done = jobs.run([*command, jobs.PROGRAMS / "graph_breaks.py"], env, cwd=tmp_path)
        return re.sub(r"(?m)^V\d+ [\d:.]+ \d+ |0x\w+", "", done.stderr)

    assert logged(RUN) == logged([sys.executable]) != ""


@pytest.mark.thorough
def test_uninstrument_takes_its_finders_off_the_import_path():
    source = """if True:
        import sys, torch._dynamo, otel_pt2
        before = list(sys.meta_path)
        otel_pt2.instrument()
        print(len(sys.meta_path) - len(before))
        otel_pt2.uninstrument()
        print(sys.meta_path == before)
    """
    assert jobs.run([sys.executable, "-c", source]).stdout.split() == ["2", "True"]


@pytest.mark.parametrize("providers", ["own", "application"])
def test_what_ended_two_seconds_before_a_kill_has_left(tmp_path, providers):
    source = """
        import os, sys, time, torch
        from opentelemetry import metrics
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import InMemoryMetricReader

        if sys.argv[1] == "application":
            metrics.set_meter_provider(MeterProvider([reader := InMemoryMetricReader()]))
        torch.compile(torch.nn.Linear(1, 1), backend="aot_eager")(torch.ones(1)).backward()
        with torch._dynamo.utils.dynamo_timed("mine"):  # its root waits for more of its kind
            pass
        time.sleep(2)  # the promise itself
        if sys.argv[1] == "application":
            found = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
            (durations,) = [each for each in found if each.name == "pt2.compile.duration"]
            print(sum(point.count for point in durations.data.data_points), flush=True)
        os.kill(os.getpid(), 9)
    """
    with HttpReceiver() as receiver:
        done = jobs.run_python([jobs.script(tmp_path, source), providers], receiver.environment)
    telemetry = receiver.telemetry
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert [kind for kind, *_ in telemetry.outline()] == ["forward", "backward", "other"]
    counted = int(done.stdout or telemetry.total("pt2.compile.duration"))
    assert counted == len(telemetry.all_roots())
