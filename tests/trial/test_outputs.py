"""Digests tell rounding from a change, as the tensors themselves would."""

import dataclasses
import itertools
import json
import random

import pytest
import torch

from otel_pt2.desk.trial import agreement
from otel_pt2.desk.trial.inside import outputs
from otel_pt2.desk.trial.measurement import JobRun, Returned

VALUES = torch.rand(300, 200, generator=torch.Generator().manual_seed(0)) + 1


def run_that_returned(*results):
    run = JobRun(None, None, None, "finished", "", 1)
    stored = (json.loads(json.dumps(outputs.digests(each))) for each in results)
    run.outputs = {("", "f#0"): [Returned(each, False, False) for each in stored]}
    return run


def agree(old, new):
    return not agreement.first_mismatch(run_that_returned(old), run_that_returned(new))


def with_one(value):
    changed = VALUES.clone()
    changed[123, 45] = value
    return changed


@pytest.mark.parametrize(
    "same", [VALUES / 3 * 3, VALUES.t().contiguous().t(), VALUES * (1 + 1e-6), [VALUES]]
)
def test_rounding_and_layout_change_nothing(same):
    assert agree(VALUES, same)


@pytest.mark.parametrize(
    "other",
    [
        VALUES.flip(0),
        VALUES * 1.001,
        with_one(3),
        VALUES + 0.001,
        with_one(float("nan")),
        VALUES.double(),
        VALUES.reshape(200, 300),
        (VALUES, VALUES),
    ],
)
def test_a_change_is_seen(other):
    assert not agree(VALUES, other)


@pytest.mark.parametrize("fill", [-100, -1e4, -1e9, -1e30, float("-inf")])
@pytest.mark.parametrize("masked", [1, 100, 199])
@pytest.mark.parametrize("scale", [0.01, 1, 1000])
def test_a_fill_value_hides_no_change_and_makes_none(fill, masked, scale):
    def logits(values):
        return (values * scale).masked_fill(torch.arange(200) < masked, fill)

    assert agree(logits(VALUES), logits(VALUES / 3 * 3))
    assert not agree(logits(VALUES), logits(-VALUES))


def test_runs_that_part_are_compared_before_that_and_as_closely_as_they_repeat():
    def run(seed, change=1):
        chance = random.Random(seed)
        drift = itertools.accumulate(chance.gauss(0, 1e-7) * 1.2**step for step in range(100))
        return run_that_returned(*(change * (1 + each) for each in drift))

    for seed in range(0, 150, 3):
        leeway = agreement.leeway_of(run(seed), run(seed + 1))
        assert agreement.first_mismatch(run(seed), run(seed + 2))
        assert not agreement.first_mismatch(run(seed), run(seed + 2), leeway)
        assert agreement.first_mismatch(run(seed), run(seed + 2, 1.1), leeway)


def test_outputs_are_found_inside_what_libraries_return():
    Output = dataclasses.make_dataclass("Output", ["parts"])
    assert agree(Output({"a": (VALUES, "x")}), Output({"a": (VALUES, "x")}))
    assert not agree(Output({"a": (VALUES, "x")}), Output({"a": (VALUES, "y")}))


def test_a_job_that_returns_nothing_has_no_outputs():
    assert not agreement.has_outputs(run_that_returned(None, object()))


def test_a_missing_call_is_a_mismatch():
    assert agreement.first_mismatch(run_that_returned(1, 2), run_that_returned(1))
