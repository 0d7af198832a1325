"""A compile that someone stopped is nothing to fix. One that was stuck shows where it stood."""

import pytest

from tests.support import jobs

pytestmark = pytest.mark.slow

JOB = """
    import os, pathlib, sys, time, torch
    def stalls():
        paths = pathlib.Path(os.environ["OTEL_PT2_CAPTURE"]).glob("*.traces.jsonl")
        return sum(path.read_text().count('"pt2.stall"') for path in paths)
    def wait_for_a_lock(seconds):
        time.sleep(seconds)
    def work_on(seconds):
        time.sleep(seconds)
    def backend(graph, inputs):
        wait_for_a_lock(1.8)
        {second}(2.6)
        assert stalls() > 1
        os.kill(os.getpid(), 15)
    torch.compile(torch.cos, backend=backend)(torch.ones(1))
"""


def stopped(folder, source):
    return jobs.record(folder, [jobs.script(folder, source)], {"OTEL_PT2_STALL_SECONDS": 1})


def test_a_stuck_run_has_its_stack_in_the_text_and_the_json(tmp_path, cli, summary):
    source = JOB.replace("wait_for_a_lock(1.8)", "pass").format(second="wait_for_a_lock")
    done = stopped(tmp_path, source.replace("(2.6)", "(4.4)"))
    (cause,), text = summary(done.capture)["causes"], cli("report", done.capture).stdout
    assert cause["stack"].endswith("in wait_for_a_lock\n    time.sleep(seconds)\n")
    assert "was stuck on one line" in text and "in wait_for_a_lock" in text
    assert "more time or memory" not in text


def test_a_compile_that_was_getting_on_is_no_finding_to_fix(tmp_path, cli, summary):
    done = stopped(tmp_path, JOB.format(second="work_on").replace("(2.6)", "(2)"))
    run = summary(done.capture)
    assert (run["causes"], [row["rule"] for row in run["expected"]]) == ([], ["interrupted"])
    assert "Nothing was found before the job was stopped." in cli("report", done.capture).stdout
