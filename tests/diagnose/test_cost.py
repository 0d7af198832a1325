"""A compile that costs far more than its graph explains, and look-alikes that do not."""

import uuid
from dataclasses import replace

import pytest

from otel_pt2.desk.offline.load import load_runs
from otel_pt2.desk.trial.candidates import rival_groups
from otel_pt2.desk.trial.measurement import JobRun
from otel_pt2.desk.trial.variant import Variant
from otel_pt2.shared.facts.cost import Cost
from otel_pt2.shared.summary.run import Run
from tests.support import advice

pytestmark = pytest.mark.slow

TABLE = """
import torch

@torch.compile(backend="eager")
def scaled(x):
    total = 0
    for number in range(ROUNDS):
        total += number % 7  # blamed
    return x * total

scaled(torch.ones(3))
"""
WAITS = """
import time, torch

def remote(graph, inputs):
    time.sleep(3)
    return graph

torch.compile(lambda x: x.sin(), backend=remote)(torch.ones(3))
"""
CHAIN = """
import torch

@torch.compile
def stir(a, b):
    for _ in range(12):
        a, b = a * b, a - b
    return a, b

stir(torch.ones(8), torch.ones(8))
"""


def run(folder, source):
    return advice.run(folder / "job.py", source.splitlines())


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return run(tmp_path_factory.mktemp("table"), TABLE.replace("ROUNDS", "120_000"))


def test_python_that_makes_no_operation_is_named_with_its_line(table):
    (finding,) = table.summary["suggested"]
    assert (finding["rule"], finding["saving"]) == ("slow-compile", None)
    assert "tracing of Python" in finding["title"] and finding["line"] in (7, 8)
    assert "times the usual" in table.summary["parts"][0]["explanation"]


def test_the_parts_add_up(table):
    (compile,) = load_runs([table.capture]).runs[0].compiles
    assert sum(compile.one(Cost).parts.values()) == pytest.approx(compile.seconds, abs=0.02)


@pytest.mark.parametrize("change", ["a slow machine", "a busy machine"])
def test_the_same_seconds_are_no_finding_where_the_machine_explains_them(table, change):
    (process,) = load_runs([table.capture]).runs[0].processes
    root, cost = process.compiles[0].root, process.compiles[0].one(Cost)
    slower = {"yardstick": cost.yardstick * 50} if "slow" in change else {"cpu_share": 0.02}
    root.facts = [replace(cost, **slower) if fact is cost else fact for fact in root.facts]
    assert Run([process]).findings == []


def test_a_short_loop_is_silent(tmp_path):
    assert run(tmp_path, TABLE.replace("ROUNDS", "100")).summary["suggested"] == []


def test_a_wait_in_a_backend_is_said_to_be_unexplained(tmp_path):
    summary = run(tmp_path, WAITS).summary
    assert (summary["suggested"], summary["parts"][0]["explanation"]) == ([], "unexplained")


@pytest.mark.thorough
def test_a_cpp_kernel_is_listed_by_its_name(tmp_path):
    factor = uuid.uuid4().int % 10**9  # so that no earlier build serves
    source = f"import torch\ntorch.compile(lambda x: x.sin() * {factor})(torch.ones(4))"
    (kernel,) = run(tmp_path, source).summary["kernels"]
    assert (kernel["name"], kernel["origin"]) == ("cpp_fused_mul_sin_0", "cpp")
    assert kernel["compile_seconds"] > 0


@pytest.mark.thorough
@pytest.mark.longest
def test_inductors_settings_go_to_a_trial_and_not_into_the_block_to_paste(tmp_path):
    summary = run(tmp_path, CHAIN).summary
    (finding,) = summary["suggested"]
    assert "Inductor's" in finding["title"] and finding["line"] == 6
    assert not any(summary["settings_to_paste"].values())
    tried = JobRun(Variant(), tmp_path, tmp_path, "finished", "", 1)
    tried.read()
    settings = [each.fix.setup[-1] for group in rival_groups(tried) for each in group]
    assert "torch._inductor.config.realize_reads_threshold = 1" in settings
