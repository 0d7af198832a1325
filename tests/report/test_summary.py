"""The causes, their costs and their order, and the rest of the summary."""

import re
import shlex
import sys

import pytest

from otel_pt2.desk.cli.report import summarize
from tests.support import jobs
from tests.support.handmade import START, Log

LIBRARY = "/env/lib/python3.11/site-packages/library/model.py"
RESIZED = "0/0: tensor 'x' size mismatch at index 0. expected 2, actual 3"


def line_of(program, text):
    lines = (jobs.PROGRAMS / f"{program}.py").read_text().splitlines()
    return [number for number, line in enumerate(lines, 1) if text in line]


def costs(run):
    return [(cause["kind"], pytest.approx(cause["seconds"])) for cause in run["causes"]]


@pytest.fixture(params=["capture", "trace"])
def of_scenario(request, scenario, summary):
    return lambda name: summary(getattr(scenario(name), request.param))


def test_each_break_is_charged_the_frames_that_it_split_off(of_scenario):
    run = of_scenario("graph_breaks")
    charged = {
        cause["line"]: [run["compiles"][number]["id"] for number in cause["compiles"]]
        for cause in run["causes"] + run["expected"]
    }
    in_helper, in_loop = line_of("graph_breaks", "graph_break()")
    assert charged == {
        in_helper: ["0/0", "1/0", "2/0", "3/0"],
        line_of("graph_breaks", 'print(end="")')[0]: ["3/0", "4/0"],
        line_of("graph_breaks", "if x.sum()")[0]: ["4/0", "5/0"],
        in_loop: ["6/0"],
    }
    assert run["counts"]["graph_breaks"] == 4


def test_each_kind_of_recompile_has_its_rule(of_scenario):
    run = of_scenario("recompiles")
    findings = run["causes"] + run["expected"]
    assert {finding["rule"]: finding["compiles"] for finding in findings} == {
        "planned-sizes": [1],
        "varying-stride": [2],
        "varying-tensor-kind": [3, 4, 5],
        "varying-number": [6],
        "varying-type": [7],
        "new-object": [8],
        "train-and-eval": [9],
    }


def test_the_recompile_limit_joins_the_cause_of_the_recompiles(of_scenario):
    (cause,) = of_scenario("recompile_limit")["causes"]
    assert (cause["kind"], cause["compiles"]) == ("recompile_limit", [0, 1, 2])


def test_the_function_that_slept_is_the_hottest(scenario, summary, cli):
    capture, (line,) = scenario("stall").capture, line_of("stall", "time.sleep")
    (slept,) = [row for row in summary(capture)["hot_functions"] if row["line"] == line]
    (phase,) = scenario("stall").telemetry.named("backend_compile")
    assert slept["function"] == "sleepy_backend"
    assert 1.5 < slept["seconds"] <= phase.seconds
    section = cli("report", capture).stdout.partition("Where the time goes")[2].partition("\n\n")[0]
    assert re.search(rf"sleepy_backend +\S*stall.py:{line}", section)
    assert summary(scenario("stall").trace)["hot_functions"] == []


def test_the_odd_rank_is_named(of_scenario):
    run = of_scenario("ddp")
    (difference,) = [d for d in run["rank_differences"] if "recompiles" in d["description"]]
    assert difference["ranks"] == [1]
    assert re.fullmatch(
        r"2 recompiles of \S*forward \(shape\), against 0 on rank 0", difference["description"]
    )
    findings = run["causes"] + run["expected"]
    assert [cause["ranks"] for cause in findings if cause["kind"] == "recompile"] == [[1]]


def test_failures_and_slower_code_are_causes(scenario, summary):
    def kinds(name):
        return sorted(cause["kind"] for cause in summary(scenario(name).capture)["causes"])

    assert kinds("failures") == ["error", "error", "error", "fallback", "not_compiled"]
    assert "missed_reinplace" in kinds("missed_reinplace")
    assert "cudagraph_skip" in kinds("cudagraph_static_inputs")


@pytest.mark.parametrize("name", ["lazy_backward", "custom_phase"])
def test_time_adds_up_to_the_top_level_roots(name, scenario, summary):
    roots = [root for root in scenario(name).telemetry.all_roots() if not root.parent_id]
    wall = sum(root.seconds - root.get("pt2.compile.idle_time", 0) for root in roots)
    run = summary(scenario(name).capture)
    assert run["seconds"] == pytest.approx(wall) == sum(run["stages"].values())


def library_model():
    """As a language model's step: an `.item()` deep in the library, then a new input length."""
    log = Log()
    read = (LIBRARY, 500, "Unsupported Tensor.item() call")
    for version, reason in enumerate([None, RESIZED]):
        shared = {"caller": 66, "reason": reason}
        log.compile(
            f"0/{version}", 1, code=("wrapper", LIBRARY, 1), breaks_at=read, wasted=2, **shared
        )
        log.compile(
            f"1/{version}", 40, code=("forward", LIBRARY, 90), breaks_at=read, wasted=3, **shared
        )
        log.compile(f"2/{version}", 5, code=("loss", LIBRARY, 700), **shared)
    log.stamp = "1/1"
    log.timed("entire_backward_compile", 7)
    log.stamp = None
    return log.compile("3/0", 9, code=("other_model", LIBRARY, 900), caller=70)


def test_the_cost_rule(summary, tmp_path):
    run = summary(library_model().save(tmp_path / "job.log"))
    assert costs(run) == [("recompile", 3 + 43 + 5 + 7), ("graph_break", 2 * (2 + 43 + 5) + 7)]
    recompile, graph_break = run["causes"]
    assert recompile["saving"] is None  # a log does not show what a dynamic compile would cost
    assert graph_break["saving"] > 2 * (2 + 3)  # what was thrown away
    assert graph_break["where"] == recompile["where"] == "/job/train.py:66"
    assert graph_break["origin"] == "library/model.py:500"
    assert graph_break["effect"] == "The break turns 2 compiles into 6."
    assert recompile["effect"] == "1 call set off 3 recompiles."


def test_a_break_at_the_end_of_a_function_is_cheap(summary, tmp_path):
    resume = ("torch_dynamo_resume_in_step_at_19", "/job/train.py", 19)
    log = Log().compile("0/0", 60, breaks_at=("/job/train.py", 19), wasted=2)
    log.compile("1/0", 1, code=resume).compile("2/0", 30, code=("evaluate", "/job/train.py", 40))
    log.compile("2/1", 20, code=("evaluate", "/job/train.py", 40), reason=RESIZED)
    assert costs(summary(log.save(tmp_path / "job.log"))) == [("recompile", 20), ("graph_break", 3)]


def test_a_job_costs_what_its_slowest_rank_does(summary, tmp_path):
    for rank in range(6):
        log = Log(pid=rank, rank=rank).compile("0/0", 9 if rank == 2 else 1)
        log.compile("0/1", 1 + rank / 10, reason=RESIZED).save(tmp_path / f"{rank}.log")
    run = summary(tmp_path)
    assert (run["slowest_rank"], run["seconds"]) == (2, pytest.approx(10.2))
    assert costs(run) == [("recompile", 1.5)]
    assert run["rank_differences"] == [
        {"ranks": [2], "description": "compiled for up to 10.2 s, against a median of 2.3 s"}
    ]


def test_the_terminal_summary(cli, tmp_path):
    text = cli("report", library_model().save(tmp_path / "job.log")).stdout
    assert text.startswith("train: 8 compiles (7 forward, 1 backward) took 118 s\n")
    for line in (
        r"1\. wrapper recompiles: the size of x varies \[varying-shape\]",
        r"at /job/train\.py:66, inside library/model\.py:500 \(fingerprint [0-9a-f]{12}\)",
        r"dynamo +111 s +94%  #{28}",
        r"43\.0 s  forward \[1/1, recompile\] +library/model\.py:90",
    ):
        assert re.search(rf"(?m)^ +{line}$", text), line


def test_the_summary_of_run_says_how_to_open_the_page(scenario):
    folder = scenario("graph_breaks").capture
    assert f"otel-pt2 report {shlex.quote(str(folder))} --html report.html" in summarize(folder)


def test_the_json_has_the_documented_fields(cli, tmp_path):
    for rank in (0, 1):
        log = library_model() if rank else Log(pid=1, start=START).compile("0/0", 1)
        log.rank = rank
        with log.compiling("9/0"):
            log.event("i", "fx_graph_cache_miss", key=f"key{rank}")
        log.save(tmp_path / f"{rank}.log")
    documented = set(re.findall(r"`(\w+)`", (jobs.ROOT / "docs/reference/files.md").read_text()))
    for document in (
        cli("report", "--json", tmp_path).json,
        cli("diff", "--json", *sorted(tmp_path.iterdir()), "--fail-on", "time").json,
    ):
        assert document["version"] == 1
        assert set(field_names(document)) <= documented


def field_names(node):
    for item in node if isinstance(node, list) else ():
        yield from field_names(item)
    for name, value in node.items() if isinstance(node, dict) else ():
        yield name
        if name == "env":  # its keys are variables
            continue
        if not isinstance(value, dict) or name not in ("stages", "kinds", "results"):
            yield from field_names(value)


@pytest.mark.parametrize(
    ("words", "banned"),
    [
        (["report", "job.log", "--html", "page.html"], {"torch", "opentelemetry", "google"}),
        (["diff", "job.log", "job.log"], {"torch", "opentelemetry", "google"}),
        (["replay", "job.log", "--capture", "out"], {"torch"}),
    ],
)
def test_what_a_command_imports(words, banned, tmp_path):
    library_model().save(tmp_path / "job.log")
    done = jobs.run([sys.executable, "-X", "importtime", "-m", "otel_pt2", *words], cwd=tmp_path)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.returncode == 0 and "otel_pt2" in imported
    assert not imported & banned
