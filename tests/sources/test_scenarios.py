"""Each program under `tests/programs`, run for real and held against PyTorch's own records."""

import json
import re

import pytest

from tests.support import jobs, oracle
from tests.support.receiver import RECEIVERS

pytestmark = pytest.mark.slow

PROGRAMS = [
    (path.stem,) for path in sorted(jobs.PROGRAMS.glob("*.py")) if path.stem != "distilgpt2_step"
]
PROGRAMS[PROGRAMS.index(("export_aoti",))] = ("export_aoti", "--aoti")


@pytest.mark.parametrize("program", PROGRAMS, ids=lambda program: program[0])
def test_telemetry_agrees_with_pytorch(scenario, program):
    recording = scenario(*program)
    oracle.assert_agrees_with_pytorch(recording)
    assert jobs.bridge_lines(recording.stderr) == []


@pytest.mark.parametrize("protocol", RECEIVERS)
@pytest.mark.thorough
def test_lazy_backwards_arrive_linked_from_a_cold_cache(tmp_path, protocol):
    # Port 4317 is what says gRPC when only the endpoint is set.
    with RECEIVERS[protocol](port=4317 if protocol == "grpc" else 0) as receiver:
        assert list(receiver.environment) == ["OTEL_EXPORTER_OTLP_ENDPOINT"]
        env = {**receiver.environment, "TORCHINDUCTOR_CACHE_DIR": tmp_path / "cache"}
        env["PYTHONWARNINGS"] = "ignore:Guards may run slower"  # PyTorch's, on Python 3.13.0
        done = jobs.run([*jobs.CLI, "run", jobs.PROGRAMS / "lazy_backward.py"], env, cwd=tmp_path)
        telemetry = receiver.telemetry
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    assert not (tmp_path / "otel-pt2-runs").exists()
    assert telemetry.outline() == [
        ("forward", "0/0", "ok"),
        ("forward", "1/0", "ok"),
        ("backward", "1/0", "ok"),
        ("backward", "0/0", "ok"),
    ]
    first, resumed, resumed_backward, first_backward = telemetry.roots()
    assert len({root.trace_id for root in telemetry.roots()}) == 4
    for backward, forward in ((first_backward, first), (resumed_backward, resumed)):
        assert backward.links == [("forward", forward.span_id)]
        assert backward["pt2.forward.trace_id"] == forward.trace_id
        assert backward.name == "compile backward Net.forward"
        assert backward["code.function.name"] == "__main__.Net.forward"
        assert backward["pt2.metrics.is_forward"] is False
        assert forward["pt2.metrics.is_forward"] is True
    assert (first.name, first["pt2.compile.module"]) == ("compile Net.forward", "Net")
    assert resumed["pt2.compile.resume_line"] == 20
    assert telemetry.total("pt2.cache.lookups", name="fx_graph", result="miss") == 4
    assert telemetry.total("pt2.cache.lookups", name="aot_autograd", result="miss") == 2
    pooled = [span for span in telemetry.spans if span.get("pt2.phase.concurrent")]
    assert {span.name for span in pooled} == {"compile_file"}
    oracle.assert_well_formed(telemetry)
    assert oracle.explained_share(telemetry) >= 0.95


def test_a_backward_on_another_thread_finds_its_forward(scenario):
    forward, backward = scenario("backward_on_thread").telemetry.roots()
    assert backward.links == [("forward", forward.span_id)]
    assert backward.name == "compile backward loss"


def test_backwards_find_their_forwards_when_ids_repeat(scenario):
    roots = scenario("reset_ids").telemetry.roots()
    assert [(root.name, root["pt2.compile.id"]) for root in roots] == [
        ("compile first", "0/0"),
        ("compile second", "0/0"),
        ("compile backward second", "0/0"),
        ("compile backward first", "0/0"),
        ("compile first", "1/0"),
    ]
    assert roots[2].links == [("forward", roots[1].span_id)]
    assert roots[3].links == [("forward", roots[0].span_id)]
    assert not any(root["pt2.compile.recompile"] for root in roots)


def test_a_backward_built_ahead_of_time_stays_in_its_forward(scenario):
    telemetry = scenario("eager_backward").telemetry
    assert telemetry.outline() == [("forward", "0/0", "ok"), ("forward", "1/0", "ok")]
    (backward,) = telemetry.named("compile_fx.<locals>.bw_compiler")
    assert backward.trace_id == telemetry.roots()[1].trace_id
    assert telemetry.total("pt2.compile.time", direction="backward") == pytest.approx(
        backward.seconds
    )
    assert telemetry.total("pt2.cache.lookups", name="fx_graph", result="miss") == 2


def test_overlapping_threads_keep_their_own_trees(scenario):
    telemetry = scenario("threads").telemetry
    first, slow, backward, waiting = telemetry.roots()
    assert [root["pt2.compile.id"] for root in telemetry.roots()] == ["0/0", "1/0", "0/0", "2/0"]
    assert slow.start < backward.start < backward.end < slow.end <= waiting.start
    assert backward.links == [("forward", first.span_id)]
    assert not any(root.parent_id for root in telemetry.roots())


def test_each_cache_reports_its_lookups(scenario):
    telemetry = scenario("cache_hit").telemetry

    def lookups(root):
        found = sorted(telemetry.tree(root), key=lambda span: span.start)
        return [
            (s["pt2.cache.name"], s["pt2.cache.result"]) for s in found if s.get("pt2.cache.name")
        ]

    assert [
        (r["pt2.compile.kind"], r["pt2.compile.cache"], lookups(r)) for r in telemetry.roots()
    ] == [
        ("forward", "cold", [("aot_autograd", "miss"), ("fx_graph", "miss")]),
        ("backward", "cold", [("fx_graph", "miss")]),
        ("forward", "warm", [("aot_autograd", "hit")]),
        ("forward", "warm", [("fx_graph", "hit")]),
        ("backward", "warm", [("fx_graph", "hit")]),
    ]
    (events,) = oracle.log_events(scenario("cache_hit").trace).values()
    hits = {
        name: [e["args"] for e in events if e["name"] == f"{name}_cache_hit"]
        for name in ("autograd", "fx_graph")
    }
    assert telemetry.total("pt2.cache.time_saved", name="aot_autograd") == pytest.approx(
        sum(hit["time_saved_ms"] for hit in hits["autograd"]) / 1e3
    )
    assert telemetry.total("pt2.cache.time_saved", name="fx_graph") == pytest.approx(
        sum(hit["time_saved_ns"] for hit in hits["fx_graph"]) / 1e9
    )
    keys = {span["pt2.cache.key"] for span in telemetry.spans if span.get("pt2.cache.name")}
    assert keys == {
        event["args"]["key"]
        for event in events
        if "_cache_" in event["name"] and event["ph"] == "i"
    }


def test_compiled_autograd_keeps_the_ids_of_a_run_without_the_bridge(scenario, tmp_path):
    program = jobs.PROGRAMS / "compiled_autograd.py"
    plain = jobs.run_python([program], {"TORCH_TRACE": tmp_path}, bridge=False)
    assert plain.returncode == 0
    (events,) = oracle.log_events(tmp_path).values()
    tops = [e for e in events if e["ph"] == "B" and e["name"] in ("dynamo", "compiled_autograd")]
    roots = scenario("compiled_autograd").telemetry.roots()
    assert [root["pt2.compile.id"] for root in roots] == [e["args"]["compile_id"] for e in tops]
    own = [root for root in roots if root["pt2.compile.id"].startswith("!")]
    assert len(own) >= 2
    assert {root["pt2.compile.kind"] for root in own} == {"compiled_autograd"}
    assert {root["pt2.compile.outcome"] for root in own} == {"ok"}


def test_cudagraph_skips_and_the_static_inputs_artifact_are_events(scenario):
    recording = scenario("cudagraph_static_inputs")
    telemetry = recording.telemetry
    assert telemetry.outline() == [("forward", "0/0", "ok")]
    assert len(telemetry.events("pt2.cudagraph.skip")) == 1
    holders = {
        event["pt2.artifact.message"]: span.name
        for span in telemetry.spans
        for event in span.events_named("pt2.artifact")
    }
    program = jobs.PROGRAMS / "cudagraph_static_inputs.py"
    logged = jobs.run([jobs.CLI[0], program], {"TORCH_LOGS": "cudagraph_static_inputs"}).stderr
    assert holders.keys() == set(re.findall(r"\[__cudagraph_static_inputs\] (.*)", logged))
    assert {holders[text] for text in holders if "for source" in text} == {"backend_compile"}
    assert "static input" not in recording.stderr
    assert telemetry.total("pt2.cache.lookups", name="fx_graph", result="disabled") == 1
    (bypass,) = [span for span in telemetry.spans if span.get("pt2.cache.result") == "bypass"]
    assert "FX graph cache is not enabled" in bypass["pt2.cache.bypass_reason"]


def test_the_users_phases_and_a_nested_compile(scenario):
    telemetry = scenario("custom_phase").telemetry
    assert telemetry.outline() == [
        ("other", None, "ok"),
        ("other", None, "ok"),
        ("forward", "0/0", "ok"),
        ("forward", "1/0", "ok"),
    ]
    _, _, outer, inner = telemetry.roots()
    assert telemetry.by_id[outer.parent_id].name == "warm_up"
    assert telemetry.by_id[inner.parent_id].name == "backend_compile"
    assert [("pt2.metrics.compile_id" in root.attributes) for root in (outer, inner)] == [
        True,
        False,
    ]
    passes = telemetry.named("my_pass")
    assert [(s["pt2.phase.function"], s["pt2.phase.metadata.level"]) for s in passes] == [
        ("my_key", 1),
        ("my_key", 2),
    ]


def test_export_and_aotinductor_have_roots_down_to_the_cxx_compiler(scenario):
    telemetry = scenario("export_aoti", "--aoti").telemetry
    exports, (aoti,) = telemetry.roots("export"), telemetry.roots("aoti")
    assert telemetry.roots() == [*exports, aoti]
    assert [root.name for root in exports] == ["compile export Net.forward"] * 2
    assert [root.get("pt2.phase.name") == "non_strict_export" for root in exports] == [True, False]
    assert aoti.name == "compile aoti Net"
    assert "AotCodeCompiler.compile" in {span.name for span in telemetry.tree(aoti)}
    assert aoti["pt2.compile.stage_time.kernel_compile"] > 0


def test_each_way_to_end_has_its_outcome(scenario):
    telemetry = scenario("failures").telemetry
    assert [
        (*row, root.get("error.type", "").rpartition(".")[2])
        for row, root in zip(telemetry.outline(), telemetry.roots(), strict=True)
    ] == [
        ("forward", "0/0", "error", "BackendCompilerFailed"),
        ("forward", "1/0", "error", "Unsupported"),
        ("forward", "2/0", "fallback", ""),
        ("forward", "3/0", "ok", ""),
        ("backward", "3/0", "error", "ValueError"),
        ("forward", "4/0", "skipped", ""),
        ("forward", "5/0", "skipped", ""),
        ("forward", "6/0", "ok", ""),
    ]
    for root in telemetry.roots():
        tree = telemetry.tree(root)
        assert any(span.is_error for span in tree) == root.is_error
        assert root.is_error == (root["pt2.compile.outcome"] == "error")
    broken, _, suppressed, *_ = telemetry.roots()
    (raiser,) = [span for span in telemetry.tree(broken)[1:] if span.events_named("exception")]
    assert raiser.name == "backend_compile"
    (exception,) = raiser.events_named("exception")
    assert "ValueError: <redacted>" in exception["exception.message"]
    assert re.search(r'failures.py", line \d+, in broken', exception["exception.stacktrace"])
    assert "ValueError: <redacted>" in suppressed["pt2.fallback.reason"]
    assert telemetry.total("pt2.compile.duration", outcome="error", type="ValueError") == 1


def test_graph_breaks_name_their_kind_line_and_waste(scenario):
    recording = scenario("graph_breaks")
    telemetry = recording.telemetry
    assert [outcome for *_, outcome in telemetry.outline()] == ["ok"] * 6 + ["fallback"]
    breaks = telemetry.events("pt2.graph_break")
    assert [(found["code.function.name"], found["code.line.number"]) for found in breaks] == [
        ("helper", 14),
        ("helper", 14),
        ("step", 21),
        ("step", 22),
        ("loop", 31),
    ]
    reports = oracle.log_artifacts(recording.trace, "dynamo_graph_break_reason")
    for found, report in zip(breaks, reports, strict=True):
        assert f"{found['pt2.graph_break.type']}\n  Explanation:" in report
    assert telemetry.total("pt2.graph_breaks") == 5
    first_attempt = telemetry.named("compile_attempt_0")[0]
    assert breaks[0]["pt2.graph_break.wasted_time"] == pytest.approx(first_attempt.seconds)
    assert breaks[3]["pt2.graph_break.wasted_time"] == 0  # the `if` needs no restart
    assert not any(span.is_error for span in telemetry.spans)


def test_missed_reinplacing_names_the_operator(scenario):
    telemetry = scenario("missed_reinplace").telemetry
    (missed,) = telemetry.events("pt2.reinplace.missed")
    assert "bump" in missed["pt2.reinplace.operator"]
    assert (missed["pt2.reinplace.tensors"], missed["pt2.reinplace.bytes"]) == (1, 256)
    assert telemetry.total("pt2.reinplace.missed") == 1
    assert telemetry.total("pt2.reinplace.missed_bytes") == 256


def test_the_recompile_limit_is_a_named_fallback(scenario):
    telemetry = scenario("recompile_limit").telemetry
    assert [outcome for *_, outcome in telemetry.outline()] == ["ok", "ok", "fallback"]
    last = telemetry.roots()[-1]
    (limit,) = last.events_named("pt2.recompile_limit")
    assert (last.name, limit["pt2.recompile.limit"]) == ("compile step", 2)
    assert "size mismatch" in limit["pt2.recompile.reason"]
    assert telemetry.total("pt2.recompile.limit_hits") == 1


def test_recompiles_are_judged_against_the_nearest_version(scenario):
    recording = scenario("recompiles")
    first, *recompiles = roots = recording.telemetry.roots()
    causes = re.findall(r"  # (\w+)\n", (jobs.PROGRAMS / "recompiles.py").read_text())
    assert [root["pt2.recompile.cause"] for root in recompiles] == causes
    assert first["pt2.compile.recompile"] is False
    logged = oracle.log_artifacts(recording.trace, "recompile_reasons")
    for previous, root, text in zip(roots, recompiles, logged, strict=False):
        assert root.links == [("previous", previous.span_id)]
        reasons = json.loads(text) if text.startswith("[") else [text]
        lines = [each.strip().partition("\n")[0].rstrip() for each in reasons]
        # Some versions print an object's `repr`, which may hold anything.
        masked = [re.sub("type=<built-in [^>]*>", "type=<redacted>", line) for line in lines]
        masked = [re.sub(r"(?<=scale == )\d+|(?<=, )\d{9,}", "<redacted>", line) for line in masked]
        assert root["pt2.recompile.reasons"] == masked


def test_a_slow_backend_is_the_hot_frame_of_its_phase(scenario):
    (phase,) = scenario("stall").telemetry.named("backend_compile")
    assert phase["pt2.phase.self_time"] >= 2
    assert re.fullmatch(r"\d+% sleepy_backend \(.*stall.py:13\)", phase["pt2.phase.hot_frames"][0])


def test_each_rank_has_its_identity_and_the_launcher_sends_nothing(scenario):
    recording = scenario("ddp")
    telemetry = recording.telemetry
    resources = {str(r): r for r in (item.resource for item in telemetry.spans + telemetry.points)}
    assert sorted(resource["pt2.rank"] for resource in resources.values()) == [0, 1]
    assert len({resource["service.instance.id"] for resource in resources.values()}) == 2
    shared = {(r["service.name"], r["pt2.job.id"], r["pt2.world_size"]) for r in resources.values()}
    assert [(name, size) for name, _, size in shared] == [("ddp", 2)]
    assert [sum(root["pt2.rank"] == rank for root in telemetry.roots()) for rank in (0, 1)] == [
        2,
        6,
    ]
    assert [telemetry.total("pt2.recompiles", rank=rank, cause="shape") for rank in (0, 1)] == [
        0,
        2,
    ]
    summary = jobs.run([*jobs.CLI, "report", recording.capture]).stdout
    assert re.search(r"rank 1: 2 recompiles .* against 0 on rank 0", summary), summary
