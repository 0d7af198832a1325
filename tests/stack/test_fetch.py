"""`otel-pt2 fetch` from a real Jaeger."""

from pathlib import Path

import pytest

from deploy.stack.client import wait_for
from tests.stack.test_jaeger_download import gist
from tests.support import jobs
from tests.support.telemetry import Telemetry

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("stack")]

JOB = Path(__file__).with_name("many_compiles.py")
RUN = 'two "ranks" & more'


def fingerprints(run):
    return {name: [each["fingerprint"] for each in run[name]] for name in ("causes", "expected")}


@pytest.fixture(scope="module")
def capture(via_collector, jaeger, tmp_path_factory):
    """Of two ranks. The second sends no detail, as most ranks of a large job."""
    folder = tmp_path_factory.mktemp("many")
    settings = via_collector("many") | {"OTEL_PT2_JOB_ID": RUN, "OTEL_PT2_CAPTURE": folder}
    settings |= {"WORLD_SIZE": 2, "OTEL_PT2_DETAIL_RANKS": 0, "OTEL_PT2_EXIT_TIMEOUT": 30}
    ranks = [jobs.start_python([JOB], settings | {"RANK": rank}) for rank in (0, 1)]
    for rank in ranks:
        _, stderr = rank.communicate(timeout=600)
        assert rank.returncode == 0, stderr
    sent = {
        span.span_id
        for span in Telemetry.from_capture(folder).spans
        if span.resource["pt2.rank"] == 0 or span.get("pt2.compile.kind")
    }
    wait_for("every span", lambda: {span["spanID"] for span in jaeger.spans("many")} >= sent)
    return folder


def test_a_fetched_run_reports_as_the_jobs_own_capture(
    capture, jaeger, training_job, cli, summary, tmp_path
):
    assert cli("fetch", jaeger.url, "--run", RUN, "--output", tmp_path).status == 0
    own, fetched = summary(capture), summary(tmp_path)
    assert (own["counts"]["compiles"], own["late_compiles"]) == (200, 80)
    same = ("name", "job_id", "counts", "kinds", "late_compiles", "partial")
    assert [fetched[name] for name in same] == [own[name] for name in same]
    assert fingerprints(fetched) == fingerprints(own) and own["causes"] and own["expected"]
    assert cli("diff", capture, tmp_path, "--fail-on", "findings").status == 0


def test_a_run_with_detail_comes_back_with_every_phase(
    jaeger, captures, training_job, failing_job, cli, summary, tmp_path
):
    written = set(Telemetry.from_capture(captures / training_job).by_id)
    wait_for("every span", lambda: {s["spanID"] for s in jaeger.spans(training_job)} == written)
    wait_for("the other job", lambda: jaeger.spans(failing_job))
    words = "fetch", jaeger.url, "--run", "run-1", "--output", tmp_path
    assert "several services have this run id" in cli(*words[:-1], tmp_path / ".both").stderr
    assert cli(*words, "--service", training_job).stderr == ""
    assert gist(summary(tmp_path)) == gist(summary(captures / training_job))


def test_an_unknown_run_leaves_nothing_behind(jaeger, training_job, cli, tmp_path):
    result = cli("fetch", jaeger.url, "--run", "none", "--output", tmp_path / "new")
    assert (result.status, list(tmp_path.iterdir())) == (2, [])
    assert "has no trace of the run none from the last 14 days" in result.stderr


@pytest.fixture(scope="module")
def requeued(via_collector, jaeger):
    """Task 3 of the array 70 is job 73, and was requeued once. Job 7 is another."""
    array = {"SLURM_JOB_ID": 73, "SLURM_ARRAY_JOB_ID": 70, "SLURM_ARRAY_TASK_ID": 3}
    for slurm in (array, array | {"SLURM_RESTART_COUNT": 1}, {"SLURM_JOB_ID": 7}):
        settings = via_collector("swept") | {"OTEL_PT2_JOB_ID": None, "SLURM_STEP_ID": 0, **slurm}
        jobs.run_python([jobs.PROGRAMS / "stall.py", "0"], settings)
    wait_for("all three", lambda: len(jaeger.traces("swept")) == 6)


@pytest.mark.parametrize(
    ("run", "ids"),
    [
        ("73", ["73.0", "73.0-requeue1"]),
        ("70_3", ["73.0", "73.0-requeue1"]),
        ("73.0", ["73.0"]),
        ("7", ["7.0"]),
    ],
)
def test_the_schedulers_number_brings_every_attempt(requeued, jaeger, cli, tmp_path, run, ids):
    assert cli("fetch", jaeger.url, "--run", run, "--output", tmp_path).status == 0
    assert [each["job_id"] for each in cli("report", "--json", tmp_path).json["runs"]] == ids


@pytest.mark.parametrize(("more", "status"), [([], 0), (["--run", "none"], 2)])
def test_without_a_run_that_it_has_it_lists_them(requeued, jaeger, cli, tmp_path, more, status):
    result = cli("fetch", jaeger.url, "--service", "swept", "--output", tmp_path, *more)
    rows = [line.split()[1:] for line in result.stdout.splitlines()[2:]]
    expected = [
        ["swept", "7.0", "7"],
        ["swept", "73.0-requeue1", "70_3"],
        ["swept", "73.0", "70_3"],
    ]
    assert (result.status, rows) == (status, expected)
