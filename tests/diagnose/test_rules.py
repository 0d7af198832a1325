"""Each program gets its answer first, and following the fix mends it. See `support/advice.py`."""

import pytest

from otel_pt2.diagnose.rules import RULES
from otel_pt2.model.names import MASK
from tests.support import advice

pytestmark = pytest.mark.slow

MISTAKES, HEALTHY = advice.programs("reported", "made"), advice.programs("healthy")
# The line where a class is defined is not known, so the finding has the line that uses it.
ON_ANOTHER_LINE = {"subclass_per_layer"}
# These need more than one run, a kill or a GPU, and have tests of their own.
ELSEWHERE = {"cache-key-changed", "interrupted", "cudagraph-skip", "cudagraph-rerecord"}
ELSEWHERE |= {"uncached-tuning", "one-compile-worker", "remote-cache-error"}


def test_every_rule_has_a_program():
    named = {name for p in MISTAKES + HEALTHY for name in p.says("Rule") + p.says("Expected")}
    assert {rule.id for rule in RULES} - ELSEWHERE == named


@pytest.mark.parametrize("program", MISTAKES, ids=repr)
def test_the_first_finding_is_the_mistake_and_its_fix_works(program, tmp_path):
    before = program.run(tmp_path / "before")
    assert before.rules[:1] == program.says("Rule"), before.stderr
    first = before.summary["causes"][0]
    assert (first["line"] in program.right_lines) == (repr(program) not in ON_ANOTHER_LINE)
    shown = first["source"].partition(MASK)[0].rstrip("'")
    assert shown and shown in program.lines[first["line"] - 1]
    told = " ".join(first[field] for field in ("title", "subject", "advice")).replace("_", " ")
    assert [name for name in program.says("Names") if name.replace("_", " ") not in told] == []
    assert first["saving"] is None or 0 < first["saving"] <= first["seconds"] + 1e-9
    if "not recognised" in first["title"] + first["advice"]:
        assert first["reason"]
        assert not any(first["fix"].values())
        return

    after = program.run_with(first["fix"], tmp_path / "after")
    assert after.status == 0, after.stderr
    assert [(cause["rule"], cause["subject"]) for cause in after.summary["causes"]] == []
    if first["kind"] == "error":
        assert before.status == 1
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


@pytest.mark.parametrize("program", HEALTHY, ids=repr)
def test_a_healthy_program_has_nothing_to_fix(program, tmp_path):
    outcome = program.run(tmp_path / "before")
    assert outcome.status == 0, outcome.stderr
    assert outcome.rules == program.says("True advice")
    assert {each["rule"] for each in outcome.summary["expected"]} == set(program.says("Expected"))
    for cause in outcome.summary["causes"]:
        after = program.run_with(cause["fix"], tmp_path / "after")
        assert after.stdout == outcome.stdout
        assert _has_improved(cause, outcome, after)
