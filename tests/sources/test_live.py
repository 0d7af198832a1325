"""Caches, settings, CUDA graphs, artifacts, and work that is no plain forward."""

import contextlib
import inspect
import logging
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch._dynamo.utils import counters, dynamo_timed
from torch._inductor.utils import fresh_cache

import otel_pt2
from tests.support import jobs, oracle
from tests.support.compiling import inside_a_compile

X = torch.ones(4, 4)


def project(x):
    return x @ x  # a library call, so Inductor builds no kernel


def test_digests_show_which_part_of_a_cache_key_changed(bridge):
    variants = [(project, X, {}), (project, X.double(), {}), (lambda x: x @ x @ x, X, {})]
    with fresh_cache():
        for function, x, options in [*variants, (project, X, {"size_asserts": False})]:
            torch._dynamo.reset()
            torch.compile(function, options=options or None)(x)
    telemetry = bridge.received()
    base, *others = telemetry.named("fx_codegen_and_compile")

    def changed(span):
        parts = ("graph", "inputs", "config", "system")
        return {p for p in parts if span[f"pt2.cache.digest.{p}"] != base[f"pt2.cache.digest.{p}"]}

    assert "inputs" in changed(others[0])
    assert "config" not in changed(others[0])
    assert [changed(span) for span in others[1:]] == [{"graph"}, {"config"}]
    roots = telemetry.roots()
    assert len({root["pt2.config.digest"] for root in roots[:3]}) == 1
    assert [len(root.events_named("pt2.config")) for root in roots] == [1, 0, 0, 1]
    before, after = telemetry.events("pt2.config")
    assert after.keys() - before.keys() == {"inductor.size_asserts"}
    for group, phase in (
        ("pre_grad", "pre_grad"),
        ("joint", "joint_graph"),
        ("post_grad", "post_grad"),
    ):
        spans = [s for s in telemetry.tree(roots[0]) if s.name == f"_recursive_{phase}_passes"]
        assert roots[0][f"pt2.compile.pass_time.{group}"] == pytest.approx(
            sum(s.seconds for s in spans)
        )


def test_only_settings_that_differ_from_the_defaults_are_sent(bridge, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_FREEZING", "0")
    monkeypatch.setenv("TORCHINDUCTOR_REDIS_URL", "secret")
    with torch._dynamo.config.patch(recompile_limit=13):
        torch.compile(project, backend="eager")(X)
    (config,) = bridge.received().events("pt2.config")
    assert (config["dynamo.recompile_limit"], config["env.TORCHINDUCTOR_FREEZING"]) == (13, "0")
    assert "secret" not in str(config)
    assert len(config) < 10, config


def test_autotune_and_remote_lookups_are_counted_as_pytorch_counts_them(bridge, tmp_path):
    from torch._inductor import remote_cache
    from torch._inductor.runtime.autotune_cache import LocalAutotuneCache

    class InMemory(remote_cache.RemoteCacheBackend):
        def _get(self, key):
            return None

        def _put(self, key, data):
            pass

    def look_up():
        names = ["autotune"] * len(inspect.signature(LocalAutotuneCache).parameters)
        local, key = LocalAutotuneCache(*names), str(tmp_path / "kernel.best_config")
        local.get(key)
        local.put(key, {"XBLOCK": 64})
        local.get(key)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(remote_cache.RemoteFxGraphCache, "backend_override_cls", InMemory)
            patch.setattr(remote_cache, "RedisRemoteCacheBackend", lambda name: None)
            remote_cache.RemoteFxGraphCache("graphs").get("key")

    remote_cache.cache_stats._stats.clear()
    inside_a_compile(look_up)
    telemetry, own = bridge.received(), remote_cache.cache_stats._stats
    for name, kind in (
        ("autotune", "LocalAutotuneCache"),
        ("fx_graph_remote", "RemoteFxGraphCache"),
    ):
        counts = [
            telemetry.total("pt2.cache.lookups", name=name, result=r) for r in ("hit", "miss")
        ]
        assert counts == [own[kind].hit, own[kind].miss] != [0, 0]


def test_a_cudagraph_skip_has_pytorchs_reason(bridge):
    from torch._inductor.cudagraph_utils import log_cudagraph_skip_and_bump_counter as skip

    inside_a_compile(lambda: skip("skipping cudagraphs due to mutated inputs"))
    telemetry = bridge.received()
    (event,) = telemetry.events("pt2.cudagraph.skip")
    assert telemetry.named("backend_compile")[0].events_named("pt2.cudagraph.skip") == [event]
    assert event["pt2.cudagraph.skip.reason"] == "skipping cudagraphs due to mutated inputs"


@pytest.mark.parametrize("user_enables_it", [False, True])
def test_an_artifact_is_forwarded_and_the_users_logging_stays(bridge, user_enables_it):
    seen, handler = [], logging.Handler()
    handler.emit = seen.append
    bridge.start(artifacts=["graph_code"])
    torch._logging.set_logs(graph_code=user_enables_it)  # resets every level
    logging.getLogger("torch._dynamo").addHandler(handler)
    try:
        torch.compile(project, backend="eager")(X)
    finally:
        logging.getLogger("torch._dynamo").removeHandler(handler)
        torch._logging.set_logs()
    events = bridge.received().events("pt2.artifact")
    assert any("matmul" in event["pt2.artifact.message"] for event in events)
    assert any("graph_code" in record.name for record in seen) == user_enables_it


def test_artifacts_are_off_by_default_and_an_unknown_one_is_named(bridge, caplog):
    bridge.start(artifacts="no_such_artifact")
    torch.compile(project, backend="eager")(X)
    assert bridge.received().events("pt2.artifact") == []
    assert "no artifact no_such_artifact" in caplog.text


def test_autotuning_at_first_call_is_one_root_linked_to_its_forward(bridge):
    ids = []
    inside_a_compile(lambda: ids.append(torch._guards.CompileContext.current_compile_id()))
    for _ in range(5):  # as Inductor times each kernel's first call on a GPU
        with dynamo_timed(
            "CachingAutotuner.benchmark_all_configs", compile_id=ids[0], is_backward=False
        ):
            time.sleep(0.001)
    telemetry = bridge.received()
    forward, runtime = telemetry.roots()
    assert (runtime["pt2.compile.kind"], runtime.links) == (
        "runtime",
        [("forward", forward.span_id)],
    )
    assert [span["pt2.phase.stage"] for span in telemetry.children(runtime)] == ["autotune"] * 5
    oracle.assert_well_formed(telemetry)


def test_gathered_phases_keep_the_call_site_of_the_first(bridge):
    first = inspect.currentframe().f_lineno + 1
    with dynamo_timed("load"):
        pass
    with dynamo_timed("load"):
        pass
    assert bridge.received().roots()[0]["pt2.compile.call_site"] == f"{__file__}:{first}"


def test_a_users_phase_in_a_loop_is_no_flood_of_traces(bridge):
    for _ in range(2000):
        for name in ("load", "step"):
            with dynamo_timed(name):
                pass
    telemetry = bridge.received()
    assert len({span.trace_id for span in telemetry.spans}) < 10
    assert sum(span.get("pt2.phase.folded", 1) for span in telemetry.named("step")) == 2000
    oracle.assert_well_formed(telemetry)


class Branching(torch.nn.Module):
    def __init__(self, action=lambda x: None):
        super().__init__()
        self.action, self.layer = action, torch.nn.Linear(4, 4)

    def forward(self, x):
        self.action(x)
        return torch.cond(x.sum() > 0, torch.sin, torch.cos, (self.layer(x),))


def test_a_non_strict_export_is_one_trace_that_shows_where_its_time_went(bridge):
    def dawdle(x):
        time.sleep(3)

    before = time.time_ns()
    torch.export.export(Branching(dawdle), (X,), strict=False)
    after, telemetry = time.time_ns(), bridge.received()
    (top,) = [root for root in telemetry.all_roots() if not root.parent_id]
    assert (top.name, top["pt2.compile.outcome"]) == ("compile export Branching.forward", "ok")
    assert before < top.start < top.end < after and top.seconds > 3
    assert any("dawdle" in frame for frame in top["pt2.phase.hot_frames"])
    assert telemetry.named("bytecode_tracing"), "`cond` compiles its branches inside it"
    oracle.assert_well_formed(telemetry)


def build_on_a_pool_thread():
    def build():
        with dynamo_timed("compile_file"):
            time.sleep(0.1)

    counters["inductor"]["kernels_built"] += 1
    with ThreadPoolExecutor(1) as pool:
        pool.submit(build).result()


def test_a_root_has_the_counters_that_rose_before_a_pool_threads_phase(bridge):
    inside_a_compile(lambda: [build_on_a_pool_thread() for _ in range(3)])
    telemetry = bridge.received()
    (risen,) = telemetry.roots()[0].events_named("pt2.counters")
    assert risen["inductor.kernels_built"] == counters["inductor"]["kernels_built"] == 3
    assert telemetry.total("pt2.counter", name="kernels_built") == 3


def test_a_long_compile_sends_its_phases_together_and_no_metrics_with_them(bridge):
    def build():
        while len(bridge.receiver.calls) < 4:
            build_on_a_pool_thread()
        during.extend(bridge.receiver.calls)

    during = []
    inside_a_compile(build)
    assert [call.signal for call in during].count("metrics") <= 1, "those of its start"
    assert len(bridge.received().named("compile_file")) > 2 * len(during)


def test_a_failed_non_strict_export_is_an_error(bridge):
    with pytest.raises(KeyError):
        torch.export.export(Branching(lambda x: {}["a prompt"]), (X,), strict=False)
    (root,) = bridge.received().roots()
    assert (root["pt2.compile.outcome"], root["error.type"]) == ("error", "KeyError")
    assert root.events_named("exception")[0]["exception.message"] == "<redacted>"


def test_a_non_strict_export_gives_the_same_program_with_the_bridge(bridge):
    def exported():
        program = torch.export.export(Branching(), (X,), strict=False)
        nodes = [(node.format_node(), node.meta.get("stack_trace")) for node in program.graph.nodes]
        return re.sub(r"<eval_with_key>\.\d+", "", str(nodes))

    programs = []
    for _ in range(2):
        programs.append(exported())
        otel_pt2.uninstrument()
    assert programs[0] == programs[1]


if jobs.TORCH >= (2, 13):

    def test_a_function_compiled_ahead_of_time_is_named(bridge):
        torch.compile(project, fullgraph=True).aot_compile(((X,), {}))
        assert [root.name for root in bridge.received().roots()] == ["compile export project"]


def test_decomposing_an_export_leaves_no_orphan(bridge):
    program = torch.export.export(torch.nn.Linear(4, 4), (X,), strict=False)
    program.run_decompositions()
    torch.compile(project, backend="eager")(X)
    telemetry = bridge.received()
    exported, *decomposed, _ = telemetry.roots()
    assert exported.name == "compile export Linear.forward"
    assert [root.name for root in decomposed] == ["compile export Linear"]
    oracle.assert_well_formed(telemetry)


@pytest.mark.parametrize("then", ["compiles", "waits"])
def test_a_failed_compiled_autograd_capture_does_not_stay_in_flight(bridge, then):
    class Broken(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.clone()

        @staticmethod
        def backward(context, gradient):
            return gradient

    def fail(*args, **kwargs):
        raise RuntimeError("cannot capture")

    from torch._dynamo import compiled_autograd

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compiled_autograd.AutogradCompilerInstance, "proxy_call_backward", fail)
        with compiled_autograd._enable(lambda graph: graph), pytest.raises(RuntimeError):
            Broken.apply(X.clone().requires_grad_()).sum().backward()
    torch._dynamo.utils.get_chromium_event_logger().reset()  # PyTorch's own stack is stale too
    if then == "waits":  # the sampler notices, and leaves this thread's own stack to it
        bridge.receiver.wait_for(lambda telemetry: telemetry.roots("compiled_autograd"))
        assert threading.get_ident() in otel_pt2.job.bridge._attachment._recorder.open
    torch.compile(project, backend="eager")(X)
    telemetry = bridge.received()
    assert [(kind, outcome) for kind, _, outcome in telemetry.outline()] == [
        ("compiled_autograd", "error"),
        ("forward", "ok"),
    ]
    oracle.assert_well_formed(telemetry)


def test_each_instance_of_a_class_has_its_own_main_submodule(bridge):
    class Pair(torch.nn.Module):
        def __init__(self, **children):
            super().__init__()
            for name, child in children.items():
                self.add_module(name, child)

        def forward(self, x):
            torch._dynamo.graph_break()
            return x + 1

    for name, child in (("encoder", torch.nn.Linear(4, 4)), ("decoder", torch.nn.LayerNorm(4))):
        torch._dynamo.reset()
        torch.compile(Pair(**{name: child}), backend="eager")(X)
    roots = [root for root in bridge.received().roots() if root.events_named("pt2.graph_break")]
    assert [root["pt2.compile.submodule"] for root in roots] == ["encoder", "decoder"]


def test_an_exception_that_the_backend_handles_is_no_error(bridge):
    def recover():
        with contextlib.suppress(KeyError), dynamo_timed("first_try"):
            raise KeyError

    inside_a_compile(recover)
    telemetry = bridge.received()
    assert telemetry.named("first_try")[0]["pt2.phase.exception"] == "KeyError"
    assert not any(span.is_error for span in telemetry.spans)


@pytest.mark.parametrize("suppress_errors", [False, True])
@pytest.mark.parametrize("fullgraph", [False, True])
@pytest.mark.parametrize(
    "function",
    [
        lambda x: x @ torch.ones(3),
        lambda x: print(x + 1),
        lambda x: [print(x + i) for i in (1, 2)],
        lambda x: torch.cond(x.sum() > 0, print, print, (x,)),
    ],
    ids=["bad shapes", "break", "break in a loop", "bad cond"],
)
def test_the_outcome_is_error_exactly_when_dynamos_exception_reaches_the_user(
    bridge, function, fullgraph, suppress_errors
):
    reached = False
    with torch._dynamo.config.patch(suppress_errors=suppress_errors):
        try:
            torch.compile(function, backend="eager", fullgraph=fullgraph)(X)
        except Exception as error:
            reached = isinstance(error, torch._dynamo.exc.TorchDynamoException)
    assert any(root.is_error for root in bridge.received().roots()) == reached
