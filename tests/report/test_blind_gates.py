"""A gate that could not see everything does not pass, and a file with nothing in it is refused."""

import gzip
import json
import shutil

import pytest

from otel_pt2.shared.diagnose.rules import cost_rules, trouble_rules
from tests.support import jobs
from tests.support.handmade import Log

WHOLE = jobs.ROOT / "tests" / "fixtures" / "7f4c45b" / "after"


@pytest.fixture
def traces(tmp_path):
    return next(shutil.copytree(WHOLE, tmp_path / "after").glob("*.traces.jsonl"))


@pytest.fixture
def gate(cli):
    return lambda before, after: cli("diff", before, after, "--fail-on", "findings")


def with_line(data, number, change):
    lines = data.splitlines(keepends=True)
    lines[number] = change(lines[number])
    return b"".join(lines)


CUTS = {
    "in the last line": lambda data: data[:-200],
    "in its first word": lambda data: with_line(data, -1, lambda line: line[:6]),
    "at the start": lambda data: data[200:],
    "by a crash": lambda data: with_line(data, -1, lambda line: b"\0" * len(line)),
    "packed": lambda data: gzip.compress(data)[:-300],
}


@pytest.mark.parametrize("cut", CUTS)
@pytest.mark.parametrize("side", ["before", "after"])
def test_a_capture_that_is_cut(gate, cli, traces, cut, side):
    traces.write_bytes(CUTS[cut](traces.read_bytes()))
    runs = (traces.parent, WHOLE) if side == "before" else (WHOLE, traces.parent)
    result = gate(*runs)
    assert result.status == 2 and "could not see everything" in result.stderr
    assert traces.name in result.stderr.splitlines()[-1]
    assert cli("diff", *runs).status == 0  # with no gate, a note is enough


def test_other_output_in_a_capture_is_no_loss(gate, traces):
    traces.write_bytes(b"Epoch 1: loss 0.3\n" + traces.read_bytes() + b"done")
    assert gate(WHOLE, traces.parent).status == 0


def test_a_file_of_a_rank_that_holds_no_whole_record(gate, traces):
    traces.with_name("rank1.traces.jsonl").write_bytes(b'{"resou')
    assert gate(WHOLE, traces.parent).status == 2


@pytest.mark.parametrize("end", [-5, -400])
def test_a_log_that_is_cut(gate, tmp_path, end):
    whole = Log().compile("0/0", 1).compile("1/0", 1).save(tmp_path / "whole.log")
    (tmp_path / "cut.log").write_bytes(whole.read_bytes()[:end])
    assert (gate(whole, whole).status, gate(whole, tmp_path / "cut.log").status) == (0, 2)


@pytest.mark.parametrize(
    ("rules", "method"),
    [(trouble_rules, "check"), (cost_rules, "check"), (cost_rules, "check_job")],
)
def test_a_rule_that_crashes(gate, summary, monkeypatch, rules, method):
    rule = rules()[0]
    monkeypatch.setattr(rule, method, lambda _: 1 / 0)
    result = gate(WHOLE, WHOLE)
    assert result.status == 2 and f"stopped the rule {rule.id}" in result.stderr
    run = summary(WHOLE)
    assert rule.id in run["partial"] and run["causes"]


def test_a_fault_that_the_bridge_counted_in_the_job(gate, traces):
    (metrics,) = traces.parent.glob("*.metrics.jsonl")
    request = json.loads(metrics.read_text().splitlines()[-1])
    found = request["resourceMetrics"][0]["scopeMetrics"][0]["metrics"]
    (errors,) = (each for each in found if each["name"] == "pt2.bridge.errors")
    errors["sum"]["dataPoints"][0]["asInt"] = "1"
    metrics.write_text(json.dumps(request))
    result = gate(WHOLE, traces.parent)
    assert result.status == 2 and "lost some of it in the job" in result.stderr


@pytest.mark.parametrize("command", ["report", "replay"])
@pytest.mark.parametrize("kind", ["capture", "log"])
@pytest.mark.parametrize("in_folder", [False, True])
def test_a_file_with_no_whole_record_is_refused(
    cli, traces, tmp_path, monkeypatch, command, kind, in_folder
):
    text = traces.read_text() if kind == "capture" else str(Log().compile("0/0", 1))
    (folder := tmp_path / "cut").mkdir()
    (folder / "kept").write_text(text.partition("\n")[0][:-4])
    monkeypatch.chdir(tmp_path)
    result = cli(command, folder if in_folder else folder / "kept")
    assert result.status == 2 and "kept holds no whole" in result.stderr
