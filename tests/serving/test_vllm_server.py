"""A server's processes, its endpoints and its start-up, on vLLM's own release."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from otel_pt2.desk.doctor.checks import check_engines
from tests.serving.test_vllm import SETTINGS, start  # noqa: F401 - a fixture
from tests.support import jobs
from tests.support.receiver import GrpcReceiver, HttpReceiver
from tests.support.telemetry import Telemetry

pytestmark = [pytest.mark.slow, pytest.mark.vllm]

JOB = Path(__file__).with_name("vllm_server_job.py")
MODEL = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "num_hidden_layers": 1}
SERVING = ["one endpoint", "a URL for traces", "vLLM's flag"]


@pytest.fixture(scope="module")
def servers(start, tmp_path_factory):  # noqa: F811
    folder = tmp_path_factory.mktemp("servers")
    shutil.copytree(start("cold").folder / "cache", folder / "cache")
    (folder / "small-llama").mkdir()
    (folder / "small-llama" / "config.json").write_text(json.dumps(MODEL))
    with HttpReceiver() as http, GrpcReceiver() as grpc:
        url, address = (each.environment["OTEL_EXPORTER_OTLP_ENDPOINT"] for each in (http, grpc))
        late_batches = {"OTEL_BSP_SCHEDULE_DELAY": "600000"}  # or else the clock would decide
        starts = {
            "one endpoint": {"env": {}},
            "a URL for traces": {"env": {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{url}/v1/traces"}},
            "vLLM's flag": {"env": late_batches, "flag": address.replace("http", "grpc")},
            "dead": {"env": {}, "dies": True},
        }
        for name, each in starts.items():
            each["env"]["OTEL_PT2_CAPTURE"] = str(folder / name)
        (folder / "starts.json").write_text(json.dumps(starts))
        settings = SETTINGS | {
            "OTEL_EXPORTER_OTLP_ENDPOINT": url,
            "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": None,
            "OTEL_PT2_EXIT_TIMEOUT": 30,
            "OTEL_PT2_WARMUP_QUIET_SECONDS": 0.5,
            "VLLM_CACHE_ROOT": folder / "cache",
        }
        done = jobs.run([sys.executable, JOB, folder], settings)
        sent = Telemetry([*http.telemetry.requests, *grpc.telemetry.requests])
    told = [line.partition(" ")[2] for line in done.stdout.splitlines() if "LAUNCHED " in line]
    assert [json.loads(line)[2] for line in told] == [0] * len(starts), done.stderr
    assert not jobs.bridge_lines(done.stderr + done.stdout)
    launched = {name: seconds for name, seconds, _ in map(json.loads, told)}
    kept = {name: Telemetry.from_capture(folder / name) for name in starts}
    return SimpleNamespace(folder=folder, sent=sent, kept=kept, launched=launched)


@pytest.mark.parametrize("name", SERVING)
def test_every_span_arrives_under_the_models_name_with_its_parent(servers, name):
    arrived = [servers.sent.by_id[span_id] for span_id in servers.kept[name].by_id]
    assert {span.resource["service.name"] for span in arrived} == {"small-llama"}
    assert {span.parent_id for span in arrived if span.parent_id} <= servers.sent.by_id.keys()
    assert {point.resource["service.name"] for point in servers.sent.points} == {"small-llama"}


def test_each_server_is_one_run_of_all_its_processes(servers):
    runs = [{s.resource["pt2.job.id"] for s in each.spans} for each in servers.kept.values()]
    assert list(map(len, runs)) == [1] * len(runs) and len(set.union(*runs)) == len(runs)


@pytest.mark.parametrize("name", SERVING)
def test_one_trace_runs_from_the_launch_to_readiness(servers, summary, name):
    kept = servers.kept[name]
    worker, front = sorted(kept.named("pt2.startup"), key=lambda span: span.end)
    assert (worker["pt2.startup.ended_by"], front["pt2.startup.ended_by"]) == ("call", "ready")
    assert (worker.trace_id, worker.start) == (front.trace_id, front.start)
    assert front.start / 1e9 == pytest.approx(servers.launched[name], abs=0.5)
    parts = [span for span in kept.spans if span.parent_id == worker.span_id]
    assert sum(span.seconds for span in parts) == pytest.approx(worker.seconds, abs=0.5)
    assert max(span.seconds for span in kept.named("pt2.startup.outside_compiler")) >= 2.5
    assert summary(servers.folder / name)["ready_seconds"] == pytest.approx(front.seconds)


def test_silence_does_not_end_the_warm_up_and_cuda_graph_capture_is_part_of_it(servers):
    (capture,) = servers.kept["one endpoint"].roots("runtime")
    assert capture.name == "compile runtime CUDA graph capture"
    assert capture["pt2.compile.stage_time.cudagraphs"] >= 0.2
    assert capture.get("pt2.compile.late") is None


def test_a_helper_that_a_request_needs_is_expected_and_the_start_stays_warm(servers, summary):
    second = SERVING[1]  # the first start saved the model under this script's own key
    kept, run = servers.kept[second], summary(servers.folder / second)
    assert (kept.total("pt2.compile.late"), kept.total("pt2.compile.late_unexpected_time")) == (
        1,
        0,
    )
    assert [row["rule"] for row in run["expected"]] == ["engine-helper"]
    assert (run["causes"], run["suggested"], run["cache_was_empty"]) == ([], [], False)


def test_a_start_that_died_is_no_start(servers):
    dead, warm = servers.kept["dead"], servers.kept["one endpoint"]
    assert [span["pt2.startup.ended_by"] for span in dead.named("pt2.startup")] == ["failure"]
    gauges = {"pt2.startup.time", "pt2.startup.cache"}
    assert not gauges & {point.name for point in dead.points}
    assert gauges <= {point.name for point in warm.points}


def test_the_key_has_the_flags_but_no_secret(servers):
    (load,) = servers.kept["one endpoint"].roots("load")
    assert dict(load.events)["pt2.engine.key"]["pt2.engine.key.flag.--max-model-len"] == "128"
    assert not any("hunter2" in path.read_text() for path in servers.folder.glob("*/*.jsonl"))


def test_doctor_knows_this_version():
    assert {check.level for check in check_engines()} == {"ok"}
