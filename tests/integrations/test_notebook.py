"""`otel_pt2.summary()`, in a real kernel and against `report --json`."""

import ast
import os
import sys
from html.parser import HTMLParser

import pytest
from jupyter_client.manager import start_new_kernel

import otel_pt2
from otel_pt2.job import history
from tests.support import jobs

pytestmark = pytest.mark.slow

MODEL = """
import torch

@torch.compile(backend="eager")
def step(x, secret):
    return x * 2 if secret == "hunter2" else x + 0*(0<img>0)

for size in (4, 5):
    step(torch.ones(size), "hunter2")
"""


class Cell(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)

    def handle_data(self, data):
        self.text += data


@pytest.fixture
def run_cell(tmp_path):
    """Returns what the cell displays, by media type."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    env = jobs.environment({"PATH": path, "IPYTHONDIR": tmp_path / "ipython"})
    (tmp_path / "work").mkdir()
    kernel, client = start_new_kernel(env=env, cwd=tmp_path / "work")

    def run(code):
        messages = []
        reply = client.execute_interactive(code, timeout=300, output_hook=messages.append)
        assert reply["content"]["status"] == "ok", reply["content"]
        shown = (each["content"] for each in messages if each["msg_type"] == "execute_result")
        return next(shown, {}).get("data")

    yield run
    client.stop_channels()
    kernel.shutdown_kernel()


def test_a_kernel_shows_its_findings_with_no_destination(run_cell, tmp_path):
    assert "instrument()" in run_cell("import otel_pt2; otel_pt2.summary()")["text/plain"]
    assert run_cell("import sys; 'torch' in sys.modules")["text/plain"] == "False"
    empty = run_cell("otel_pt2.instrument(); start = otel_pt2.summary(); start")
    assert empty["text/plain"] == "nothing was compiled"
    run_cell(MODEL)
    shown = run_cell("first = otel_pt2.summary(since=start); first")
    cell = Cell(shown["text/html"])
    for text in (cell.text, shown["text/plain"]):
        assert "dimension 0 of x (4, 5)" in text and "TORCH_COMPILE_DYNAMIC_SOURCES" in text
        assert "(0<img>0)" in text and "hunter2" not in text
    assert "os.environ[" in cell.text
    assert "ol" in cell.tags and "img" not in cell.tags

    run_cell("step(torch.ones(4, dtype=torch.float64), 'hunter2');")
    counts = "[len(s.to_dict()['compiles']) for s in (first, later, otel_pt2.summary())]"
    found = run_cell(f"later = otel_pt2.summary(since=first); {counts}")["text/plain"]
    graphs = run_cell("torch._dynamo.utils.counters['stats']['unique_graphs']")["text/plain"]
    assert ast.literal_eval(found) == [2, 1, int(graphs)]
    assert "float64" in run_cell("later")["text/plain"]
    assert os.listdir(tmp_path / "work") == []


def compile_twice():
    import torch

    @torch.compile(backend="aot_eager")
    def step(x):
        x = x.sin()
        torch._dynamo.graph_break()
        return x.cos()

    for size in (4, 5):
        step(torch.ones(size, requires_grad=True)).sum().backward()


def test_to_dict_is_what_report_makes_of_the_capture(bridge, summary, tmp_path, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "notebook")  # pytest's workers have no script's name
    bridge.start(capture=tmp_path, min_span_ms=0)
    compile_twice()
    live = otel_pt2.summary().to_dict()
    assert otel_pt2.flush(timeout=60)
    stored = summary(tmp_path)
    assert stored["kinds"]["forward"] == 4
    assert live == stored | {"source": "process"}


def test_it_says_what_its_limit_left_out(bridge, monkeypatch):
    monkeypatch.setattr(history, "MAX_COMPILES", 3)
    compile_twice()
    found = otel_pt2.summary()
    rest = len(bridge.received().all_roots()) - 3
    assert (len(found.to_dict()["compiles"]), found.to_dict()["compiles_left_out"]) == (3, rest)
    for text in (str(found), found._repr_html_()):
        assert f"Only the last 3 compiles count here, not {rest} earlier compiles." in text
    assert "compiles_left_out" not in otel_pt2.summary(since=found).to_dict()
    with pytest.raises(ValueError, match="since must be an earlier summary"):
        otel_pt2.summary(since=5)
