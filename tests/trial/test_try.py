"""`otel-pt2 try` on real jobs. A kept patch is applied, and held against PyTorch's own counters."""

import difflib
import itertools
import json
import py_compile
import shutil
import signal
import sys
import time

import psutil
import pytest
import torch

from tests.support import jobs
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow

PROGRAMS = jobs.ROOT / "tests" / "trial" / "programs"
LOG_FIX_IS_WORDS = jobs.TORCH in ((2, 8), (2, 9), (2, 11))


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(PROGRAMS, tmp_path / "my project", ignore=lambda *_: ["__pycache__"])


def try_fixes(project, *words, env=None, status=0):
    """With no horizon, and a backend that is costly on purpose, no verdict rests on a clock."""
    done = jobs.run([*jobs.CLI, "try", "--json", "--horizon=0", *words], env, cwd=project)
    assert done.returncode == status, done.stderr + done.stdout
    return json.loads(done.stdout)


def verdicts(result):
    return [(trial["rule"], trial["verdict"]) for trial in result["trials"]]


def run_plainly(project, command, env=None):
    """What it printed, and PyTorch's count of its compiles in each process that made any."""
    folder = project.parent / f"counters-{time.monotonic_ns()}"
    folder.mkdir()
    witness = {"PYTHONPATH": jobs.WITNESS, "WITNESS_FOLDER": folder}
    done = jobs.run(command, witness | (env or {}), cwd=project)
    assert done.returncode == 0, done.stderr
    counters = (json.loads(path.read_text()) for path in folder.iterdir())
    compiles = {each.get("stats", {}).get("unique_graphs", 0) for each in counters} - {0}
    return sorted(done.stdout.splitlines()), compiles


def assert_keeps_its_promise(project, result, command, eager_command=None):
    printed, compiles = run_plainly(project, eager_command or command)
    assert printed and (eager_command or compiles == {result["before"]["compiles"]})
    patched = jobs.run(["patch", "-p1", "--binary"], cwd=project, input=result["patch"])
    assert patched.returncode == 0, patched.stdout + patched.stderr
    assert run_plainly(project, command, result["env"]) == (printed, {result["after"]["compiles"]})


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.mark.thorough
@pytest.mark.longest
def test_a_module_is_mended_twice_and_nothing_of_the_users_is_touched(project, tmp_path):
    command, output = [sys.executable, "-m", "tagger.train"], tmp_path / "output"
    before = contents(project)
    with HttpReceiver() as backend:
        env = {**backend.environment, "TORCHINDUCTOR_CACHE_DIR": project / "cache"}
        result = try_fixes(project, "--output", output, "--", *command, env=env)
    assert not backend.telemetry.requests
    assert contents(project) == before
    kept = {rule for rule, verdict in verdicts(result) if verdict == "kept"}
    assert kept == ({"varying-shape"} if LOG_FIX_IS_WORDS else {"varying-shape", "log-call"})
    assert result["after"]["compiles"] == (2 if LOG_FIX_IS_WORDS else 1)
    assert (output / "fixes.patch").read_text() == result["patch"]
    assert json.loads((output / "result.json").read_text()) == result
    assert len(list(output.glob("runs/*/capture"))) == result["runs"]
    assert_keeps_its_promise(project, result, command)


@pytest.mark.thorough
@pytest.mark.parametrize("how", ["--in-place", "--network"])
def test_an_imported_file_is_edited_for_the_run_alone_though_its_bytecode_is_cached(project, how):
    command = [sys.executable, "-c", "import scorer; scorer.print_scores()"]
    py_compile.compile(project / "scorer.py", doraise=True)
    before = contents(project)
    result = try_fixes(project, how, "--", *command)
    assert contents(project) == before
    assert verdicts(result) == [("static-sizes", "kept")]
    assert "+++ b/scorer.py" in result["patch"]
    assert_keeps_its_promise(project, result, command)


@pytest.mark.thorough
@pytest.mark.longest
def test_the_script_of_each_rank_is_edited_and_stopped(project):
    launcher = "-m torch.distributed.run --standalone --nproc-per-node 2"
    command = [sys.executable, *launcher.split(), "ranks.py"]
    result = try_fixes(project, "--horizon=1", "--steps=30", "--", *command, 10**9)
    assert verdicts(result) == [("static-sizes", "kept")]
    assert result["after"]["steps"] == 30
    assert result["timed_modes"] == ["calls with grad"]
    assert_keeps_its_promise(project, result, [*command, 4])


@pytest.mark.thorough
@pytest.mark.longest
def test_a_failure_is_mended_by_a_fix_and_the_next_that_it_uncovers(project):
    print_fix_is_words = jobs.TORCH < (2, 12)
    result = try_fixes(project, "whole_graph.py", status=int(print_fix_is_words))
    if print_fix_is_words:
        assert "no fix mended that" in result["problem"]
        return
    assert [verdict for _, verdict in verdicts(result)] == ["kept", "kept"]
    assert (result["before"]["has_run"], result["after"]["has_run"]) == (False, True)
    eagerly = "import torch; torch.compiler.set_stance('force_eager'); import whole_graph"
    commands = [sys.executable, "whole_graph.py"], [sys.executable, "-c", eagerly]
    assert_keeps_its_promise(project, result, *commands)


@pytest.mark.parametrize(
    ("harm", "verdict", "reason"),
    [
        ("crash", "crashes", "the job fails: ValueError"),
        ("hang", "crashes", "it hangs"),
        ("swap", "changes_results", "call 4 of scaled differs"),
    ],
)
@pytest.mark.thorough
def test_a_fix_that_does_harm_is_refused(project, harm, verdict, reason):
    result = try_fixes(project, "allergic.py", harm)
    (trial,) = result["trials"]
    assert trial["verdict"] == verdict and reason in trial["reason"]
    assert "not with that setting" not in json.dumps(result)  # the job's own words
    assert (result["env"], result["patch"], result["after"]) == ({}, "", result["before"])


def test_a_trial_of_training_leaves_no_trace_and_its_patch_holds_to_the_end(project, tmp_path):
    command = [sys.executable, "keeps_house.py"]
    run_plainly(project, [*command, 10])
    before, output = contents(project), tmp_path / "output"
    words = "--horizon=1", "--steps=25", "--only=submodule-boundary", "--output", output
    result = try_fixes(project, *words, "--", *command, 1000)
    assert contents(project) == before
    assert verdicts(result) == [("submodule-boundary", "kept")]
    assert (result["modes"], result["timed_modes"]) == (["training", "evaluation"], ["training"])
    (record,) = output.glob("runs/01-*/records/*.record")
    assert (result["before"]["steps"], record.read_text().count('"outputs"')) == (25, 50 + 2 * 25)
    unpatched = shutil.copytree(project, tmp_path / "unpatched")
    assert not jobs.run(["patch", "-p1"], cwd=project, input=result["patch"]).returncode
    printed = [run_plainly(each, [*command, 30])[0] for each in (unpatched, project)]
    assert printed[0] == printed[1]
    last = [torch.load(each / "step-000060.pt") for each in (unpatched, project)]
    torch.testing.assert_close(*last, rtol=0, atol=0)


@pytest.mark.thorough
def test_a_crash_is_not_blamed_on_a_fix_if_the_job_no_longer_runs_without_it(project):
    words = "--in-place", "--steps=5", "--only=submodule-boundary", "keeps_house.py", 1000
    result = try_fixes(project, *words)
    assert "fails (FileExistsError) without this fix too" in result["trials"][0]["reason"]
    assert verdicts(result) == [("submodule-boundary", "not_tried")]
    assert str(project / "train.lock") in result["changed_files"]


@pytest.mark.thorough
@pytest.mark.longest
def test_a_job_that_is_not_deterministic_gets_verdicts_on_own_changes(project):
    old = (project / "noisy.py").read_text().splitlines(keepends=True)
    new = [line.replace("dynamic=True", "dynamic=False") for line in old]
    patch = "".join(difflib.unified_diff(old, new, "a/noisy.py", "b/noisy.py"))
    (project / "mine.patch").write_text(patch)
    result = try_fixes(project, "--only=own", "--patch=mine.patch", "--env=NEGATE=1", "noisy.py")
    assert verdicts(result) == [("own", "kept"), ("own", "changes_results")]
    assert "does not repeat itself exactly" in result["trials"][0]["reason"]
    assert (result["patch"], result["env"]) == (patch, {})


@pytest.mark.thorough
def test_a_failure_outside_a_compile_gets_the_settings_of_its_findings(project):
    result = try_fixes(project, "allergic.py", "needs")
    assert verdicts(result) == [("varying-number", "kept")]
    assert (result["before"]["has_run"], result["after"]["has_run"]) == (False, True)


@pytest.mark.thorough
def test_a_trial_that_was_cut_short_shows_what_it_measured_and_goes_on(project, tmp_path):
    job = jobs.script(project, "import scorer\nfor _ in range(10): scorer.print_scores()")
    words = "--json", "--horizon=100", "--output", tmp_path / "output"
    trial = jobs.start([*jobs.CLI, "try", *words, job], cwd=project)
    listing = "".join(itertools.takewhile(lambda line: "Run 3" not in line, trial.stderr))
    trial.send_signal(signal.SIGINT)
    (cut,) = json.loads(trial.communicate(timeout=60)[0])["trials"]
    assert "Trying 1 fix will take about" in listing and "  static-sizes" in listing
    assert " less, but the trial was interrupted" in cut["reason"]
    done = jobs.run([*jobs.CLI, "try", "--resume", *words, job], cwd=project)
    (whole,) = json.loads(done.stdout)["trials"]
    assert done.stderr.count("from before") == 2 and whole["verdict"] == "kept"
    assert whole["saving_seconds"] == cut["saving_seconds"] > 0
    assert not (tmp_path / "output" / "runs" / "caches").exists()
    job.write_text("")
    for other, cause in (([job], "job.py has changed"), (["--steps=9", job], "another command")):
        assert cause in jobs.run([*jobs.CLI, "try", "--resume", *words, *other], cwd=project).stderr


@pytest.mark.thorough
def test_equal_graphs_are_not_timed_against_each_other(tmp_path):
    source = """
        import torch

        def backend(graph, inputs):
            sum(range(3 * 10**7))
            return graph

        f = torch.compile(lambda x: x.sin(), backend=backend)
        for size in range(2, 60):
            f(torch.ones(size))
    """
    (trial,) = try_fixes(tmp_path, "--horizon=1000000000", jobs.script(tmp_path, source))["trials"]
    assert trial["verdict"] == "kept" and "the same graphs" in trial["reason"]


@pytest.mark.thorough
def test_nothing_is_claimed_of_a_job_whose_outputs_never_repeat(project):
    (trial,) = try_fixes(project, "allergic.py", "entropy")["trials"]
    assert trial["verdict"] == "not_tried" and "between two runs" in trial["reason"]


@pytest.mark.thorough
def test_an_interrupt_ends_every_process_and_reports_what_is_known(project):
    trial = jobs.start([*jobs.CLI, "try", "--json", "allergic.py", "hang"], cwd=project)
    family = []
    while not any(each.is_running() and each.name() == "sleep" for each in family):
        assert trial.poll() is None
        time.sleep(0.1)
        family = psutil.Process(trial.pid).children(recursive=True)
    trial.send_signal(signal.SIGINT)
    result = json.loads(trial.communicate(timeout=60)[0])
    assert trial.returncode == 130
    assert not [each for each in family if each.is_running() and each.status() != "zombie"]
    assert result["before"]["compiles"] == 2
    assert [each["reason"] for each in result["trials"]] == ["the trial was interrupted"]


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("print('done')", "compiled nothing"),
        ("open('no such data')", "FileNotFoundError"),
        ("import time; time.sleep(600)", "raise --budget"),
    ],
)
def test_a_job_that_cannot_be_tried_is_told_why(tmp_path, source, problem):
    budget = 1 if "sleep" in source else 600
    result = try_fixes(tmp_path, "--budget", budget, jobs.script(tmp_path, source), status=1)
    assert problem in result["problem"] and not result["trials"]


def test_the_jobs_output_is_on_the_terminal_and_never_in_the_json(tmp_path):
    job = jobs.script(tmp_path, "print('ZQ' + 'printed'); raise KeyError('ZQ' + 'raised')")
    as_json, as_text = (jobs.run([*jobs.CLI, "try", *how, job]) for how in (["--json"], []))
    assert "(KeyError)" in json.loads(as_json.stdout)["problem"]
    assert "ZQ" not in as_json.stdout + as_json.stderr and "--output DIR" in as_json.stderr
    assert "| ZQprinted" in as_text.stdout and "| KeyError: 'ZQraised'" in as_text.stdout


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ([], "needs a command"),
        (["missing.py"], "was not found"),
        (["--steps=0", "true"], "--steps must be 1 or more"),
        (["--budget=nan", "true"], "--budget must be 1 or more"),
        (["--output", PROGRAMS, "true"], "is not empty"),
        (["--resume", "true"], "needs the --output"),
        (["--resume", "--output", PROGRAMS, "true"], "holds no trial"),
        (["--only=varying-shapes", "true"], "neither a rule nor a fingerprint"),
        (["--env=A", "true"], "NAME=VALUE"),
        (["--patch=missing.patch", "true"], "cannot read missing.patch"),
        (["--patch", PROGRAMS / "costly.py", "true"], "holds no unified diff"),
    ],
)
def test_bad_arguments_are_named_before_anything_runs(cli, words, error):
    done = cli("try", *words)
    assert done.status == 2 and error in done.stderr and "Run 1" not in done.stderr
