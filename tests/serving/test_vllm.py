"""Real vLLM, held against its own counters. `scripts/vllm` installs it and runs these."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from otel_pt2.desk.doctor.probe import is_present
from otel_pt2.job.hooks.engines.vllm import HOOKS
from otel_pt2.shared.diagnose.rules import caches
from tests.support import jobs

pytestmark = [pytest.mark.slow, pytest.mark.vllm]

JOB = Path(__file__).with_name("vllm_job.py")
SETTINGS = {
    "VLLM_NO_USAGE_STATS": 1,
    "VLLM_HOST_IP": "127.0.0.1",
    "OMP_NUM_THREADS": 1,
    "TORCHINDUCTOR_VEC_ISA_OK": 1,
    "TORCH_TRACE": None,
    "TORCH_COMPILE_CACHE_KEY_TAG": None,
    "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "http/protobuf",
}


def result_of(done):
    lines = [line for line in done.stdout.splitlines() if line.startswith("RESULT ")]
    assert lines and not jobs.bridge_lines(done.stderr), done.stderr
    return json.loads(lines[0].removeprefix("RESULT "))


@pytest.fixture(scope="module")
def start(shared_folder):
    """Each named start runs once. All but the cold one begin with a copy of its cache."""
    folder = shared_folder / "vllm"

    def run(name, part="model", **settings):
        cache = folder / name / "cache"
        if name != "cold":
            run("cold")
            if not cache.exists():
                shutil.copytree(folder / "cold" / "cache", cache)
                if name == "rejected":
                    (artifact,) = cache.rglob("model")
                    artifact.write_bytes(artifact.read_bytes()[:-100])
        env = SETTINGS | {"VLLM_CACHE_ROOT": cache} | settings
        return jobs.record_once(folder / name, [sys.executable, JOB, part], env)

    others = {
        "warm": {"part": "traced"},
        "missed": {"VLLM_NIXL_SIDE_CHANNEL_PORT": 7001, "VLLM_IMAGE_TAG": "hunter2"},
        "without": {"OTEL_SDK_DISABLED": "true"},
        "at first call": {"VLLM_USE_AOT_COMPILE": 0},
    }
    return lambda name: run(name, **others.get(name, {}))


def findings(done):
    return {each["pt2.finding.rule"]: each for each in done.telemetry.named("pt2.finding")}


@pytest.mark.parametrize("name", [name for hook in HOOKS for name in (*hook.wraps, *hook.reads)])
def test_a_private_name_is_there(name):
    assert is_present(name)


@pytest.mark.parametrize(
    ("name", "roots", "cache", "mistakes"),
    [
        ("cold", [("forward", "ok")], "cold", []),
        ("warm", [("load", "ok")], "warm", []),
        ("missed", [("forward", "ok")], "cold", ["cache-key-changed"]),
        ("rejected", [("load", "rejected"), ("forward", "ok")], "mixed", ["load-rejected"]),
    ],
)
def test_a_start_agrees_with_vllm(start, summary, name, roots, cache, mistakes):
    done = start(name)
    told, run, sent = result_of(done), summary(done.capture), done.telemetry
    assert [(kind, outcome) for kind, _, outcome in sent.outline()] == roots
    assert all(root.name.endswith(" Small.forward") for root in sent.roots())
    assert (run["cache"], [row["rule"] for row in run["causes"]]) == (cache, mistakes)
    assert findings(done).keys() - {"cold-cache"} == set(mistakes)
    assert len(sent.roots("forward")) == told["num_aot_compiles"]
    assert len(sent.named("engine.piece")) == told["num_backend_compilations"]
    loaded = [root for root in sent.roots("load") if root["pt2.load.result"] == "loaded"]
    assert len(loaded) == told["num_aot_artifacts_loaded"]
    # Two readings of one stretch of time, which a slow machine stretches alike.
    assert run["seconds"] == pytest.approx(told["seconds"], rel=0.1)
    assert sent.total("pt2.compile.time") == pytest.approx(run["seconds"])
    assert (run["cache_seconds_saved"], sent.total("pt2.cache.time_saved")) == (0, 0)
    assert sent.total("pt2.bridge.errors") == 0
    assert told["outputs"] == result_of(start("cold"))["outputs"]


def test_each_piece_has_its_index_and_range_and_the_reused_are_counted(start):
    done = start("cold")
    told, pieces = result_of(done), done.telemetry.named("engine.piece")
    indices = range(told["num_piecewise_capturable_graphs_seen"])
    assert {(each["pt2.piece.index"], each["pt2.piece.range"]) for each in pieces} == {
        (index, sizes) for index in indices for sizes in ("2-2", "1-2048")
    }
    (root,) = done.telemetry.roots()
    compiled = root["pt2.compile.pieces"] - root["pt2.compile.pieces_reused"]
    assert compiled == sum(not each["pt2.piece.reused"] for each in pieces)
    assert compiled == told["num_compiled_artifacts_saved"] < len(pieces)
    backend = done.telemetry.tree(done.telemetry.named("vllm_backend")[0])
    assert root["pt2.compile.stage_time.engine"] > 0
    assert "dynamo" not in {each.get("pt2.phase.stage") for each in backend}


def test_a_cold_start_names_vllms_own_cache(start, summary, monkeypatch):
    monkeypatch.setattr(caches, "LEAST_MISSED", 0)
    (keep,) = summary(start("cold").capture)["expected"]
    assert "VLLM_CACHE_ROOT" in keep["advice"] and keep["file"] == str(JOB)


def test_a_miss_names_the_variables_and_masks_their_text(start):
    done = start("missed")
    assert findings(done)["cache-key-changed"]["pt2.finding.subject"] == (
        "VLLM_IMAGE_TAG (empty before, <redacted> now); "
        "VLLM_NIXL_SIDE_CHANNEL_PORT (5600 before, 7001 now)"
    )
    assert not any("hunter2" in path.read_text() for path in done.capture.iterdir())


def test_the_digests_tell_a_changed_environment(start):
    def digests(name):
        (point,) = (p for p in start(name).telemetry.points if p.name == "pt2.startup.cache")
        return point.labels["pt2.startup.graphs"], point.labels["pt2.startup.environment"]

    cold, warm, missed = map(digests, ("cold", "warm", "missed"))
    assert cold == warm and cold[0] == missed[0] and cold[1] != missed[1]


def test_diff_claims_no_changed_setting_of_a_start_that_only_loaded(start, cli):
    diff = cli("diff", "--json", start("cold").capture, start("warm").capture).json
    assert diff["settings"] == []


def test_a_rejected_load_gives_vllms_reason(start):
    done = start("rejected")
    (load,) = done.telemetry.roots("load")
    reason = load["pt2.load.reason"].partition(": ")[2]
    assert reason and f"reason: {reason}" in done.stdout + done.stderr
    assert not load.is_error
    cost = findings(done)["load-rejected"]["pt2.finding.time"]
    assert cost == pytest.approx(result_of(done)["seconds"], rel=0.1)


def test_a_load_owns_its_threads_and_everything_is_in_vllms_trace(start):
    done = start("warm")
    sent = done.telemetry
    (load,), (prepare,) = sent.roots(), sent.named("Prepare")
    artifacts = [s for s in sent.tree(load) if s.name == "AOTAutogradCache.inductor_load"]
    assert len(artifacts) == result_of(done)["num_compiled_artifacts_loaded"] > 1
    assert load.parent_id == sent.named("pt2.startup")[0].parent_id == prepare.span_id
    assert {span.trace_id for span in sent.spans} == {prepare.trace_id}


def test_its_key_and_its_outputs_are_the_same_without_the_bridge(start):
    without = start("without")
    assert not without.telemetry.spans
    told, cold = result_of(without), result_of(start("cold"))
    assert (told["num_aot_artifacts_loaded"], told["outputs"]) == (1, cold["outputs"])


def test_without_compiling_ahead_of_time_dynamos_root_has_the_pieces(start):
    done = start("at first call")
    (root,) = done.telemetry.roots("forward")
    assert (root["pt2.engine"], root["pt2.compile.id"]) == ("vllm", "0/0")
    assert root["pt2.compile.pieces"] == result_of(done)["num_backend_compilations"]
    assert list(findings(done)) == ["cache-key-changed"]
