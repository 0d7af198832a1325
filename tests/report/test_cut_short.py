"""What the reports say of a job that was killed, and of a log that is cut short."""

import signal
import sys

import pytest
from playwright.sync_api import expect

from tests.support import jobs
from tests.support.handmade import Log

pytestmark = pytest.mark.slow


def test_a_killed_jobs_page_has_the_phase_that_it_died_in(tmp_path, show, summary):
    source = """
        import os, pathlib, time, torch
        torch.compile(torch.sin, backend="eager")(torch.ones(1))
        def doomed(x):
            return x.cos()
        def backend(graph, inputs):
            with torch._dynamo.utils.dynamo_timed("Scheduler.fuse"):
                started, capture = time.time(), pathlib.Path(os.environ["OTEL_PT2_CAPTURE"])
                def signs():
                    texts = (path.read_text() for path in capture.glob("*.traces.jsonl"))
                    return sum(text.count('"Scheduler.fuse"') for text in texts)
                while signs() < 3:
                    time.sleep(0.1)
                os.kill(os.getpid(), 9)
        torch.compile(doomed, backend=backend)(torch.ones(1))
    """
    done = jobs.record(tmp_path, [jobs.script(tmp_path, source)])
    run, page = summary(done.capture), show(done.capture)
    assert (done.status, run["expected"][0]["subject"]) == (-signal.SIGKILL, "Scheduler.fuse")
    assert next(iter(run["stages"])) == "inductor"
    expect(page.locator("#most-self-time")).to_contain_text("in doomed 1/0")
    page.locator("#most-self-time a").click()
    chosen = page.locator("#waterfall [aria-selected=true]")
    expect(chosen).to_contain_text("Scheduler.fuseinterrupted")
    expect(chosen).to_have_attribute("aria-level", "5")
    page.get_by_role("button", name="Expand all").click()
    tracing = page.get_by_role("treeitem").filter(has_text="bytecode_tracing")
    expect(tracing).to_have_attribute("aria-level", "4")


def test_a_log_that_is_cut_anywhere_never_has_nothing_to_fix(tmp_path, cli):
    log = Log().compile("0/0", 1)
    whole = len(str(log))
    with log.compiling("1/0"), log.phase("backend_compile"):
        in_phase = len(str(log))
        log.timed("code_gen", 5)
    for size in range(whole + 10, len(str(log)) - 10, 13):
        text = str(log)[:size]
        (tmp_path / "cut.log").write_text(text)
        assert "nothing to fix" not in cli("report", tmp_path / "cut.log").stdout, size
    (tmp_path / "cut.log").write_text(str(log)[:in_phase])
    assert "It was last seen in backend_compile." in cli("report", tmp_path / "cut.log").stdout
    assert "There is nothing to fix." in cli("report", log.save(tmp_path / "whole.log")).stdout


def test_the_page_of_a_log_that_ends_in_a_record_says_so(tmp_path, show):
    log = Log().compile("0/0", 1)
    size = len(str(log)) + 80
    (tmp_path / "cut.log").write_text(str(log.compile("1/0", 1))[:size])
    page = show(tmp_path / "cut.log")
    expect(page.locator("#partial")).to_contain_text("a log ends in the middle of a record")
    expect(page.locator("#causes")).to_contain_text("Nothing was found in this part.")


def test_run_says_that_a_job_was_killed_before_anything_was_written(tmp_path):
    program = jobs.script(tmp_path, "import os; os.kill(os.getpid(), 9)")
    for command in ([program], ["sh", "-c", f"'{sys.executable}' '{program}'; exit $?"]):
        said = jobs.run([*jobs.CLI, "run", "--", *command], cwd=tmp_path).stderr
        assert "ended by signal 9 before anything was written" in said
        assert "no compile ran" not in said


def test_a_log_without_ranks_in_its_records_joins_its_siblings_by_its_name(tmp_path, summary):
    for rank in range(3):
        log = Log(pid=100 + rank, rank=None if rank == 1 else rank).compile("0/0", 1)
        log.save(tmp_path / f"dedicated_log_torch_trace_rank_{rank}_x{rank}.log")
    assert [row["rank"] for row in summary(tmp_path)["ranks"]] == [0, 1, 2]
    alone = Log(rank=5).compile("0/0", 1).save(tmp_path / "other" / "rank_2.log")
    assert summary(alone)["slowest_rank"] == 5
    assert summary(Log().compile("0/0", 1).save(tmp_path / "crank2.log"))["slowest_rank"] is None
