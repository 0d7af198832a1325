"""The rows that say where the time goes account for all of it, on the page and in the terminal."""

import re
import sys

import pytest
from playwright.sync_api import expect

from otel_pt2.shared.facts.cost import CpuProbe
from otel_pt2.shared.model.compiles import Compile, Function, Phase
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.summary.gaps import describe_busy_machine
from tests.support import jobs

pytestmark = pytest.mark.slow

SPLIT = """
import torch

class Cell(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.mix = torch.nn.Linear(2, 2)

    def forward(self, x):
        return self.mix(x).cos().sin()

class Tower(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.cells = torch.nn.ModuleList(Cell() for _ in range(5))

    def forward(self, x):
        x = self.cells[2](self.cells[1](self.cells[0](x)))
        torch._dynamo.graph_break()
        return self.cells[4](self.cells[3](x))

tower = torch.compile(Tower(), backend="eager", dynamic=False)
for rows in (2, 3, 4):
    tower(torch.ones(rows, 2))
"""
STEP = """
import torch

weights = torch.nn.Linear(2, 2)
optimizer = torch.optim.Adam(weights.parameters())

@torch.compile(backend="eager")
def update(x):
    weights(x).sum().backward()
    optimizer.step()

update(torch.ones(2))
"""


@pytest.fixture(scope="module")
def ran(shared_folder):
    def run(name, source):
        (folder := shared_folder / name).mkdir(exist_ok=True)
        return jobs.record_once(folder, [jobs.script(folder, source)])

    return run


def seconds_in(texts):
    found = (re.search(r"([\d.]+) (m?s)", text).groups() for text in texts)
    return [float(number) / (1000 if unit == "ms" else 1) for number, unit in found]


def assert_adds_up(texts, total):
    shown = seconds_in(texts)
    rounding = sum(0.05 if each >= 1 else 0.0005 for each in shown)
    assert sum(shown) == pytest.approx(total, abs=rounding + total / 200)


def test_blocks_on_both_sides_of_a_break_count_once_however_often_they_compile(ran, show, summary):
    done = ran("split", SPLIT)
    page, total = show(done.capture), summary(done.capture)["seconds"]
    expect(page.locator("#graph")).to_contain_text("graphs have 15 operations")
    rows = page.locator("#graph-modules tbody tr")
    expect(rows.nth(0).locator("td")).to_contain_text(["Cell", "5", "15"])
    expect(rows.nth(1).locator("td")).to_contain_text(["Linear inside Cell", "5", "5"])
    for table in ("lines", "modules"):
        assert_adds_up(page.locator(f"#graph-{table} td:last-child").all_inner_texts(), total)
    if sys.version_info >= (3, 11):
        expect(page.locator("#graph-lines")).to_contain_text("Cell.forward")


def test_the_terminals_rows_add_up_and_say_what_is_inside_what(ran, cli, summary):
    done = ran("split", SPLIT)
    text = cli("report", done.capture).stdout
    lines = text.partition("Where the time goes (estimated)\n")[2].partition("\n\n")[0]
    assert_adds_up(lines.splitlines(), summary(done.capture)["seconds"])
    assert re.search(r"Linear, 5 instances +inside Cell", text)


def test_the_line_that_calls_an_optimizer_gets_its_operations_and_its_time(ran, show, summary):
    done = ran("step", STEP)
    largest = max(done.telemetry.roots(), key=lambda root: root.get("pt2.graph.operations", 0))
    assert "Adam" in largest.name
    (row,) = (
        r for r in summary(done.capture)["hot_functions"] if r["source"] == "optimizer.step()"
    )
    assert row["operations"] == largest["pt2.metrics.graph_op_count"]
    assert row["seconds"] >= largest.seconds - largest["pt2.phase.self_time"] - 1e-3
    cells = show(done.capture).locator("#graph-lines tr").filter(has_text="optimizer.step()")
    expect(cells.locator("td").nth(1)).to_have_text(str(row["operations"]))


@pytest.mark.parametrize(
    ("stages", "probe", "is_busy"),
    [
        ({"dynamo": 9, "inductor": 3}, 0, True),
        ({"dynamo": 4}, 0, False),
        ({"dynamo": 2, "kernel_compile": 60, "wait": 30, "other": 9}, 0, False),
        ({"dynamo": 2, "inductor": 11}, 10, False),
    ],
)
def test_the_machine_is_called_busy_only_if_the_compile_waited_for_nothing(stages, probe, is_busy):
    root = Phase("compile step", SpanIds(1, 1), None, 0, 10**11, [CpuProbe(probe)])
    said = describe_busy_machine([Compile(root, Function(), stages=stages, cpu_time=3)])
    assert ("The machine was busy" in said) == is_busy


@pytest.mark.thorough
def test_a_compile_that_gets_little_cpu_says_so_on_the_page(tmp_path, show, cli):
    source = """
        import time, torch
        from torch._dynamo.comptime import comptime
        def step(x):
            comptime(lambda _: time.sleep(4))  # as if another process had the core
            return x + 1
        torch.compile(step, backend="eager")(torch.ones(1))
    """
    done = jobs.record(tmp_path, [jobs.script(tmp_path, source)])
    assert "The machine was busy" in cli("report", done.capture).stdout
    expect(show(done.capture).locator("#busy")).to_contain_text("The machine was busy")
