"""`OTEL_PT2_ENABLED`, in environments into which the package is really installed."""

import sys
import sysconfig

import pytest

from tests.support import jobs
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow

ON = {"OTEL_PT2_ENABLED": "true"}
LOADED = "import sys; print([n for n in sys.modules if n.startswith(('otel', 'opentel', 'torch'))])"
# Stands in for the compiler's import, which is all that these ways of starting wait for.
DECIDE = """
import sys, otel_pt2
from otel_pt2.job import bridge
bridge._attach = lambda: None
{before}
import torch._dynamo
print(bridge._options and (bridge._options.settings.min_span_ms, bridge._options.api_only))
"""


def install(folder, *how):
    for words in (
        ["venv", "--python", sys.executable, folder],
        ["pip", "install", "--python", folder, "--no-deps", *how, jobs.ROOT],
    ):
        done = jobs.run([sys.executable, "-m", "uv", "--quiet", *words])
        assert done.returncode == 0, done.stderr
    # The dependencies are lent from this environment. Python runs no .pth file of a lent folder.
    (packages,) = folder.glob("lib/*/site-packages")
    lent = [entry for entry in sys.path if entry.endswith("-packages")]
    (packages / "zz_lent.pth").write_text("\n".join([sysconfig.get_path("purelib"), *lent]))
    return folder / "bin/python"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    return install(tmp_path_factory.mktemp("wheel"))


@pytest.fixture(autouse=True)
def outside_the_checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("value", [None, "", "false", "1"])
def test_unless_it_is_true_nothing_is_imported(python, value):
    done = jobs.run([python, "-c", LOADED], {"OTEL_PT2_ENABLED": value})
    assert (done.stdout, done.stderr) == ("[]\n", "")


def test_it_only_waits_for_the_compiler_in_an_editable_install_too(python, tmp_path):
    for each in (python, install(tmp_path / "editable", "--editable")):
        done = jobs.run([each, "-I", "-c", LOADED], {"OTEL_PT2_ENABLED": " True "})
        assert "otel_pt2.job.autoload.enabled" in done.stdout, done.stderr
        assert done.stdout.count("otel_pt2") == done.stdout.count(",") + 1 == 6  # 4 are packages


def test_an_isolated_python_reports_its_compile(python):
    source = "import torch; torch.compile(lambda x: x + 1, backend='eager')(torch.ones(1))"
    with HttpReceiver() as receiver:
        env = {**ON, **receiver.environment, "OTEL_PT2_EXIT_TIMEOUT": 30}
        done = jobs.run([python, "-I", "-c", source], env)
    assert (done.returncode, done.stderr) == (0, "")
    assert receiver.telemetry.outline() == [("forward", "0/0", "ok")]


@pytest.mark.parametrize("under_run", [False, True])
@pytest.mark.parametrize(
    ("before", "in_force"),
    [
        ("", "(0, False)"),
        ("otel_pt2.instrument(min_span_ms=5)", "(5.0, False)"),
        ("otel_pt2.PT2Instrumentor().instrument(skip_dep_check=True)", "(0, True)"),
        ("otel_pt2.uninstrument()", "None"),
    ],
)
def test_it_yields_to_what_the_job_asked_for(python, tmp_path, under_run, before, in_force):
    (tmp_path / "torch").mkdir()
    for name in ("__init__.py", "_dynamo.py"):
        (tmp_path / "torch" / name).touch()
    run = [python, "-m", "otel_pt2", "run", "--quiet"] * under_run
    done = jobs.run([*run, python, "-c", DECIDE.format(before=before)], ON)
    assert (done.stdout, done.stderr) == (f"{in_force}\n", "")


def test_the_doctor_says_whether_the_bridge_would_be_on_and_under_which_id(python):
    def says(env, *command):
        source = "from otel_pt2.desk.doctor.checks import *; [print(*line) for line in check_job()]"
        return jobs.run([*command, "-c", source], env).stdout

    slurm = {"SLURM_JOB_ID": 42, "SLURM_STEP_ID": 3}
    assert says(ON | slurm, python).splitlines() == [
        "ok the bridge is on here: OTEL_PT2_ENABLED=true",
        "ok job id 42.3, from SLURM_JOB_ID",
    ]
    assert says({}, python).startswith("note the bridge is off here until you set")
    assert "must be true, not '1'" in says({"OTEL_PT2_ENABLED": 1}, python)
    assert "did not run otel_pt2.pth" in says(ON | {"PYTHONPATH": jobs.ROOT}, python, "-S")
    assert "from otel-pt2 run" in says({}, python, "-m", "otel_pt2", "run", "--quiet", python)
    nodes = {"RANK": 1, "WORLD_SIZE": 2, "MASTER_ADDR": "node0", "MASTER_PORT": 29500}
    assert "node0:29500, from MASTER_ADDR\nnote that id may repeat" in says(nodes, python)
