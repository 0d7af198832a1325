"""Which fixes a trial takes from a real job's findings."""

import pytest

from otel_pt2.desk.trial.candidates import rival_groups
from otel_pt2.desk.trial.measurement import JobRun
from otel_pt2.desk.trial.variant import Variant
from tests.support import jobs

pytestmark = pytest.mark.slow

SOURCE = """
import torch

model = torch.compile(lambda x: x.sin(), backend="eager")

@torch.compile(backend="eager")
def averaged(batch):
    return batch.cos()

@torch.compile(backend="eager")
def decode(tokens):
    return tokens.tan()

for rows in (8, 5, 3):
    model(torch.ones(rows, 4))
    averaged(torch.ones(rows, 4))
    decode(torch.ones(2, rows + 20))
"""


def test_one_mistake_in_two_functions_is_one_candidate_and_another_is_not(tmp_path):
    job = jobs.script(tmp_path, SOURCE)
    jobs.run_python([job], {"OTEL_PT2_CAPTURE": tmp_path / "capture"})
    run = JobRun(Variant(), tmp_path, tmp_path, "finished", "", 1)
    run.read()
    groups = sorted(rival_groups(run), key=lambda group: len(group[0].about))
    sources = [sorted(own.fix.env["TORCH_COMPILE_DYNAMIC_SOURCES"].split(",")) for own, _ in groups]
    assert [[entry.split("'")[1] for entry in each] for each in sources] == [
        ["tokens"],
        ["batch", "x"],
    ]
    static = groups[1][1].applied_to(Variant()).files[str(job)]
    assert static.count(b"dynamic=False") == 2
