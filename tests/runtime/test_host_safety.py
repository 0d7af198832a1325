"""Whatever the job does, and whatever goes wrong in the bridge, the compile is unharmed."""

import asyncio
import gc
import importlib
import itertools
import logging
import math
import os
import random
import sys
import threading
import time
import types
import weakref

import pytest
import torch
from torch._dynamo import utils

import otel_pt2
from otel_pt2.shared import faults
from tests.support import jobs, oracle
from tests.support.compiling import inside_a_compile
from tests.support.telemetry import Telemetry

pytestmark = pytest.mark.slow

X = torch.arange(4.0)
PACKAGE = os.path.dirname(otel_pt2.__file__)


def fresh_function():
    scope = {}
    exec(compile("def step(x):\n    return x.sin().sum()", "step.py", "exec"), scope)
    return scope["step"]


def test_a_call_of_a_compiled_function_runs_no_bridge_code(bridge):
    compiled, x = torch.compile(fresh_function(), backend="aot_eager"), X.clone().requires_grad_()

    def files_run():
        files = []
        sys.setprofile(lambda frame, *_, note=files.append: note(frame.f_code.co_filename))
        try:
            compiled(x).backward()
        finally:
            sys.setprofile(None)
        return [path for path in files if path.startswith(PACKAGE)]

    assert files_run() != []
    assert files_run() == []


def test_threads_that_compile_at_once(bridge):
    def work():
        # On PyTorch 2.8 all share one frame, and past its limit of 8 the threads race to give up.
        for _ in range(2):
            torch.compile(fresh_function(), backend="eager")(X)

    threads = [threading.Thread(target=work) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    telemetry = bridge.received()
    assert len(telemetry.roots()) == utils.counters["frames"]["total"] == 8
    oracle.assert_well_formed(telemetry)


def test_each_asyncio_task_keeps_its_own_parent(bridge):
    from opentelemetry.sdk.trace import TracerProvider

    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("app")

    async def handle(delay):
        with tracer.start_as_current_span("request") as span:
            await asyncio.sleep(delay)
            torch.compile(fresh_function(), backend="eager")(X)
            return f"{span.get_span_context().span_id:016x}"

    async def serve():
        return await asyncio.gather(handle(0.05), handle(0))

    slow, quick = asyncio.run(serve())
    assert [root.parent_id for root in bridge.received().roots()] == [quick, slow]


def test_counters_keep_rising_through_clears_and_resets(bridge):
    for clear in (utils.counters.clear, torch._dynamo.reset, utils.counters.clear, bool):
        torch.compile(fresh_function(), backend="eager")(X)
        clear()
    inside_a_compile(utils.counters.clear)
    telemetry = bridge.received()
    for group, name in (("frames", "total"), ("frames", "ok"), ("stats", "unique_graphs")):
        assert telemetry.total("pt2.counter", group=group, name=name) == 5
    assert telemetry.roots()[0].events_named("pt2.counters")[0]["stats.calls_captured"] == 2


def test_the_profiler_sees_the_same_phases(bridge):
    with torch.profiler.profile() as profile:
        torch.compile(fresh_function(), backend="aot_eager")(X)
    profiled = {event.name.removesuffix(" (dynamo_timed)") for event in profile.events()}
    telemetry = bridge.received()
    timed = {
        span.get("pt2.phase.function", span.name)
        for span in telemetry.tree(telemetry.roots()[0])[1:]
    }
    assert timed <= profiled
    oracle.assert_well_formed(telemetry)


def test_instrumenting_in_mid_compile(bridge):
    otel_pt2.uninstrument()
    inside_a_compile(otel_pt2.instrument)
    torch.compile(fresh_function(), backend="eager")(X)
    telemetry = bridge.received()
    assert [root.name for root in telemetry.roots("forward")] == ["compile step"]
    oracle.assert_well_formed(telemetry)


def test_uninstrumenting_in_mid_compile_restores_everything(bridge):
    def patched():
        return [
            utils.ChromiumEventLogger._log_timed_event,
            torch._dynamo.symbolic_convert.graph_break_log.debug,
            importlib.import_module("torch.export._trace")._non_strict_export,
        ]

    otel_pt2.uninstrument()
    originals = patched()
    otel_pt2.instrument()
    inside_a_compile(otel_pt2.uninstrument)
    torch.compile(fresh_function(), backend="eager")(X)
    assert patched() == originals
    assert bridge.receiver.telemetry.outline() == [("forward", "0/0", "interrupted")]
    deadline = time.monotonic() + 10
    while any(thread.name.startswith("otel-pt2") for thread in threading.enumerate()):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_clock_that_steps_back(bridge, monkeypatch):
    real = time.time_ns
    inside_a_compile(lambda: monkeypatch.setattr(time, "time_ns", lambda: real() - 3600 * 10**9))
    telemetry = bridge.received()
    assert 0 < telemetry.named("build_guards")[0].seconds < telemetry.roots()[0].seconds < 600
    oracle.assert_well_formed(telemetry)


def test_a_full_disk_costs_only_the_capture(bridge, tmp_path, caplog):
    bridge.start(capture=tmp_path)
    torch.compile(fresh_function(), backend="eager")(X)
    bridge.received()
    (path,) = tmp_path.glob("*.traces.jsonl")
    path.rename(tmp_path / "kept")
    path.symlink_to("/dev/full")
    torch.compile(fresh_function(), backend="eager")(X)
    assert otel_pt2.flush(timeout=60) is False
    (tmp_path / "kept").replace(path)
    torch.compile(fresh_function(), backend="eager")(X)
    telemetry, captured = bridge.received(), Telemetry.from_capture(tmp_path)
    assert (len(telemetry.roots()), len(captured.roots())) == (3, 2)
    missing = len(telemetry.spans) - len(captured.spans)
    assert telemetry.total("pt2.bridge.dropped", reason="write_failed") == missing
    assert ["No space left" in line for line in warnings_in(caplog)] == [True]


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if record.name == "otel_pt2"]


def test_values_that_otlp_cannot_hold_cost_only_themselves(bridge, tmp_path):
    class Hostile:
        def __repr__(self):
            raise RuntimeError

        __str__ = __repr__

    metadata = {
        "surrogate": "a\ud800b",
        "huge": 10**40,
        "set": {"b", "a"},
        "object": Hostile(),
        "tensor": X,
        "megabytes": "x" * 5_000_000,
        "nan": math.nan,
        "mixed": [1, "a", Hostile(), None],
        "key\udfff": 1,
        "fine": 7,
    }

    def work():
        utils.counters["group\ud800"]["key\ud800"] += 10**40
        with utils.dynamo_timed("key", "name\ud800", metadata=metadata), utils.dynamo_timed(17):
            pass

    bridge.start(capture=tmp_path)
    inside_a_compile(work)
    for telemetry in (bridge.received(), Telemetry.from_capture(tmp_path)):
        (span,) = telemetry.named("name?")
        found = {
            key.rpartition(".")[2]: value
            for key, value in span.attributes.items()
            if "metadata" in key
        }
        assert math.isnan(found.pop("nan"))
        assert len(found.pop("megabytes")) == 2048
        assert found == {
            "surrogate": "a?b",
            "set": ["a", "b"],
            "mixed": ["1", "a"],
            "key?": 1,
            "fine": 7,
        }
        assert [child.name for child in telemetry.children(span)] == ["17"]
        oracle.assert_well_formed(telemetry)


def test_the_bridge_keeps_no_tensor_alive(bridge):
    def survives():
        x = torch.ones(4)
        with pytest.raises(torch._dynamo.exc.BackendCompilerFailed):
            torch.compile(fresh_function(), backend=lambda graph, inputs: 1 / 0)(x)
        watched = weakref.ref(x)
        del x
        torch._dynamo.reset()
        gc.collect()
        return watched() is not None

    assert not survives()
    assert bridge.received().roots()[0].is_error


def test_sampling_keeps_no_frame_alive(bridge):
    def sampled():
        local = torch.ones(1)
        time.sleep(0.3)
        return weakref.ref(local)

    def work():
        watched = sampled()
        time.sleep(0.05)
        survivors.append(watched())

    survivors = []
    bridge.start(sample_hz=100)
    gc.disable()
    try:
        inside_a_compile(work)
    finally:
        gc.enable()
    assert "sampled" in bridge.received().named("backend_compile")[0]["pt2.phase.hot_frames"][0]
    assert survivors == [None]


def functions_of(package):
    """Its plain functions and methods, each with its owner. A guard's own wrapper is none."""
    for name, module in sorted(sys.modules.items()):
        has_own_case = HOOKS in name and package != HOOKS
        is_inside = name.startswith(f"otel_pt2.{package}.") and not has_own_case
        if is_inside and name.rpartition(".")[2] not in THE_GUARDS:
            classes = [each for each in vars(module).values() if isinstance(each, type)]
            for owner in (module, *(each for each in classes if each.__module__ == name)):
                for attribute, value in list(vars(owner).items()):
                    code = value.__code__ if type(value) is types.FunctionType else None
                    if code and code.co_filename == module.__file__:
                        yield owner, attribute, value


def failing_once(function, calls_before):
    calls = itertools.count()

    def call(*args, **kwargs):
        if next(calls) == calls_before:
            raise RuntimeError("injected")
        return function(*args, **kwargs)

    # As a part of the bridge, since a function of the job's might be a signal handler.
    return types.FunctionType(call.__code__, function.__globals__, closure=call.__closure__)


THE_GUARDS = ("patching", "bridge", "attachment")
HOOKS = "job.hooks"
SHARED = ("model", "facts", "assemble", "diagnose", "telemetry", "export")
IN_A_JOB = [HOOKS, "job", *(f"shared.{name}" for name in SHARED)]


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("package", IN_A_JOB)
def test_faults_in_the_bridge_leave_the_compile_alone(
    bridge, monkeypatch, tmp_path, caplog, package, seed
):
    def step(x):
        y = x.sin()
        torch._dynamo.graph_break()
        return y.sum()

    def eventful(graph, inputs):
        utils.get_chromium_event_logger().log_instant_event("fx_graph_cache_miss", time.time_ns())
        time.sleep(0.05)
        if os.fork() == 0:
            os._exit(0)
        os.wait()
        return 1 / 0

    bridge.expects_errors = True
    bridge.start(capture=tmp_path, artifacts="graph_code", sample_hz=200, exit_timeout=1)
    torch.compile(fresh_function(), backend="eager")(X)  # now all of the bridge is loaded
    utils.counters.clear()
    draw = random.Random(seed).randrange
    x, session = X.clone().requires_grad_(), otel_pt2.job.bridge._attachment.session
    with monkeypatch.context() as injected:
        for owner, name, function in list(functions_of(package)):
            injected.setattr(owner, name, failing_once(function, draw(4)))
        torch.compile(step, backend="aot_eager")(x).backward()
        with pytest.raises(torch._dynamo.exc.BackendCompilerFailed, match="ZeroDivisionError"):
            torch.compile(fresh_function(), backend=eventful)(X)
        otel_pt2.flush(timeout=2)
        otel_pt2.uninstrument()
    session.stop()  # if that met a fault, its threads would take later tests' notes and warnings
    assert torch.equal(x.grad, X.cos())
    assert utils.counters["frames"] == {"total": 3, "ok": 2}
    assert faults.errors
    assert sum("internal error" in line for line in warnings_in(caplog)) == 1


@pytest.mark.parametrize(
    ("name", "feature"),
    [
        ("torch._dynamo.utils.ReinplaceCounters.add_missed_opportunities", "missed reinplacing"),
        ("torch._logging._internal.log_registry", "artifacts"),
        ("torch._dynamo.exc.graph_breaks_log", "graph breaks"),
    ],
)
def test_a_missing_name_costs_only_its_feature(tmp_path, name, feature):
    source = f"""
        import torch, otel_pt2
        kept = {name}
        del {name}
        otel_pt2.instrument(capture={str(tmp_path)!r})
        {name} = kept  # PyTorch itself still needs it
        torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1))
    """
    done = jobs.run_python([jobs.script(tmp_path, source)], bridge=False)
    assert [f"not reported: {feature}" in line for line in jobs.bridge_lines(done.stderr)] == [True]
    assert Telemetry.from_capture(tmp_path).outline() == [("forward", "0/0", "ok")]


@pytest.mark.parametrize("how", ["keyword", "position"])
def test_a_pytorch_that_passes_its_hooks_one_more_argument(bridge, monkeypatch, how):
    otel_pt2.uninstrument()
    extra = ((), {"future": 1}) if how == "keyword" else ((1,), {})
    hooked = [
        (utils.ChromiumEventLogger, "_log_timed_event"),
        (utils, "add_compilation_metrics_to_chromium"),
    ]

    def taking_more(original):
        return lambda *args, future=None: original(*args[: len(args) - len(extra[0])])

    def passing_more(wrapper):
        return lambda *args: wrapper(*args, *extra[0], **extra[1])

    for change in (taking_more, passing_more):
        for owner, name in hooked:
            monkeypatch.setattr(owner, name, change(getattr(owner, name)))
        bridge.start()
    assert torch.compile(fresh_function(), backend="eager")(X) == X.sin().sum()
    (root,) = bridge.received().roots()
    assert root["pt2.metrics.graph_op_count"] == 2
    oracle.assert_well_formed(bridge.received())
    otel_pt2.uninstrument()


def test_a_thread_that_outlasts_its_session_leaves_the_next_ones_notes(bridge):
    torch.compile(fresh_function(), backend="eager")(X)
    session = otel_pt2.job.bridge._attachment.session
    notes = otel_pt2.job.bridge._attachment._recorder.notes
    otel_pt2.uninstrument()
    notes.note_counters()
    session._pipeline.read_notes()
    assert len(notes) == 1
    notes.clear()


def test_a_hook_that_has_gone_silent_gets_one_warning(bridge, monkeypatch, caplog):
    quiet = logging.getLogger("a logger that PyTorch moved to")
    monkeypatch.setattr(torch._dynamo.symbolic_convert, "graph_break_log", quiet)
    for number in range(2):
        torch.compile(eval(f"lambda x: print(x + {number}, end='')"), backend="eager")(X)
    assert bridge.received().events("pt2.graph_break") == []
    assert ["not reported: graph breaks" in line for line in warnings_in(caplog)] == [True]
