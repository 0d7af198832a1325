"""Tuning and recording that go on for minutes, and the sizes at which the rules speak."""

import pytest

from otel_pt2.shared.facts.cudagraphs import Recordings
from otel_pt2.shared.facts.record import CompilationMetrics
from otel_pt2.shared.model.stages import traits_of
from tests.gpu.streams import TUNING, Stream


def test_ten_minutes_of_tuning_are_one_root_with_one_age_and_its_record():
    job = Stream()
    job.forward()
    began = job.now / 1e9
    for _ in range(100):
        job.phase(TUNING, 4)
        job.wait(2)  # other kernels run
        assert [each.started for each in job.assembler.in_flight] == [began]
    job.call_returns(runtime_triton_autotune_time_us=400_000_000)
    assert job.assembler.in_flight == ()
    _, tuning = job.compiles()
    assert tuning.stages == {"autotune": 400}
    assert tuning.one(CompilationMetrics).fields["runtime_triton_autotune_time_us"] == 400_000_000


def test_a_root_whose_record_never_comes_does_not_look_stuck():
    job = Stream()
    job.phase(TUNING, 1)
    job.wait(11)
    assert job.assembler.in_flight == () and job.assembler.is_idle


@pytest.mark.parametrize(("busy", "idle", "roots"), [(0.9, 0.1, 1), (0.1, 0.9, 3)])
def test_own_kernels_share_a_root_past_a_minute_only_if_they_hold_up_the_job(busy, idle, roots):
    job = Stream()
    for _ in range(170):
        job.phase("triton.benchmark", busy, compile_id=None)
        job.wait(idle)
    assert len(job.compiles()) == roots


def test_recording_at_each_slow_step_gives_a_root_a_minute_and_exact_totals():
    job = Stream()
    job.forward()
    for _ in range(240):
        job.phase("CUDAGraphNode.record", 1)
        job.call_returns(runtime_cudagraphify_time_us=1_000_000)
        assert job.assembler.in_flight == ()
        job.wait(4)
    roots = job.compiles()[1:]
    assert len(roots) == 22  # the first two, and twenty minutes
    assert sum(each.one(Recordings).counts["unknown"] for each in roots) == 240
    records = [each.one(CompilationMetrics).fields for each in roots]
    assert sum(record["runtime_cudagraphify_time_us"] for record in records) == 240_000_000
    (finding,) = job.findings("cudagraph-rerecord")
    assert (finding.seconds, finding.effect) == (240, "It was recorded 240 times.")


@pytest.mark.parametrize(
    ("seconds", "cache", "advice"),
    [
        (30, "miss", "Set TORCHINDUCTOR_CACHE_DIR"),
        (30, "disabled", "force_disable"),
        (5, "miss", None),
    ],
)
def test_tuning_is_a_finding_where_it_dominates(seconds, cache, advice):
    job = Stream()
    job.forward()
    job.tune(seconds, cache=cache)
    found = [(each.advice[: len(advice)], each.saving) for each in job.findings("uncached-tuning")]
    assert found == ([(advice, seconds)] if advice else [])


@pytest.mark.parametrize(
    ("kernels", "workers", "cores", "savings"),
    [(200, 1, 4, [150]), (12, 1, 4, []), (200, 4, 4, []), (200, 1, 1, [])],
)
def test_one_worker_is_a_finding_under_many_kernels_with_cores_free(
    kernels, workers, cores, savings
):
    job = Stream()
    job.forward(kernels, workers, cores)
    assert [each.saving for each in job.findings("one-compile-worker")] == savings


@pytest.mark.parametrize(
    ("stage", "names"),
    [
        ("wait", "compiler_collective"),
        ("autotune", "benchmark_fused_nodes benchmark_codegened_module"),
        ("autotune", "collective_compute_do_bench"),
        ("kernel_compile", "cpp_wrapper_compile aoti_compile_fatbin"),
        ("cache", "pgo.get_remote_code_state pgo.put_local_code_state CompiledArtifact.load"),
        ("guards", "precompile_load_guards precompile_build_guards"),
    ],
)
def test_phases_that_must_not_take_their_parents_stage(stage, names):
    assert {traits_of(name).stage for name in names.split()} == {stage}
