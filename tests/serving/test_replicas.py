"""Each way to start a replica from what an earlier process compiled, and following the advice."""

import shutil
import sys
from pathlib import Path

import pytest
import torch

from otel_pt2.shared.diagnose.rules import caches
from tests.support import jobs

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("replicas")]

JOB = Path(__file__).with_name("replica_job.py")


class Starts:
    def __init__(self, folder):
        self.folder, self.shipped, self._count = folder, folder / "shipped", 0
        self.shipped.mkdir()

    def run(self, *arguments, cache=None, shipped=None, **settings):
        """On a copy of the cache of the start `cache`, or on an empty one."""
        self._count += 1
        folder = self.folder / str(self._count)
        if cache:
            shutil.copytree(cache.folder / "cache", folder / "cache")
        settings |= {"TORCHINDUCTOR_CACHE_DIR": folder / "cache", "TORCH_TRACE": None}
        settings.setdefault("TORCH_COMPILE_CACHE_KEY_TAG", None)
        command = [JOB, *arguments, "--shipped", shipped or self.shipped]
        return jobs.record(folder, command, settings)


@pytest.fixture(scope="module")
def starts(tmp_path_factory):
    return Starts(tmp_path_factory.mktemp("replicas"))


@pytest.fixture(scope="module")
def cold(starts):
    return starts.run("compile", "--save-blob", "--rows", 9)


@pytest.fixture(scope="module")
def warm(starts, cold):
    return starts.run("compile", cache=cold)


@pytest.fixture(scope="module")
def built(starts):
    done = starts.run("build")
    assert done.status == 0, done.stderr
    return done


def rules(run, key="causes"):
    return [row["rule"] for row in run[key]]


def sent(start):
    """The mistakes that reached the backend, where no earlier run is known."""
    findings = start.telemetry.named("pt2.finding")
    return {f["pt2.finding.rule"]: f for f in findings if f["pt2.finding.verdict"] == "fix"}


def counted(start, group, name):
    return sum(each.get(group, {}).get(name, 0) for each in start.counters)


def test_an_empty_cache_is_expected_and_fails_no_gate(cold, warm, cli, monkeypatch):
    monkeypatch.setattr(caches, "LEAST_MISSED", 0)
    (run,) = cli("report", "--json", cold.capture).json["runs"]
    assert (rules(run), run["suggested"], run["late_compiles"]) == (["varying-shape"], [], 1)
    (keep,), (mistake,) = run["expected"], run["causes"]
    assert keep["rule"] == "cold-cache"
    assert 0 < keep["seconds"] < run["seconds"] - run["stages"]["dynamo"]
    assert f"1. {mistake['title']}" in cli("report", cold.capture).stdout
    diff = cli("diff", warm.capture, cold.capture, "--json", "--fail-on", "rule.cold-cache")
    assert (diff.status, rules(diff.json, "new_findings")) == (0, ["varying-shape"])


def test_a_copied_folder_is_warm(warm, summary, monkeypatch):
    monkeypatch.setattr(caches, "LEAST_MISSED", 0)
    run = summary(warm.capture)
    assert (run["cache"], rules(run), sent(warm)) == ("warm", [], {})
    assert "cold-cache" not in rules(run, "expected")
    assert counted(warm, "aot_autograd", "autograd_cache_hit") == 1
    assert warm.telemetry.roots()[0].get("pt2.compile.build_time") is None
    assert warm.telemetry.total("pt2.startup.cache") == 0


def test_a_warm_start_says_that_it_still_traces(cold, warm, summary, monkeypatch):
    monkeypatch.setattr(caches, "LEAST_TRACING", 0)
    run = summary(warm.capture)
    assert rules(run, "suggested") == ["warm-tracing"]
    assert 0 < run["suggested"][0]["saving"] <= run["stages"]["dynamo"]
    assert "warm-tracing" not in rules(summary(cold.capture), "suggested")


@pytest.mark.thorough
def test_a_blob_has_no_binaries_and_claims_no_saving_for_them(starts, cold, summary):
    start = starts.run("blob")
    load, forward = start.telemetry.roots()
    assert (load["pt2.load.source"], load["pt2.load.result"]) == ("cache_artifacts", "loaded")
    assert list(sent(start)) == rules(summary(start.capture)) == ["kernels-rebuilt"]
    (hit,) = (s for s in start.telemetry.spans if s.get("pt2.cache.result") == "hit")
    spent = forward["pt2.compile.build_time"] + forward.get("pt2.compile.header_time", 0)
    saved = max(hit["pt2.cache.time_saved"] - spent, 0)
    assert forward["pt2.compile.build_time"] > 0
    assert start.telemetry.total("pt2.cache.time_saved") == pytest.approx(saved)
    assert sent(starts.run("blob", cache=start)) == {}  # with the folder, as it advises


@pytest.mark.thorough
def test_a_blob_that_was_made_with_another_thread_count_is_named(starts, cold):
    start = starts.run("blob", "--threads", 2)
    assert counted(start, "inductor", "fxgraph_cache_miss") == 1
    assert list(sent(start)) == ["cache-key-changed"]
    finding = sent(start)["cache-key-changed"]
    assert "loaded cache went unused because the thread count" in finding["pt2.finding.title"]
    assert finding["pt2.finding.subject"] == "cpp_runtime_thread_count (1 before, 2 now)"


@pytest.mark.parametrize("other", [{"TORCH_COMPILE_CACHE_KEY_TAG": "fresh"}, {"RANK": 64}])
@pytest.mark.thorough
def test_a_miss_on_purpose_or_on_a_rank_without_detail_is_not_explained(starts, cold, other):
    start = starts.run("compile", "--threads", 2, cache=cold, **other)
    assert (counted(start, "inductor", "fxgraph_cache_miss"), sent(start)) == (1, {})
    has_gauge = any(point.name == "pt2.startup.cache" for point in start.telemetry.points)
    assert has_gauge == ("RANK" not in other)


@pytest.mark.thorough
def test_a_folder_from_another_cpu_is_recognised(starts, cold):
    start = starts.run("compile", cache=cold, ATEN_CPU_CAPABILITY="default")
    assert start.status == 1 and "CppCompileError" in start.stderr
    assert list(sent(start)) == ["other-cpu"]
    assert start.telemetry.total("pt2.cache.time_saved") == 0
    assert starts.run("compile", ATEN_CPU_CAPABILITY="default").stdout.split() == ["365.79"]


@pytest.mark.thorough
def test_a_loaded_function_is_a_warm_start_and_a_refused_call_is_found(starts, built, cli):
    start = starts.run("function", "--rows", 6, 9, 9)
    assert start.stdout.split() == [*built.stdout.split(), "6"]
    (load,), (startup,) = start.telemetry.roots("load"), start.telemetry.named("pt2.startup")
    assert (load.name, load["pt2.compile.cache"]) == ("compile load score", "warm")
    assert (load["pt2.load.source"], load["pt2.load.result"]) == ("aot_function", "loaded")
    assert (startup["pt2.startup.compiles"], startup["pt2.startup.ended_by"]) == (1, "call")
    assert start.telemetry.total("pt2.load.refused_calls") == 2
    assert start.telemetry.total("pt2.compile.late") == 0
    assert set(sent(start)) == {"call-refused", "kernels-rebuilt"}
    assert "expected 6, actual 9" in sent(start)["call-refused"]["pt2.finding.subject"]
    assert ": 1 load took " in cli("report", start.capture).stdout.splitlines()[0]

    (advised := starts.folder / "advised").mkdir()
    rebuilt = starts.run("build", "--dynamic", shipped=advised)
    after = starts.run("function", "--rows", 9, shipped=advised, cache=rebuilt)
    assert (after.stdout.split()[-1], sent(after)) == ("9", {})


@pytest.mark.thorough
def test_a_call_of_a_loaded_function_runs_no_code_of_ours_unless_it_fails(starts, built, bridge):
    with open(starts.shipped / "function", "rb") as file:
        scorer = torch.compiler.load_compiled_function(file)
    package = torch._inductor.aoti_load_package(starts.shipped / "scorer.pt2")
    files, threads = set(), torch.get_num_threads()

    def ours_in(function, rows):
        files.clear()
        sys.setprofile(lambda frame, *_: files.add(frame.f_code.co_filename))
        try:
            with torch.no_grad():
                function(torch.ones(rows, 64))
        finally:
            sys.setprofile(None)

    def ours():
        return [file for file in files if file.startswith(str(jobs.ROOT / "otel_pt2"))]

    torch.set_num_threads(1)
    try:
        for function in (scorer, package):
            ours_in(function, 6)  # in which PyTorch writes a record of the load
            ours_in(function, 6)
            assert len(files) > 1 and not ours()
        with pytest.raises(RuntimeError, match="GuardManager check failed"):
            ours_in(scorer, 9)
        assert ours()
    finally:
        torch.set_num_threads(threads)
    assert len(bridge.received().roots("load")) == 2


@pytest.mark.thorough
def test_a_package_is_a_load_that_probes_the_cpu(starts, built, summary):
    start = starts.run("package")
    (load,) = start.telemetry.roots()
    assert (load.name, load["pt2.load.source"]) == ("compile load scorer.pt2", "aoti_package")
    (finding,) = summary(start.capture)["suggested"]
    assert finding["rule"] == "load-probes-cpu"
    after = starts.run("package", **finding["fix"]["env"])
    assert (after.stdout, summary(after.capture)["suggested"]) == (start.stdout, [])
    # With AVX-512 some probes stay. PyTorch leaves the source of each in its cache.
    probes = start.telemetry.events("pt2.cpu_probe")
    skipped = [
        each["pt2.cpu_probe.time"] for each in probes if "pt2.cpu_probe.extension" not in each
    ]
    built_before, built_after = (
        len(list(each.folder.glob("cache/*/*.cpp"))) for each in (start, after)
    )
    assert (len(probes), len(skipped)) == (built_before, built_before - built_after)
    assert finding["saving"] == pytest.approx(sum(skipped), abs=0.001)


@pytest.mark.parametrize(
    ("kind", "file", "outcome"),
    [
        ("blob", "blob", "rejected"),
        ("function", "function", "error"),
        ("package", "scorer.pt2", "error"),
    ],
)
def test_a_damaged_file_is_a_rejected_load(starts, tmp_path, kind, file, outcome):
    (tmp_path / file).write_bytes(b"half a download")
    start = starts.run(kind, shipped=tmp_path)
    (load,) = start.telemetry.roots("load")
    assert (load["pt2.load.result"], load["pt2.compile.outcome"]) == ("rejected", outcome)
    assert (start.status == 0) == (outcome == "rejected")
    assert list(sent(start)) == ["load-rejected"]
    kind_of_error = load["pt2.load.reason"].partition(":")[0].rpartition(".")[2]
    assert kind_of_error in start.stderr


def test_warm_up_ends_with_a_load_and_a_later_compile_is_late(tmp_path):
    program = jobs.script(
        tmp_path,
        """
        import time, torch
        with torch._dynamo.utils.dynamo_timed("AOTAutogradCache.inductor_load"):
            pass
        time.sleep(1)
        torch.compile(torch.sin, backend="eager")(torch.ones(1))
        """,
    )
    found = jobs.record(tmp_path, [program], {"OTEL_PT2_WARMUP_QUIET_SECONDS": 0.5}).telemetry
    (load,), (startup,) = found.roots("load"), found.named("pt2.startup")
    assert (startup.end, startup["pt2.startup.ended_by"]) == (load.end, "quiet")
    assert found.total("pt2.compile.late") == 1
