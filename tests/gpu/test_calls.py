"""What happens as compiled functions are called: timed phases, and CUDA graphs."""

import sys

import pytest
import torch
import torch._dynamo.distributed
import torch.distributed as dist
from torch._dynamo import utils
from torch._inductor.cudagraph_utils import log_cudagraph_skip_and_bump_counter

import otel_pt2
from tests.support import jobs, oracle
from tests.support.compiling import inside_a_compile

X = torch.ones(2)


@pytest.fixture
def guard_collectives(tmp_path, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    store = dist.FileStore(str(tmp_path / "store"), 1)
    dist.init_process_group("gloo", store=store, rank=0, world_size=1)
    monkeypatch.setattr(torch._dynamo.distributed, "_GUARD_PG", dist.group.WORLD)
    yield
    dist.destroy_process_group()


def bridge_functions_run_by(action):
    frames = []
    sys.setprofile(lambda frame, event, _: event == "call" and frames.append(frame.f_code))
    try:
        action()
    finally:
        sys.setprofile(None)
    return [code.co_name for code in frames if "/otel_pt2/" in code.co_filename]


def test_1000_calls_with_guard_collectives_add_no_root_and_no_time(bridge, guard_collectives):
    compiled = torch.compile(lambda x: x * 3, backend="eager")
    compiled(X)
    before = bridge.received()
    utils.compilation_time_metrics.pop("guard_collective", None)
    earlier = torch.compiler.set_enable_guard_collectives(True)
    try:
        for _ in range(1000):
            compiled(X)
        ran = bridge_functions_run_by(lambda: compiled(X))
    finally:
        torch.compiler.set_enable_guard_collectives(earlier)
    after = bridge.received()
    assert len(utils.compilation_time_metrics["guard_collective"]) == 1001
    assert ran == ["log_timed_event"] * 2
    assert after.by_id.keys() == before.by_id.keys()
    assert after.total("pt2.compile.time") == before.total("pt2.compile.time") > 0


def test_a_phase_of_any_name_that_each_call_runs_is_no_compile(bridge):
    def backend(graph, inputs):
        def run(*args):
            with utils.dynamo_timed("some_future_phase"):
                return graph(*args)

        return run

    compiled = torch.compile(lambda x: x * 3, backend=backend)
    for _ in range(5):
        compiled(X)
    assert len(utils.compilation_time_metrics.pop("some_future_phase")) == 5
    assert bridge.received().outline() == [("forward", "0/0", "ok")]


@pytest.fixture
def compile_id(bridge):
    ids = []
    inside_a_compile(lambda: ids.append(torch._guards.CompileContext.current_compile_id()))
    return ids[0]


@pytest.fixture
def findings(bridge):
    def of_rule(rule):
        return [s for s in bridge.received().named("pt2.finding") if s["pt2.finding.rule"] == rule]

    return of_rule


@pytest.mark.stand_in
def test_an_input_that_moves_at_each_step_is_named(bridge, compile_id, findings):
    from tests.gpu.graph_trees import Manager

    manager, line = Manager(compile_id, static=True), sys._getframe().f_lineno
    for _ in range(126):  # as the layers of a large model would, which share one compile
        manager.call(torch.ones(2))
    assert findings("cudagraph-rerecord") == []
    for _ in range(126):
        manager.call(torch.ones(2))
    telemetry = bridge.received()
    forward, *runtimes = telemetry.roots()
    assert [each.links for each in runtimes] == [[("forward", forward.span_id)]] * 2
    assert telemetry.total("pt2.cudagraph.records", reason="first") == 1
    assert telemetry.total("pt2.cudagraph.records", reason="static_input") == 251
    own_seconds = sum(utils.compilation_time_metrics["CUDAGraphNode.record"][-252:])
    summed = sum(each["pt2.metrics.runtime_cudagraphify_time_us"] for each in runtimes)
    assert summed == pytest.approx(own_seconds * 1e6, abs=252)  # each record is rounded down
    (finding,) = findings("cudagraph-rerecord")
    assert finding["pt2.finding.subject"] == "the address of primals_2"
    assert (finding["code.file.path"], finding["code.line.number"]) == (__file__, line)
    assert "copy_(" in finding["pt2.finding.advice"]
    oracle.assert_well_formed(telemetry)


@pytest.mark.stand_in
def test_writing_in_place_cures_it_and_a_replay_runs_none_of_ours(bridge, compile_id, findings):
    from tests.gpu.graph_trees import Manager

    manager, tensor = Manager(compile_id, static=True), torch.ones(2)
    for _ in range(100):
        manager.call(tensor.copy_(torch.ones(2)))
    assert bridge_functions_run_by(lambda: manager.call(tensor)) == []
    assert bridge.received().total("pt2.cudagraph.records") == 1
    assert findings("cudagraph-rerecord") == []


@pytest.mark.stand_in
def test_a_graph_given_up_in_a_call_is_tied_to_its_function(bridge, compile_id, findings):
    from tests.gpu.graph_trees import Manager

    manager = Manager(compile_id, static=False)
    with torch._inductor.config.patch({"triton.cudagraph_unexpected_rerecord_limit": 3}):
        for _ in range(10):
            manager.call(torch.ones(2))
    telemetry = bridge.received()
    forward, runtime = telemetry.roots()
    (skip,) = runtime.events_named("pt2.cudagraph.skip")
    assert "exceeding max re-recording limit" in skip["pt2.cudagraph.skip.reason"]
    skips = telemetry.total("pt2.cudagraph.skips", reason="rerecord_limit", late="false")
    assert skips == utils.counters["inductor"]["cudagraph_skips"] == 1
    assert telemetry.total("pt2.cudagraph.records", reason="graph_output") == 3
    (finding,) = findings("cudagraph-skip")
    assert finding["pt2.finding.title"].startswith(forward.name.removeprefix("compile "))
    assert "cudagraph_mark_step_begin" in finding["pt2.finding.advice"]
    oracle.assert_well_formed(telemetry)


@pytest.mark.stand_in
@pytest.mark.parametrize(("sizes", "is_found"), [(3, False), (12, True)])
def test_each_dynamic_size_is_another_recording(sizes, is_found, compile_id, findings, monkeypatch):
    from tests.gpu.graph_trees import Manager, trees

    def cudagraphify(model, inputs, *args, **kwargs):
        manager, tensor = Manager(compile_id, static=True), torch.ones(2)
        return lambda inputs: manager.call(tensor), None

    monkeypatch.setattr(trees, "cudagraphify", cudagraphify)
    run = trees.cudagraphify_impl(None, [2], (), is_backward=False, is_inference=True)
    for size in [*range(2, 2 + sizes)] * 2:
        run([size])
    effects = [each["pt2.finding.effect"] for each in findings("cudagraph-sizes")]
    assert effects == ["It has met 12 sizes."] * is_found


@pytest.mark.parametrize("has_cuda_graphs", [False, True])
def test_a_graph_that_is_cut_around_an_operator(has_cuda_graphs, bridge, findings):
    with torch._inductor.config.patch({"triton.cudagraphs": has_cuda_graphs}):
        inside_a_compile(lambda: utils.counters["inductor"].update(cudagraph_partitions=3))
    effects = [each["pt2.finding.effect"] for each in findings("cudagraph-split")]
    assert effects == ["Each call launches 3 parts one by one."] * has_cuda_graphs


def test_a_graph_lost_after_warm_up_is_late_but_no_compile(bridge, findings, monkeypatch):
    monkeypatch.setattr("otel_pt2.job.moments._noted", {})
    inside_a_compile(lambda: None)
    otel_pt2.warmup_done()
    log_cudagraph_skip_and_bump_counter("skipping cudagraphs due to mutated inputs (1 instances)")
    telemetry = bridge.received()
    assert telemetry.total("pt2.cudagraph.skips", reason="mutated_input", late="true") == 1
    assert telemetry.total("pt2.compile.late") == 0
    (finding,) = findings("cudagraph-skip")
    assert finding["code.file.path"] == __file__
    assert "mark_static_address" in finding["pt2.finding.advice"]


@pytest.mark.real_gpu
@pytest.mark.parametrize("is_cured", [False, True])
def test_real_cuda_graphs_and_their_fixes(tmp_path, is_cured):
    job = jobs.script(
        tmp_path,
        f"""
        import torch

        layer, total = torch.nn.Linear(8, 8).cuda(), torch.zeros(8, device="cuda")
        forward = torch.compile(layer, mode="reduce-overhead")
        add = torch.compile(lambda total, x: total.add_(x), mode="reduce-overhead")
        if {is_cured}:
            torch._dynamo.mark_static_address(total)
        biases = [torch.nn.Parameter(torch.ones(8, device="cuda")) for _ in range(250)]
        with torch.no_grad():
            for bias in biases:
                if {is_cured}:
                    layer.bias.copy_(bias)
                else:
                    layer.bias = bias
                forward(torch.ones(8, device="cuda"))
            for _ in range(3):
                add(total, torch.ones(8, device="cuda"))
        """,
    )
    recording = jobs.record(tmp_path / "run", [job])
    assert recording.status == 0, recording.stderr
    rules = {span["pt2.finding.rule"] for span in recording.telemetry.named("pt2.finding")}
    ours = {"cudagraph-rerecord", "cudagraph-skip"}
    assert rules & ours == (set() if is_cured else ours)
    oracle.assert_agrees_with_pytorch(recording)


@pytest.mark.real_gpu
def test_a_trial_reaches_the_last_gpu_and_leaves_a_capture_of_the_jobs_alone(tmp_path):
    job = jobs.script(
        tmp_path,
        """
        import torch

        x = torch.ones(8, device=f"cuda:{torch.cuda.device_count() - 1}")
        f = torch.compile(lambda x: x.sin() * 2)
        for _ in range(3):
            f(x)
        with torch.cuda.device(x.device), torch.cuda.graph(torch.cuda.CUDAGraph()):
            f(x)
        for _ in range(100):
            f(x)
        """,
    )
    done = jobs.run([*jobs.CLI, "try", "--steps=50", job])
    assert done.returncode == 0 and "timed calls with grad" in done.stdout, done.stdout
