"""Mistakes that show in an installed library, which the user cannot edit."""

import pytest

from tests.support import advice

pytestmark = pytest.mark.slow

LIBRARY = """
import torch

def clip(x):
    if x.sum() > 100:
        return x / 2
    return x

def tag(x, name):
    return x + len(name)

class Stack(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.one, self.two = torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)

    def forward(self, x):
        for layer in (self.one, self.two):
            x = clip(layer(x))
        return x
"""


@pytest.fixture
def run(tmp_path):
    packages = tmp_path / "site-packages"
    packages.mkdir()
    (packages / "stacks.py").write_text(LIBRARY)
    start = [f"import sys, torch; sys.path.append({str(packages)!r})", "import stacks"]
    return lambda name, *lines: advice.run(tmp_path / name / "job.py", [*start, *lines])


def test_the_call_of_a_compiled_model_is_not_told_to_leave_the_compiled_code(run):
    build, call = "model = stacks.Stack()", "model(torch.ones(4, requires_grad=True))"
    before = run("before", build, "model = torch.compile(model, backend='eager')", call)
    (cause,) = before.summary["causes"]
    assert (cause["source"], cause["origin"]) == (call, "stacks.py:5")
    assert cause["subject"].endswith("at stacks.py:5")
    assert "compile the largest submodules" in cause["advice"] and not cause["fix"]["edit"]

    by_layer = (
        "model.one, model.two = (torch.compile(m, backend='eager') for m in model.children())"
    )
    after = run("after", build, by_layer, call)
    assert after.summary["causes"] == []
    assert (
        after.counted("stats", "calls_captured") > 0 == len(after.counters.get("graph_break", {}))
    )


def test_a_call_into_the_library_from_compiled_code_is(run):
    step = ["@torch.compile(backend='eager')", "def step(x):", "    y = stacks.clip(x.sin())"]
    outcome = run("before", *step, "    return y.cos()", "step(torch.ones(4))")
    (cause,) = outcome.summary["causes"]
    assert cause["fix"]["edit"] == "# Move out of the compiled code: y = stacks.clip(x.sin())"


def test_a_recompile_shows_the_call_and_does_not_tell_it_to_move(run):
    call = "tag(torch.ones(4), name)"
    loop = ["for name in ('a', 'bb', 'ccc', 'dddd'):", f"    {call}"]
    outcome = run("before", "tag = torch.compile(stacks.tag, backend='eager')", *loop)
    (cause,) = outcome.summary["causes"]
    assert (cause["rule"], cause["source"]) == ("varying-value", call)
    assert "name" in cause["fix"]["edit"] and call not in cause["fix"]["edit"]
