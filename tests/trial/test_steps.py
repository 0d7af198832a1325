"""What a trial counts as a step, and what it asks of a GPU."""

import json
from types import SimpleNamespace

import pytest
import torch

from otel_pt2.desk.trial.inside import devices
from otel_pt2.desk.trial.measurement import JobRun
from otel_pt2.desk.trial.plan import OPTIMIZER
from tests.support import jobs

START = """
import torch
net = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(net.parameters(), 0.01)
"""


def tried(folder, source, *words):
    done = jobs.run([*jobs.CLI, "try", "--json", *words, jobs.script(folder, START + source)])
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)


def test_evaluation_is_left_out_of_the_steps_and_a_teacher_is_not():
    lines = []
    for step in range(10):
        calls = [False, True, True] + [False] * 5 * (step == 6)
        lines += [{"call": "Net#0", "after": 1, "has_grad": each} for each in calls]
        lines += [{"call": f"{OPTIMIZER}#0", "after": step or None, "has_grad": True}]
    run = JobRun(None, None, None, "stopped", "", 1, [lines])
    assert run.steps == 10
    assert run.step_seconds == {step: step for step in (3, 4, 5, 7, 8, 9)}


@pytest.mark.slow
@pytest.mark.thorough
def test_an_optimizer_in_compiled_code_counts_and_compiles_as_without_a_trial(tmp_path):
    source = """
model = torch.compile(net, backend="eager")
step = torch.compile(lambda: optimizer.step(), backend="eager")
for number in range(100):
    model(torch.ones(4)).sum().backward()
    if number % 2:
        step()
"""
    result = tried(tmp_path, source, "--steps=25")
    jobs.run_python([tmp_path / "job.py"], {"OTEL_PT2_CAPTURE": tmp_path / "plain"})
    plain = json.loads(jobs.run([*jobs.CLI, "report", "--json", tmp_path / "plain"]).stdout)
    forwards = [each for each in plain["runs"][0]["compiles"] if each["kind"] == "forward"]
    assert (result["before"]["steps"], result["before"]["compiles"]) == (25, len(forwards))
    assert result["timed_modes"] == ["training"]


@pytest.mark.slow
@pytest.mark.thorough
def test_a_job_without_an_optimizer_goes_on_until_its_calls_have_grad(tmp_path):
    source = """
del optimizer
model = torch.compile(net, backend="eager")
with torch.no_grad():
    for _ in range(40):
        model(torch.ones(4))
while True:
    model(torch.ones(4)).sum().backward()
"""
    result = tried(tmp_path, source, "--steps=25", "--horizon=0")
    assert (result["before"]["steps"], result["modes"]) == (65, ["calls with grad", "inference"])


@pytest.mark.slow
@pytest.mark.thorough
def test_each_of_two_models_in_one_holder_is_called_as_a_whole(tmp_path):
    source = """
class Model(torch.nn.Sequential): ...
class Averaged(torch.nn.Sequential): ...
task = torch.nn.ModuleList(kind(torch.nn.Tanh(), torch.nn.Tanh()) for kind in (Model, Averaged))
for model in task:
    for block in model:
        block.forward = torch.compile(block.forward, backend="eager")
    model(torch.ones(4))
"""
    tried(tmp_path, source, "--horizon=0", "--output", tmp_path / "out")
    run = JobRun(None, tmp_path / "out" / "runs" / "01-compiled", None, "finished", "", 1)
    run.read()
    assert run.calls == {"Model#0": 1, "Averaged#0": 1}


def test_each_device_in_use_is_waited_for_and_no_other(monkeypatch):
    waited = []
    cuda = SimpleNamespace(
        is_initialized=lambda: True,
        device_count=lambda: 3,
        memory_reserved=lambda index: index == 1,
        synchronize=waited.append,
        get_rng_state=lambda index: torch.tensor([index]),
    )
    monkeypatch.setattr(torch, "cuda", cuda)
    devices.wait()
    assert waited == [1] and devices.random_state().endswith(b"\x01")
