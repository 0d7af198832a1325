"""A print to a file is data, and no fix may lose it."""

import pytest

from tests.support import advice
from tests.support.marks import thorough_except

pytestmark = pytest.mark.slow

SOURCE = '''\
"""Prints in compiled code."""
import sys, torch
out = open(sys.argv[1], "w")
options = dict(file=out)

@torch.compile(backend="eager")
def predict(x):
    print("predicting", x.sum())
    return x.cos()

@torch.compile(backend="eager")
def save(x):
    y = x.sin()
    {row}
    return y.cos()

for _ in range(3):
    save(predict(torch.ones(4)))
out.close()
'''
ROWS = {
    "keyword": "print(y, file=out)",
    "options": "print(y, **options)",
    "on a later line": "print(\n        y, file=out\n    )",
}


@pytest.mark.parametrize("shape", thorough_except(ROWS, "keyword"))
def test_the_fix_for_a_print_keeps_every_row_and_every_line(tmp_path, shape):
    (path := tmp_path / "job.py").write_text(SOURCE.format(row=ROWS[shape]))
    program = advice.Program(path, [rows := tmp_path / "rows.txt"])
    before, written = program.run(tmp_path / "before"), rows.read_text()
    causes = before.summary["causes"]
    assert shape == "on a later line" or [c["line"] for c in causes if c["rule"] == "log-call"] == [
        8
    ]
    after = program.run_with(advice.joined([each["fix"] for each in causes]), tmp_path / "after")
    assert (after.stdout, rows.read_text()) == (before.stdout, written)
    assert written.count("tensor") == before.stdout.count("predicting") == 3
