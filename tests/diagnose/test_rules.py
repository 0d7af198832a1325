"""Following each program's fix mends it, on this PyTorch. See `support/advice.py`."""

import pytest

from otel_pt2.job.attachment import THREADS_START_AT_EXIT
from tests.support import advice, jobs
from tests.support.marks import thorough_except

pytestmark = pytest.mark.slow
# The first PyTorch that shows each of these mistakes, and the rule that answers before it.
TOLD_SINCE = {
    "backend_per_request": ((2, 10), "unrecognised-recompile"),
    "checkpointed_print": ((2, 11), "log-call"),
    "gru_tagger": ((2, 11), "suppressed-error"),
    "inner_class": ((2, 10), "suppressed-error"),
    "limit_per_thread": ((2, 12), "varying-type"),
    "numbered_layers": ((2, 9), "layer-index"),  # with its other fix, for lack of the line
}
# A setting, code and words. Every day, stored captures stand in for the other programs.
ONE_OF_EACH_FORM = "step_argument", "configured_blocks", "global_epoch"
MISTAKES = advice.programs("reported", "made")
if not THREADS_START_AT_EXIT:  # so a job that compiles nothing sends nothing
    MISTAKES = [each for each in MISTAKES if repr(each) != "direct_forward_call"]


@pytest.mark.parametrize("program", thorough_except(MISTAKES, *ONE_OF_EACH_FORM))
def test_the_fix_works(program, tmp_path):
    before = program.run(tmp_path / "before")
    since, meanwhile = TOLD_SINCE.get(repr(program), ((), ""))
    if since > jobs.TORCH:
        assert before.rules[:1] == [meanwhile]
        return
    program.assert_answered(before.summary, knows_lines=jobs.TORCH >= (2, 9))
    first = before.summary["causes"][0]
    if "not recognised" in first["title"] + first["advice"]:
        assert first["reason"]
        assert not any(first["fix"].values())
        return

    after = program.run_with(first["fix"], tmp_path / "after")
    assert after.status == 0, after.stderr
    assert after.rules == program.says("Then"), after.summary["causes"]
    if before.status:
        assert "error" in (first["kind"], before.summary["compiles"][-1]["outcome"])
    elif first["rule"] == "late-hook":  # its cure is that the output changes
        assert (before.stdout, after.stdout) == ("[]\n", "['first']\n")
    else:
        assert after.stdout.splitlines()[-1] == before.stdout.splitlines()[-1]
        assert _has_improved(first, before, after)


def _has_improved(finding, before, after):
    """By PyTorch's own counters."""

    def change(group, name):
        return after.counted(group, name) - before.counted(group, name)

    if finding["kind"] == "cache_bypass":
        bypassed, missed = (
            change("aot_autograd", f"autograd_cache_{n}") for n in ("bypass", "miss")
        )
        return bypassed < 0 < missed
    if finding["kind"] == "large_graph":
        return after.counted("stats", "calls_captured") < -change("stats", "calls_captured")
    if finding["kind"] in ("slow_guards", "missed_reinplace"):  # it has no counter for these
        return change("frames", "total") == 0
    was_eager = "runs eagerly" in finding["title"] + finding["effect"]
    return change("frames", "total") < 0 or (was_eager and change("stats", "calls_captured") > 0)


@pytest.mark.parametrize("program", thorough_except(advice.programs("healthy"), "dynamic_lengths"))
def test_a_healthy_program_has_nothing_to_fix(program, tmp_path):
    outcome = program.run(tmp_path / "before")
    assert outcome.status == 0, outcome.stderr
    program.assert_answered(outcome.summary)
    for cause in outcome.summary["causes"]:
        after = program.run_with(cause["fix"], tmp_path / "after")
        assert after.stdout == outcome.stdout
        assert _has_improved(cause, outcome, after)
