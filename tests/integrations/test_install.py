"""A wheel and a git URL, each installed into a fresh environment outside the checkout."""

import importlib.metadata
import os
import sys

import pytest

from tests.support import jobs
from tests.support.telemetry import Telemetry

pytestmark = pytest.mark.slow


def uv(*words):
    done = jobs.run([sys.executable, "-m", "uv", "--quiet", *words])
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("source", ["wheel", "git"])
@pytest.mark.thorough
def test_the_demo_runs_from_an_installed_copy(tmp_path, source):
    requirement = f"otel-pt2 @ git+{jobs.ROOT.as_uri()}"
    if source == "wheel":
        uv("build", "--wheel", "--out-dir", tmp_path, jobs.ROOT)
        (requirement,) = tmp_path.glob("*.whl")
    uv("venv", "--python", sys.executable, tmp_path / "env")
    uv("pip", "install", "--python", tmp_path / "env", requirement)
    command, python = tmp_path / "env/bin/otel-pt2", tmp_path / "env/bin/python"
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    assert (packages / "otel_pt2/py.typed").exists()

    for words, status in (
        ([command, "demo"], 2),
        ([python, "-c", "import otel_pt2; otel_pt2.instrument()"], 0),
    ):
        absent = jobs.run(words, cwd=tmp_path)
        assert (absent.returncode, absent.stderr.count("\n")) == (status, 1)
        assert "PyTorch" in absent.stderr

    # PyTorch is lent from this environment, to save gigabytes. Its copy of the bridge is not.
    (packages / "torch.pth").write_text(
        str(importlib.metadata.distribution("torch").locate_file(""))
    )
    env = {"PATH": os.path.dirname(command)}  # no C++ compiler
    is_whole = source == "wheel"  # the trial takes a minute, so once is enough
    words = [] if is_whole else ["--quiet", "--capture", "otel-pt2-runs/2"]
    done = jobs.run([command, "demo", *words], env, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert (
        str(packages)
        in jobs.run([python, "-c", "import otel_pt2; print(otel_pt2)"], cwd=tmp_path).stdout
    )
    (capture,) = tmp_path.glob("otel-pt2-runs/2*")
    telemetry = Telemetry.from_capture(capture)
    assert telemetry.total("pt2.recompiles") == 4
    assert ("Time by stage" in done.stderr and "Beats eager" in done.stderr) == is_whole
    assert ("| hidden = self.hidden(" in done.stderr) == is_whole  # quoted, like a user's line
