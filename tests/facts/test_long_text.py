"""However long and odd a text is, the work on it is bounded. The work is counted, not timed."""

import json
import sys

import pytest

from tests.support import hostile, jobs

LONGEST_FOR_A_PATTERN = 33_000  # a message's start and end

EVERY_PARSER = """
import json, sys
from tests.support import work, hostile
from otel_pt2.shared import faults

def work_on(text):
    work.counted.clear()
    sys.settrace(work.count_call)
    findings = hostile.feed(text)
    sys.settrace(None)
    return {**work.counted, "findings": len(findings), "errors": faults.errors.total()}

sizes = 50_000, 500_000
print(json.dumps([[work_on(f * (n // len(f))) for n in sizes] for f in hostile.FRAGMENTS]))
"""


@pytest.mark.slow
@pytest.mark.thorough
def test_ten_times_the_text_is_no_more_work_for_any_parser():
    done = jobs.run([sys.executable, "-c", EVERY_PARSER], cwd=jobs.ROOT)
    assert done.returncode == 0, done.stderr
    for fragment, (long, longer) in zip(hostile.FRAGMENTS, json.loads(done.stdout), strict=True):
        assert longer["findings"] and not longer["errors"], fragment
        assert longer["longest"] <= LONGEST_FOR_A_PATTERN, fragment
        assert longer["calls"] <= 1.2 * long["calls"], fragment
        assert longer["patterns"] <= 1.2 * long["patterns"], fragment


@pytest.mark.slow
@pytest.mark.parametrize(
    "value",
    ["'It is a model\\'s prompt.\\n' * 2000 + end", "{f'word{n}{end}' for n in range(6000)}"],
)
def test_a_jobs_large_argument_reaches_no_pattern_whole(tmp_path, value):
    source = f"""
        import torch, otel_pt2
        from tests.support import work

        measure = torch.compile(lambda x, value: x + (value == "a"), backend="eager")
        for end in "ab":
            value = {value}
            measure(torch.ones(2), value if type(value) is str else frozenset(value))
        print(otel_pt2.summary().to_dict()["counts"]["recompiles"], work.counted["longest"])
    """
    prelude = f"import sys; sys.path.append({str(jobs.ROOT)!r}); import tests.support.work"
    done = jobs.run_python([jobs.script(tmp_path, source)], prelude=prelude)
    assert (done.returncode, jobs.bridge_lines(done.stderr)) == (0, []), done.stderr
    recompiles, longest = map(int, done.stdout.split())
    assert recompiles == 1 and 0 < longest <= LONGEST_FOR_A_PATTERN
