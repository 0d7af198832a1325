"""Triton kernels, held against what PyTorch and Triton themselves recorded."""

import json
from collections import Counter

import pytest
import torch
from torch._dynamo.utils import dynamo_timed

from otel_pt2.desk.cli.main import main
from tests.gpu.streams import Stream
from tests.support import oracle
from tests.support.compiling import inside_a_compile

pytestmark = pytest.mark.slow


def kernels(telemetry, step):
    return [span for span in telemetry.named("pt2.kernel") if span["pt2.kernel.step"] == step]


def recorded_microseconds(recording):
    records = (
        record
        for _, envelope, _ in oracle.log_records(recording.trace)
        for name, record in envelope.items()
        if name.endswith("compilation_metrics")
    )
    lists = (json.loads(record.get("triton_kernel_compile_times_us") or "[]") for record in records)
    return Counter((name, microseconds) for found in lists for name, microseconds in found)


def settings_in(text):
    return {name: int(value) for name, value in (pair.split("=") for pair in text.split(", "))}


def the_rules_pool():
    """The variables that the rule for a lone worker says to set."""
    job = Stream()
    job.forward(kernels=20, workers=1, cores=2)
    (finding,) = job.findings("one-compile-worker")
    return finding.fix.env


@pytest.fixture(params=["alone", "pool"])
def training(request, program, device):
    env = the_rules_pool() if request.param == "pool" else {}
    return request.param, program("train", device, "", cache=f"{device}-{request.param}", env=env)


def test_each_kernel_has_its_span_and_time(training):
    mode, recording = training
    telemetry, recorded = recording.telemetry, recorded_microseconds(recording)
    spans = kernels(telemetry, "compile")
    assert len(recorded) >= 3
    sent = Counter((s["pt2.kernel.name"], round(s["pt2.kernel.time"] * 1e6)) for s in spans)
    assert sent == recorded
    waiting = {telemetry.by_id[span.parent_id].name for span in spans}
    assert waiting == {"async_compile.wait" if mode == "pool" else "async_compile.precompile"}
    assert telemetry.total("pt2.kernels", origin="inductor") == telemetry.total("pt2.kernels")
    assert telemetry.total("pt2.kernels") == recorded.total()
    seconds = sum(microseconds for _, microseconds in recorded) / 1e6
    assert telemetry.total("pt2.kernel.time") == pytest.approx(seconds)
    oracle.assert_agrees_with_pytorch(recording)


@pytest.mark.thorough
def test_tuning_has_its_lookups_its_choices_and_a_root_for_each_direction(training):
    _, recording = training
    telemetry = recording.telemetry
    kept = {n: k for n, k in json.loads(recording.stdout).items() if k["cache"] == "miss"}
    assert telemetry.total("pt2.cache.lookups", name="autotune", result="miss") == len(kept) > 0
    tuned = {span["pt2.kernel.name"]: span for span in kernels(telemetry, "tune")}
    assert tuned.keys() == kept.keys()
    for name, span in tuned.items():
        assert settings_in(span["pt2.kernel.best_config"]).items() <= kept[name]["config"].items()
        assert span["pt2.kernel.configs"] > 1 and 0 < span["pt2.kernel.best_time"] < 0.001
    assert [(root.name, root["pt2.metrics.is_forward"]) for root in telemetry.roots("runtime")] == [
        ("compile runtime loss", True),
        ("compile runtime backward loss", False),
    ]


def test_the_summary_lists_the_kernels(program, device, summary, capsys):
    recording = program("train", device, "", cache=f"{device}-alone")
    rows, kept = summary(recording.capture)["kernels"], json.loads(recording.stdout)
    listed = Counter((row["name"], round(row["compile_seconds"] * 1e6)) for row in rows)
    assert listed == recorded_microseconds(recording)
    for row in rows:
        assert (row["tune_seconds"] > 0) == (kept[row["name"]]["cache"] == "miss")
        assert bool(row["choice"]) == (row["tune_seconds"] > 0)
    main(["report", str(recording.capture)])
    compiled, tuned = capsys.readouterr().out.split("Slowest kernels")[1:]
    assert all(row["name"] in compiled and row["choice"] in tuned for row in rows)


def test_with_its_cache_kept_a_second_run_tunes_nothing(program, device):
    first = program("train", device, "", cache=f"{device}-alone")
    second = program("train", device, "", cache=f"{device}-alone", again="-again")
    assert kernels(second.telemetry, "tune") == second.telemetry.roots("runtime") == []
    hits = second.telemetry.total("pt2.cache.lookups", name="autotune", result="hit")
    assert hits == len(kernels(first.telemetry, "tune"))


@pytest.mark.thorough
def test_coordinate_descent_has_the_last_word(program, device):
    setup = "config.coordinate_descent_tuning = True"
    recording = program("train", device, setup, cache=f"{device}-alone", again="-descent")
    last = {span["pt2.kernel.name"]: span for span in kernels(recording.telemetry, "tune")}
    kept = json.loads(recording.stdout)
    assert last.keys() == kept.keys()
    for name, span in last.items():
        assert settings_in(span["pt2.kernel.best_config"]).items() <= kept[name]["config"].items()
    assert recording.telemetry.total("pt2.kernels", origin="user") == 0
    oracle.assert_agrees_with_pytorch(recording)


def the_rules_tuning_cache():
    job = Stream()
    job.tune(30, "triton.benchmark", compile_id=None, origin="user")
    (finding,) = job.findings("uncached-tuning")
    return finding.fix.env


@pytest.fixture
def own_kernel(program, device):
    """In a Python of its own, since the warm one has imported Dynamo."""

    def run(again=""):
        env = {**the_rules_tuning_cache(), "PYTHONWARNINGS": "ignore"}
        return program("own_kernel", device, cache=device, again=again, env=env)

    return run


def test_own_kernels_are_seen_in_a_process_without_dynamo(own_kernel):
    recording = own_kernel()
    telemetry, told = recording.telemetry, json.loads(recording.stdout)
    assert not told["has_dynamo"]
    assert told["files"] and not [file for file in told["files"] if "otel_pt2" in file]
    compiled = kernels(telemetry, "compile")
    sent = [[round(s["pt2.kernel.time"] * 1e6), s["pt2.kernel.cache"] == "hit"] for s in compiled]
    assert sent == told["compiles"] and len(sent) == 3
    assert telemetry.total("pt2.kernels", origin="user", cache="miss") == 3
    (tuned,) = kernels(telemetry, "tune")
    assert (tuned["pt2.kernel.name"], tuned["pt2.kernel.configs"]) == ("double", 3)
    assert settings_in(tuned["pt2.kernel.best_config"])["WIDTH"] == told["width"]
    roots = {(root.name, root["pt2.compile.kind"]) for root in telemetry.roots()}
    assert roots == {("compile runtime Triton kernels", "runtime")}
    assert "own_kernel.py" in telemetry.roots()[0]["pt2.compile.call_site"]
    oracle.assert_well_formed(telemetry)


def test_the_fix_for_tuning_own_kernels_spares_the_next_run(own_kernel):
    first, second = own_kernel(), own_kernel("-again")
    assert kernels(first.telemetry, "tune") and not kernels(second.telemetry, "tune")
    assert [span["pt2.kernel.cache"] for span in kernels(second.telemetry, "compile")] == ["hit"]


@pytest.mark.parametrize("phase", ["async_compile.wait", "async_compile.precompile"])
def test_2000_kernels_give_few_spans_exact_totals_and_the_slowest(bridge, phase):
    from torch._inductor import async_compile

    times = {f"triton_poi_{number}": 1000 + number * 7919 % 2000 for number in range(2000)}

    def report():
        with dynamo_timed("inductor_compile"):
            for name, microseconds in times.items():
                with dynamo_timed(phase):
                    info = {"compile_time_us": microseconds, "autotune_cache_state": "miss"}
                    async_compile._add_triton_kernel_info(name, info)

    inside_a_compile(report)
    telemetry = bridge.received()
    spans = kernels(telemetry, "compile")
    assert len(spans) == 50 + 25 + 1 and len(telemetry.spans) < 300
    assert set(sorted(times, key=times.get)[-25:]) <= {s.get("pt2.kernel.name") for s in spans}
    assert sum(span.get("pt2.kernel.folded", 1) for span in spans) == 2000
    seconds = pytest.approx(sum(times.values()) / 1e6)
    assert sum(span["pt2.kernel.time"] for span in spans) == seconds
    series = {p.name: p.value for p in telemetry.points if p.name.startswith("pt2.kernel")}
    assert series == {"pt2.kernels": 2000, "pt2.kernel.time": seconds}
    assert sum(point.name.startswith("pt2.kernel") for point in telemetry.points) == 2
    # In its own process, PyTorch's lookup would have been counted as it was made.
    assert telemetry.total("pt2.cache.lookups", name="autotune") == 2000 * phase.endswith("wait")
    assert telemetry.total("pt2.bridge.dropped") == 0
    oracle.assert_well_formed(telemetry)


@pytest.mark.stand_in
def test_max_autotunes_winner_is_kept_from_the_end_of_its_phase(bridge, capsys):
    from torch._inductor.select_algorithm import ExternKernelChoice, _log_autotune_choices_stats

    class Candidate(ExternKernelChoice):
        def __init__(self, name, description):
            self.name, self.description = name, description

    def choose():
        timings = {Candidate("mm", ""): 0.5, Candidate("triton_mm_3", "BLOCK_K=32"): 0.25}
        with dynamo_timed("addmm_template_autotuning"):
            _log_autotune_choices_stats("addmm_template_autotuning", timings)

    inside_a_compile(choose)
    telemetry = bridge.received()
    (phase,), (kernel,) = telemetry.named("addmm_template_autotuning"), kernels(telemetry, "tune")
    assert phase["pt2.phase.metadata.autotune_choices_stats"] in capsys.readouterr().err
    assert kernel.parent_id == phase.span_id
    keys = ("name", "configs", "best_config", "best_time")
    assert [kernel[f"pt2.kernel.{key}"] for key in keys] == [
        "triton_mm_3",
        2,
        "BLOCK_K=32",
        0.00025,
    ]


def test_text_on_the_end_of_a_phase_is_redacted(bridge):
    with dynamo_timed("mine"):
        logger = torch._dynamo.utils.get_chromium_event_logger()
        logger.add_event_data("mine", rows=3, query="name == 'hunter2'", tensor=torch.ones(1))
    (span,) = bridge.received().named("mine")
    added = {k.rpartition(".")[2]: v for k, v in span.attributes.items() if ".metadata." in k}
    assert added == {"rows": 3, "query": "name == '<redacted>'"}
