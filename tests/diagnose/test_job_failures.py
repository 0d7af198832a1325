"""The exception that ends a job, by each way that it can take."""

import pytest

from tests.support import advice, jobs

pytestmark = pytest.mark.slow

START = """
import torch
from torch import nn
from torch.utils.checkpoint import checkpoint
net = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.LayerNorm(4))
fast = torch.compile(net, backend="aot_eager")
x = torch.ones(2, 4, requires_grad=True)
"""
# The job's end, with the line to blame; words of the title; words of the advice.
FAILURES = {
    "a penalty on gradients": (
        """
tanh = torch.compile(lambda x: x.sin(), backend="aot_eager")
(slope,) = torch.autograd.grad(tanh(x).sum(), x, create_graph=True)  # blamed
slope.square().sum().backward()""",
        "in the backward",
        "second derivative",
    ),
    "a weight changed before the backward": (
        """
loss = fast(x).sum()
with torch.no_grad():
    net[0].weight.add_(1)
loss.backward()  # blamed""",
        "in the backward",
        "changed in place",
    ),
    "an index out of range": (
        """
pick = torch.compile(lambda x, at: x[at], backend="aot_eager")  # blamed
pick(x, torch.tensor([0]))
pick(x, torch.tensor([0, 7]))""",
        "in compiled code",
        "TORCH_COMPILE_DISABLE=1",
    ),
    "another path when recomputed": (
        """
paths = [lambda x: x.exp().exp().exp(), fast]
checkpoint(lambda x: paths.pop()(x), x, use_reentrant=False).sum().backward()  # blamed""",
        "recomputation",
        "recomputation",
    ),
    "a backend that does not exist": (
        """
fast(x)
torch.compile(net, backend="nowhere")  # blamed""",
        "in torch.compile",
        "not recognised",
    ),
    "the wrapper's checkpoint": (
        """
fast(x)
net.load_state_dict(fast.state_dict())  # blamed""",
        "The job failed",
        "_orig_mod",
    ),
}


def run(folder, ending):
    return advice.run(folder / "job.py", (START + ending).splitlines())


@pytest.mark.parametrize("case", FAILURES)
def test_it_is_the_first_finding_at_the_users_line(tmp_path, case):
    ending, where, cure = FAILURES[case]
    outcome = run(tmp_path, ending)
    first = outcome.summary["causes"][0]
    lines = (START + ending).splitlines()
    assert (outcome.status, first["kind"]) == (1, "job_failure")
    assert lines[first["line"] - 1].endswith("# blamed")
    assert where in first["title"] and cure in first["advice"]
    assert ("was recompiled" in first["effect"]) == (case == "an index out of range")


def test_the_jobs_own_failure_is_told_masked_and_is_no_finding(tmp_path, cli):
    outcome = run(tmp_path, "fast(x)\nraise ValueError('hunter2 ' + 'is wrong')")
    text = cli("report", outcome.capture).stdout
    assert (outcome.rules, outcome.summary["failure"].partition(" at ")[0]) == ([], "ValueError")
    assert "The job failed: ValueError" in text and "nothing to fix" not in text
    assert not any("hunter2" in path.read_text() for path in outcome.capture.iterdir())


NO_COMPILER = """
import torch._inductor.config
torch._inductor.config.cpp.cxx = ("no-such-compiler",)
torch.compile(torch.sin)(x)"""


@pytest.mark.parametrize("ending", ["fast(torch.ones(3))", NO_COMPILER])
def test_a_failed_compile_is_one_finding(tmp_path, ending):
    outcome = run(tmp_path, ending)
    assert [cause["kind"] for cause in outcome.summary["causes"]] == ["error"]


@pytest.mark.parametrize(
    "ending", ["raise SystemExit(0)", "try:\n    fast(x)[9]\nexcept IndexError:\n    pass"]
)
def test_a_job_that_ends_well_has_no_failure(tmp_path, ending):
    assert run(tmp_path, f"fast(x)\n{ending}").summary["failure"] == ""


@pytest.mark.thorough
def test_the_traceback_and_the_status_are_the_jobs_own(tmp_path):
    job = jobs.script(tmp_path, START + FAILURES["a penalty on gradients"][0])
    capture = {"OTEL_PT2_CAPTURE": tmp_path / "capture"}
    plain, watched = (jobs.run_python([job], capture, bridge=is_on) for is_on in (False, True))
    assert plain.returncode == watched.returncode == 1
    assert watched.stderr == plain.stderr and "double backward" in plain.stderr
