"""What the demo prints, held against what a backend received."""

import re

import pytest

from tests.support import jobs
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow


@pytest.mark.thorough
@pytest.mark.longest
def test_the_demo_sends_one_run_and_tries_its_fixes(tmp_path, summary):
    with HttpReceiver() as receiver:
        env = {**receiver.environment, "OTEL_PT2_JOB_ID": "shared", "OTEL_PT2_EXIT_TIMEOUT": 30}
        done = jobs.run([*jobs.CLI, "demo", "--capture", tmp_path], env)
    assert done.returncode == 0, done.stderr
    roots = receiver.telemetry.roots()
    (job_id,) = {root["pt2.job.id"] for root in roots}
    assert job_id != "shared" and done.stderr.endswith(f"job id {job_id}\n")
    # Two pieces for each of three shapes.
    assert sum(root["pt2.compile.kind"] == "forward" for root in roots) == 6
    assert summary(tmp_path)["counts"]["compiles"] == len(roots)
    # What the trial keeps rests on this machine's clock. That both fixes ran does not.
    trial = done.stderr.partition("== 2. otel-pt2 try")[2]
    assert re.search(r"\n  Forward compiles +6\b", trial)
    assert re.search(r"Run \d+: with varying-shape\n", trial)
    assert re.search(r"Run \d+: with .*log-call\n", trial)
    assert len(done.stdout.splitlines()) == 3
