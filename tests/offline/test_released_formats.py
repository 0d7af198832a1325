"""The promise about what each release stored: its schema and every measurement hold.

A capture opens whole, and today's JSON of it has each stored field, with its type and its value.
Only advice may improve: it keeps its fields and their types, and still covers the same compiles.
"""

import dataclasses
import json

import pytest

from otel_pt2.desk.backend.thresholds import Thresholds
from otel_pt2.desk.cli import trial
from otel_pt2.desk.trial.result import Cost, TrialResult, TrialRow
from tests.support import jobs
from tests.support.receiver import HttpReceiver
from tests.support.telemetry import Telemetry

FIXTURES = jobs.ROOT / "tests" / "fixtures"
FINDINGS = {"causes", "suggested", "expected", "accepted", "new_findings", "gone_findings"}
# What the rules say, the estimate of where to look, and sentences for people.
ADVICE = {*FINDINGS, "settings_to_paste", "hot_functions", "redacted", "warnings", "description"}
SHORT_PLACE = "where"  # `file` and `line`, as seen from the current folder


def schema_of(value, path=()):
    """The path and the JSON type of each value. Any field may be null."""
    if isinstance(value, dict):
        items = {} if path[-1:] == ("env",) else value  # those keys are variables, and no fields
        inner = [schema_of(item, (*path, name)) for name, item in items.items()]
    else:
        inner = [schema_of(item, (*path, "[]")) for item in value] if type(value) is list else []
    kind = "number" if type(value) in (int, float) else type(value).__name__
    return {(path, kind)}.union(*inner)


def assert_same_schema(found, stored):
    ours = schema_of(found)
    paths = {path for path, _ in ours}
    for path, kind in schema_of(stored):
        is_in_empty_list = any(
            (*path[:n], "[]") not in paths for n, p in enumerate(path) if p == "[]"
        )
        if not (is_in_empty_list and ADVICE & {*path}):
            assert path in paths, path
            assert kind == "NoneType" or {(path, kind), (path, "NoneType")} & ours, (path, kind)


def assert_same_measurements(found, stored, path=()):
    """Later releases may add fields."""
    if isinstance(stored, dict):
        for name in stored.keys() - ADVICE - {SHORT_PLACE}:
            assert_same_measurements(found[name], stored[name], (*path, name))
    elif isinstance(stored, list):
        assert len(found) == len(stored), path
        for number, pair in enumerate(zip(found, stored, strict=True)):
            assert_same_measurements(*pair, (*path, number))
    else:
        assert found == (pytest.approx(stored) if isinstance(stored, float) else stored), path


def compiles_with_advice(holder):
    findings = (each for name in FINDINGS for each in holder.get(name, ()))
    return {number for each in findings for number in each["compiles"]}


def assert_holds(found, stored):
    assert_same_schema(found, stored)
    assert_same_measurements(found, stored)
    for ours, theirs in zip(found.get("runs", [found]), stored.get("runs", [stored]), strict=True):
        assert compiles_with_advice(ours) >= compiles_with_advice(theirs)


@pytest.fixture(params=["v1", "09617a2", "7f4c45b"])
def release(request):
    return FIXTURES / request.param


def test_the_report_of_a_stored_capture(cli, release):
    found = cli("report", "--json", release / "after").json
    assert_holds(found, json.loads((release / "report.json").read_text()))
    (run,) = found["runs"]
    assert run["causes"] and not run["partial"]
    assert 0 < sum(row["seconds"] for row in run["hot_functions"]) <= run["seconds"] + 1e-9


def test_the_diff_of_two_stored_captures(cli, release):
    result = cli("diff", "--json", release / "before", release / "after", "--fail-on", "recompiles")
    assert result.status == 1
    assert_holds(result.json, json.loads((release / "diff.json").read_text()))


@pytest.mark.parametrize(
    "damage",
    [
        lambda run: run.update(seconds=run["seconds"] * 1.01),
        lambda run: run["compiles"].pop(),
        lambda run: [each.pop("saving") for each in run["causes"]],
        lambda run: [each.update(line="7") for each in run["causes"]],
        lambda run: run["causes"].clear(),
    ],
)
def test_a_broken_promise_is_noticed(damage):
    found, stored = (json.loads((FIXTURES / "7f4c45b/report.json").read_text()) for _ in range(2))
    damage(found["runs"][0])
    with pytest.raises(AssertionError):
        assert_holds(found, stored)


def test_a_stored_capture_replays_with_every_span_and_point(cli, monkeypatch, release):
    with HttpReceiver() as backend:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.endpoint)
        assert cli("replay", release / "after").status == 0
    sent, stored = backend.telemetry, Telemetry.from_capture(release / "after")
    assert [vars(span) for span in sent.spans] == [vars(span) for span in stored.spans] != []
    assert sent.history == stored.history != []


def test_a_stored_result_of_try_has_only_fields_that_are_still_written():
    stored = json.loads((FIXTURES / "7f4c45b/try.json").read_text())
    assert stored.pop("version") == trial.FORMAT_VERSION
    for kind, fields in (
        (TrialResult, stored),
        (Cost, stored["after"]),
        (TrialRow, stored["trials"][0]),
    ):
        assert fields.keys() <= {each.name for each in dataclasses.fields(kind)}


def test_a_stored_file_of_thresholds_loads():
    assert Thresholds.load(FIXTURES / "7f4c45b/thresholds.yaml").stuck_compile_seconds == 600
