"""Ids of breaks, PyTorch's own hints, savings, and what logs of older versions give."""

import json
import sys
import zlib
from pathlib import Path

import pytest
import torch

import otel_pt2
from otel_pt2.shared.facts import break_kinds
from otel_pt2.shared.facts.graph_break import reason_of
from otel_pt2.shared.facts.guard_text.conditions import condition_of
from tests.support import advice, jobs, stored
from tests.support.handmade import Log

FIXTURES = jobs.ROOT / "tests" / "fixtures"
EARLIER = FIXTURES / "09617a2" / "programs"
REGISTRY = Path(torch.__file__).parent / "_dynamo" / "graph_break_registry.json"
IDS = {name: value for name, value in vars(break_kinds).items() if str(value).startswith("gb")}
LINK = "\n For more details about this graph break, please visit: https://example.org/gb/{}.html"


def log_with_a_break(path, title, id, hints=()):
    log = Log()
    with log.compiling("0/0"):
        text = f"Graph break in user code at /job/train.py:12\nGraph Break Reason: {title}\n"
        text += "  Explanation: It cannot be traced.\n" + "".join(f"  Hint: {h}\n" for h in hints)
        log.artifact("dynamo_graph_break_reason", text + LINK.format(id))
    return log.save(path)


if jobs.TORCH >= (2, 16):  # some of the kinds are new

    @pytest.mark.parametrize("name", IDS)
    def test_pytorch_still_has_a_kind_of_break(name):
        title = json.loads(REGISTRY.read_text())[IDS[name].upper()][0]["Gb_type"]
        assert break_kinds.id_of("", title) in ("", IDS[name])


def test_a_break_keeps_its_rule_and_its_fingerprint_under_another_title(summary, tmp_path):
    found = [
        summary(log_with_a_break(tmp_path / f"{number}.log", title, "gb0124"))["causes"][0]
        for number, title in enumerate(["Unsupported Tensor.item() call", "Reading a number"])
    ]
    assert [each["rule"] for each in found] == ["scalar-read"] * 2
    assert found[0]["fingerprint"] == found[1]["fingerprint"]
    other = summary(log_with_a_break(tmp_path / "other.log", "Tensor.item() of a kind", "gb9999"))
    assert other["causes"][0]["rule"] == "unrecognised-break"


@pytest.mark.parametrize("program", advice.programs("reported", "made"), ids=repr)
def test_savings_add_up_to_no_more_than_the_run(program, summary):
    run = summary(stored.capture_of(program))
    assert sum(cause["saving"] or 0 for cause in run["causes"]) <= run["seconds"]


@pytest.mark.parametrize("name", json.loads((EARLIER / "fingerprints.json").read_text()))
def test_findings_match_across_releases(name, cli):
    old, new = EARLIER / f"{name}.jsonl.gz", stored.FOLDER / f"{name}.jsonl.gz"
    compared = cli("diff", "--json", old, new).json
    assert (compared["new_findings"], compared["gone_findings"]) == ([], [])
    # The upgrade step: the old capture, opened today, gives the fingerprints to accept.
    fingerprints = [
        each["fingerprint"] for each in cli("report", "--json", old).json["runs"][0]["causes"]
    ]
    assert len(fingerprints) == len(json.loads((EARLIER / "fingerprints.json").read_text())[name])
    (run,) = cli("report", "--json", new, "--accept", ",".join(fingerprints)).json["runs"]
    assert (run["causes"], len(run["accepted"])) == ([], len(fingerprints))


def test_pytorchs_specific_hints_are_shown_as_its_own(cli, summary, tmp_path):
    from torch._dynamo import graph_break_hints as general

    hints = ["Use a plain list,\nwhich can be traced.", *general.SUPPORTABLE, *general.FUNDAMENTAL]
    log = log_with_a_break(tmp_path / "job.log", "An odd container", "gb9999", hints)
    run = summary(log)
    assert run["causes"][0]["hints"] == ["Use a plain list, which can be traced."]
    assert not any(run["settings_to_paste"].values())
    said = cli("report", log).stdout.partition("PyTorch says (not checked for your job):")[2]
    assert "It cannot be traced" in said and "> Use a plain list" in said


def test_hints_reach_the_backend(bridge):
    torch.compile(lambda x: x.sin() + zlib.crc32(b""), backend="eager")(torch.ones(2))
    hints = [span.get("pt2.finding.hints", []) for span in bridge.received().named("pt2.finding")]
    assert any("custom operator" in hint for some in hints for hint in some)


@pytest.mark.parametrize(
    ("guard", "fails"),
    [
        (
            "32*L['x'].size()[0]*L['x'].size()[1] > 500  # conv(x)  # a.py:1 in f (b.py:2 in g)",
            True,
        ),
        ("2 <= L['x'].size()[0] and L['x'].size()[0] <= 3", False),
        ("(L['x'].size()[1] % 2) == 0", True),
        ("max(1, math.ceil(L['x'].size()[1] / 2)) != L['x'].size()[0]", True),
        ("L['x'].size()[0]**2 == 9", False),
        ("L['unknown'].size()[0] == 7", False),
        ("L['x'].size()[0] // 0 == 7", False),
        ("__import__('sys').exit() == 7", False),
        ("(1).__class__ == 7", False),
    ],
)
def test_a_guard_is_tried_on_other_sizes(guard, fails):
    assert condition_of(guard).fails_for({"L['x'].size()[0]": 3, "L['x'].size()[1]": 5}) is fails


def test_a_log_of_pytorch_2_5(summary):
    """It has a size that changes, a `print`, a `nonzero`, an `item`, and an error on line 10."""
    run = summary(FIXTURES / "torch-2.5.log.gz")
    assert run["counts"]["recompiles"] == 1
    rules = {"compile-error", "varying-shape", "log-call", "data-shape", "scalar-read"}
    assert {cause["rule"] for cause in run["causes"]} == rules
    assert run["causes"][0]["line"] == 10


def test_a_failure_has_the_line_in_the_logs_own_traceback(summary, tmp_path):
    log = Log()
    with log.compiling("0/0", fail_type="TorchRuntimeError", fail_reason="It failed"):
        stack = '   File "/job/model.py", line 7, in head\n    return x @ y\n'
        log.artifact("dynamo_error", f"Traceback\nIt failed\n\nfrom user code:\n{stack}")
    (cause,) = summary(log.save(tmp_path / "job.log"))["causes"]
    assert (cause["file"], cause["line"], cause["source"]) == ("/job/model.py", 7, "return x @ y")


@pytest.mark.parametrize("way", ["error", "fallback", "bypass"])
def test_one_command_that_fails_twelve_times_is_one_finding(way, summary, tmp_path):
    log = Log()
    for number in range(12):
        words = ["/usr/bin/gcc", f"/tmp/tmp{'abcde'[number % 5]}x/main.c", *["-I/usr/include"] * 40]
        reason = f"Command {str(words)!r} returned non-zero exit status 1."
        failure = {"fail_type": "BackendCompilerFailed", "fail_reason": reason}
        metrics = {} if way == "bypass" else failure | {"config_suppress_errors": way != "error"}
        with log.compiling(f"{number}/0", (f"f{number}", "/job/train.py", number + 1), **metrics):
            if way == "bypass":
                log.event("i", "fx_graph_cache_bypass", cache_bypass_reason=reason)
    (cause,) = summary(log.save(tmp_path / "job.log"))["causes"]
    assert "exit status 1" in cause["subject"] and ";" not in cause["subject"]
    assert ("suppress_errors" in cause["advice"]) == (way == "fallback")


def test_a_skipped_frame_is_not_told_of_a_setting_that_is_off(summary, tmp_path):
    log = Log().compile("0/0", 1, fail_type="Unsupported", fail_reason="generator")
    (cause,) = summary(log.save(tmp_path / "job.log"))["causes"]
    assert cause["rule"] == "suppressed-error" and "suppress_errors" not in cause["advice"]


def test_the_probe_of_the_cpu_is_named_and_not_charged_to_the_users_line(scenario, summary):
    recording = scenario("lazy_backward")
    probes = [e for span in recording.telemetry.spans for e in span.events_named("pt2.cpu_probe")]
    seconds, run = sum(each["pt2.cpu_probe.time"] for each in probes), summary(recording.capture)
    rows = {row["function"]: row["seconds"] for row in run["hot_functions"]}
    assert rows["Inductor's one-off probe of the CPU"] == pytest.approx(seconds) and seconds > 0
    assert sum(row["seconds"] for row in run["hot_functions"]) <= run["seconds"] + 1e-9
    assert "forward" not in rows or sys.version_info < (3, 11)  # each has its class


@pytest.mark.parametrize(("dtypes", "is_crowded"), [(6, True), (1, False)])
def test_a_limit_that_other_causes_fill_is_not_put_down_to_one(dtypes, is_crowded, bridge):
    scaled = torch.compile(lambda x, tag: x * len(tag), backend="eager")
    kinds = (torch.half, torch.double, torch.int32, torch.int64, torch.uint8, torch.int8)
    for kind in kinds[:dtypes]:
        scaled(torch.ones(2, dtype=kind), "")
    for length in range(9):
        scaled(torch.ones(2), "a" * length)
    first = otel_pt2.summary().to_dict()["causes"][0]
    assert (first["rule"], first["kind"]) == ("varying-value", "recompile_limit")
    assert ("recompile_limit" in first["advice"]) == is_crowded


def test_a_break_on_purpose_under_fullgraph_gets_a_cure(bridge):
    helper = torch.compiler.disable(lambda x: x.cos())
    with pytest.raises(torch._dynamo.exc.Unsupported):
        torch.compile(lambda x: helper(x.sin()), backend="eager", fullgraph=True)(torch.ones(2))
    (cause,) = otel_pt2.summary().to_dict()["causes"]
    assert "compile without fullgraph" in cause["advice"]


def test_the_weights_of_another_module_are_no_parameter_that_is_passed(bridge):
    class Scale(torch.nn.Module):
        def __init__(self, width):
            super().__init__()
            self.gain = torch.nn.Parameter(torch.ones(width))

        @torch.compile(backend="eager")
        def forward(self, x):
            return x * self.gain.sum()

    narrow, wide = Scale(2), Scale(3)
    for module, shape in ((narrow, (2, 2)), (wide, (2, 3)), (narrow, (2, 4))):
        module(torch.ones(shape))
    assert [cause["rule"] for cause in otel_pt2.summary().to_dict()["causes"]] == ["varying-shape"]


def test_a_break_without_an_explanation_has_its_kind_as_its_reason():
    text = "Graph Break Reason: In a call:\n\nNo fake kernel\n  Explanation:\n  Hint: none"
    assert reason_of(text) == "No fake kernel"
