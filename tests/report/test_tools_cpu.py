"""`diff` counts the CPU time of the compiler's other processes."""

import json

import pytest

from tests.support import jobs

pytestmark = pytest.mark.slow

PROGRAM = """
import os, subprocess, sys, torch
from torch._inductor import async_compile

BURN = "import time\\nwhile time.process_time() < 1: pass\\n"

class Pool:  # as Inductor's: a process that stays, with the workers under it
    worker = BURN + "print(flush=True); input()"
    start = f"import subprocess, sys; input(); subprocess.run([sys.executable, '-c', {worker!r}])"
    process = subprocess.Popen([sys.executable, "-c", start], stdin=-1, stdout=-1, bufsize=0)

def backend(graph, inputs):
    if sys.argv[1] == "tools":
        subprocess.run([sys.executable, "-c", BURN])
        Pool.process.stdin.write(b"\\n")
        Pool.process.stdout.readline()
    return graph

async_compile._pool_set.add(pool := Pool())
torch.compile(lambda x: x.sin(), backend=backend)(torch.ones(2))
async_compile._pool_set.discard(pool)
"""


def test_cpu_has_a_child_that_ended_and_a_worker_that_stays(tmp_path, cli):
    job = jobs.script(tmp_path, PROGRAM)
    for name in ("none", "tools"):
        assert not jobs.run_python([job, name], {"OTEL_PT2_CAPTURE": tmp_path / name}).returncode

    def rise():
        found = json.loads(cli("diff", "--json", tmp_path / "none", tmp_path / "tools").stdout)
        return next(
            each["after"] - each["before"] for each in found["totals"] if each["name"] == "cpu"
        )

    assert rise() == pytest.approx(2, abs=0.45)
    for path in (tmp_path / "none").glob("*.traces.jsonl"):  # as an earlier release wrote it
        path.write_text(path.read_text().replace("tools_cpu_time", "other"))
    assert rise() == pytest.approx(0, abs=0.45)
