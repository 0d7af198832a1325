"""A job loads only what its compiles need, and only on its own threads."""

import json
import sys
import textwrap

import pytest

from tests.support import jobs
from tests.support.marks import thorough_except
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow

PRELUDE = """
import atexit, json, sys, threading

elsewhere = []

def note_import(event, arguments):
    if event == "import" and threading.current_thread().name.startswith("otel-pt2"):
        elsewhere.append(arguments[0])

def tell():
    ours = [name for name in sys.modules if name.startswith("otel_pt2.")]
    print(json.dumps({"ours": ours, "elsewhere": elsewhere}))

sys.addaudithook(note_import)
atexit.register(tell)  # before the bridge's exit hook, so that it runs after that one
import otel_pt2, torch
otel_pt2.instrument()
x = torch.ones(2, requires_grad=True)
"""
TROUBLE = {
    "a graph break": "torch.compile(lambda x: print(x + 1, file=sys.stderr), backend='eager')(x)",
    "a recompile": """
        step = torch.compile(lambda x, flag: x + flag, backend="eager")
        step(x, 1), step(x.double(), 2)
    """,
    "a failed compile": """
        torch._dynamo.config.suppress_errors = True
        torch.compile(lambda x: x + 1, backend=lambda *_: 1 / 0)(x)
    """,
    "a failed job": "torch.compile(lambda x, i: x[i], backend='eager')(x, torch.tensor([5]))",
    "a cache bypass": """
        torch._inductor.config.post_grad_custom_post_pass = lambda graph: None
        torch.compile(lambda x: x.view(1, 2))(x.detach())
    """,
}


def run(source, folder):
    program = jobs.script(folder, PRELUDE + textwrap.dedent(source))
    with HttpReceiver() as receiver:
        env = {**receiver.environment, "OTEL_PT2_CAPTURE": folder / "capture"}
        done = jobs.run([sys.executable, program], env)
    assert jobs.bridge_lines(done.stderr) == []
    return json.loads(done.stdout), receiver.telemetry


def test_a_healthy_job_loads_no_rule_for_trouble_and_nothing_of_the_desk(tmp_path):
    source = "torch.compile(torch.nn.Linear(2, 1), backend='aot_eager')(x).backward()"
    loaded, telemetry = run(source, tmp_path)
    assert len(telemetry.roots("backward")) == 1
    assert loaded["elsewhere"] == []
    assert "otel_pt2.job.session" in loaded["ours"]
    unneeded = ("otel_pt2.desk", "otel_pt2.shared.summary", "otel_pt2.shared.diagnose.trouble")
    assert [name for name in loaded["ours"] if name.startswith(unneeded)] == []


@pytest.mark.parametrize("trouble", thorough_except(TROUBLE, "a recompile"))
def test_the_rules_for_trouble_are_imported_on_the_jobs_thread(trouble, tmp_path):
    """An import on the bridge's thread could race with one of the job's."""
    loaded, telemetry = run(TROUBLE[trouble], tmp_path)
    assert telemetry.named("pt2.finding")
    assert "otel_pt2.shared.diagnose.trouble" in loaded["ours"]
    assert loaded["elsewhere"] == []
