"""The run dashboard finds a run that has a service.namespace, an awkward name and no job id."""

import re

import pytest

from tests.stack.dashboards import TARGETS, filled_in
from tests.stack.fleet import ODD_NAME

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("fleet")]

AWKWARD = {"job": f"shop/{ODD_NAME}", "run": ""}
TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|&&|\|\||[\w.]+|=')


def matches(traceql, span):
    """Tempo is not run. The tables' filters are only equalities, and those read as Python."""
    fields = {"name": span.name, "true": True}
    for scope, attributes in (("span", span.attributes), ("resource", span.resource)):
        fields |= {f"{scope}.{name}": value for name, value in attributes.items()}

    def as_python(token):
        word = token[0]
        operators = {"&&": "and", "||": "or", "=": "=="}
        return operators.get(word) or (word if word[0] == '"' else repr(fields.get(word)))

    return eval(TOKEN.sub(as_python, re.match(r"{ (.*) } \|", traceql)[1]))


def rows(fleet, title, **chosen):
    query = filled_in(TARGETS[f"run: {title}"]["query"], **chosen)
    spans = (span for name in ("late", "storm", "limited") for span in fleet.capture(name).spans)
    return [span for span in spans if matches(query, span)]


@pytest.mark.parametrize(
    ("name", "chosen", "compiles"),
    [("late", AWKWARD, 4), ("storm", {"job": "train", "run": "storm"}, 10)],
)
def test_the_trace_tables_hold_that_run_and_no_other(fleet, name, chosen, compiles):
    findings = sum(span.get("pt2.finding.verdict") == "fix" for span in fleet.capture(name).spans)
    assert findings
    expected = {
        "Forward compiles": compiles,
        "Why it recompiled": compiles - 1,
        "Start-up trace": 1,
        "What to change": findings,
    }
    assert {title: len(rows(fleet, title, **chosen)) for title in expected} == expected


def test_the_same_name_in_another_namespace_is_another_job(fleet):
    assert rows(fleet, "Forward compiles", job=f"other/{ODD_NAME}", run="") == []


def test_the_findings_table_has_the_runs_own(fleet):
    table = fleet.prometheus.query(filled_in(TARGETS["run: Findings"]["expr"], **AWKWARD))
    points = [each for each in fleet.capture("late").points if each.name == "pt2.finding.time"]
    assert points
    assert {row["pt2_finding_place"] for row, _ in table} == {
        point.labels["pt2.finding.place"] for point in points
    }
    assert sum(value for _, value in table) == pytest.approx(sum(each.value for each in points))


def test_what_to_change_holds_the_fix_itself(fleet):
    query = TARGETS["run: What to change"]["query"]
    assert "span.pt2.finding.fix.text" in query.partition("select(")[2]
    found = [
        span for run in ("storm", "limited") for span in rows(fleet, "What to change", run=run)
    ]
    fixes = [
        (part, span["pt2.finding.fix.text"])
        for span in found
        for form in ("env", "setup")
        for part in (*span.get(f"pt2.finding.fix.{form}", ()), span.get("pt2.finding.fix.edit"))
        if part
    ]
    assert fixes and all(part in text for part, text in fixes)


@pytest.mark.parametrize(
    ("noun", "metric", "label"),
    [("stage", "pt2.compile.time", "stage"), ("phase", "pt2.phase.self_time", "name")],
)
def test_two_runs_are_compared(fleet, noun, metric, label):
    runs = {"before": "vision cold", "run": "vision local"}
    query = filled_in(TARGETS[f"compare: Change by {noun}"]["expr"], **runs)
    before, after = map(fleet.capture, runs.values())
    values = {
        p.labels[f"pt2.phase.{label}"] for p in before.points + after.points if p.name == metric
    }
    changes = {
        each: after.total(metric, **{label: each}) - before.total(metric, **{label: each})
        for each in values
    }
    found = {row[f"pt2_phase_{label}"]: value for row, value in fleet.prometheus.query(query)}
    assert found == pytest.approx(changes)


def test_trace_tables_ask_for_the_latest_traces_and_many_spans_of_each():
    searches = [target for target in TARGETS.values() if "query" in target]
    assert {target["spss"] for target in searches} == {100}
    assert all(target["query"].endswith(" with (most_recent=true)") for target in searches)
