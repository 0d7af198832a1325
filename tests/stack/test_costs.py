"""Each number on the cost dashboard, against what the jobs wrote into their own captures."""

import os
import re
import statistics
import time
from urllib.parse import parse_qs, urlsplit

import pytest
from pytest import approx

from deploy.stack.client import wait_for
from tests.stack.dashboards import BOARDS, TARGETS, filled_in, label_values
from tests.stack.fleet import NEW_PYTORCH, compile_seconds

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("fleet")]

WEEK = 7 * 24 * 3600
HOUR = 3600


@pytest.fixture(scope="module", autouse=True)
def evaluated(fleet):
    """The rules have seen the last of what the jobs sent."""
    fleet.wait_for(f"max(timestamp(instance:pt2_spent_seconds:sum)) > {time.time() + 2}")


def panel(fleet, title, **labels):
    """The values in a panel's rows, or in its weekly bars, that have these labels."""
    target = TARGETS[f"cost: {title}"]
    query = filled_in(target["expr"])
    if target["instant"]:
        found = fleet.prometheus.query(query)
    else:
        this_week = time.time() // WEEK * WEEK  # Grafana rounds a range down to its steps
        steps = {"start": this_week - 4 * WEEK, "end": this_week, "step": WEEK}
        result = fleet.prometheus.api("query_range", query=query, **steps)["result"]
        found = [(each["metric"], float(bar)) for each in result for _, bar in each["values"]]
    return [value for row, value in found if labels.items() <= row.items()]


def seconds(fleet, title, **labels):
    return sum(panel(fleet, title, **labels)) * HOUR


@pytest.mark.parametrize(
    "title", ["Lost to compiling", "Accelerator-hours lost, by week", "Costliest runs"]
)
class TestLost:
    def test_every_rank_waits_for_the_slowest(self, fleet, title):
        slowest = max(compile_seconds(fleet.capture(f"uneven {rank}")) for rank in (0, 1))
        assert seconds(fleet, title, team="uneven") == approx(3 * slowest)

    def test_a_killed_compile_counts_on_every_rank(self, fleet, title):
        least, most = fleet.killed_age
        (age,) = fleet.prometheus.values('pt2_compile_active_age_seconds{pt2_job_id="killed"}')
        assert least <= age <= most
        assert seconds(fleet, title, team="killed") == approx(8 * age)

    def test_replicas_add_up(self, fleet, title):
        replicas = [fleet.capture(f"serving {number}") for number in range(4)]
        assert seconds(fleet, title, team="serving") == approx(sum(map(compile_seconds, replicas)))

    def test_two_teams_with_one_job_name_pay_their_own(self, fleet, title):
        runs = {"vision": ["local", "remote", "cold"], "speech": ["cold"]}
        for team, names in runs.items():
            spent = sum(compile_seconds(fleet.capture(f"{team} {name}")) for name in names)
            assert seconds(fleet, title, team=team) == approx(spent)


@pytest.mark.parametrize("title", ["Time to the first step", "Time to the first step, by week"])
def test_time_to_the_first_step_is_the_median_run_by_its_slowest_rank(fleet, title):
    def startup(name):
        (span,) = fleet.capture(name).named("pt2.startup")
        return span.seconds

    median = statistics.median(startup(f"upgraded {number}") for number in (1, 2, 3))
    assert panel(fleet, title, team="upgraded") == [approx(median)]
    slowest = max(startup("uneven 0"), startup("uneven 1"))
    assert panel(fleet, title, team="uneven") == [approx(slowest)]


def costliest_finding(fleet, *names):
    """Its labels, and its seconds over these processes."""
    captures = [fleet.capture(name) for name in names]
    found = (s for s in captures[0].named("pt2.finding") if s["pt2.finding.verdict"] == "fix")
    span = max(found, key=lambda each: each["pt2.finding.time"])
    key, file = span["pt2.finding.fingerprint"], os.path.basename(span["code.file.path"])
    labels = {
        "pt2_finding_rule": span["pt2.finding.rule"],
        "pt2_finding_fingerprint": key,
        "pt2_finding_place": f"{file}:{span['code.line.number']}",
    }
    spent = sum(each.total("pt2.finding.time", fingerprint=key) for each in captures)
    assert 0 < spent <= sum(map(compile_seconds, captures))
    return labels, spent


def test_a_finding_costs_its_time_on_every_rank_by_line(fleet):
    labels, spent = costliest_finding(fleet, "uneven 0")
    assert seconds(fleet, "Costliest findings", team="uneven", **labels) == approx(3 * spent)
    labels, spent = costliest_finding(fleet, "storm")
    assert seconds(fleet, "Costliest findings", team="storm", **labels) == approx(spent)


@pytest.mark.parametrize("title", ["Costliest findings", "Costliest runs"])
def test_a_row_links_to_its_run_over_a_time_that_tempo_will_search(fleet, title):
    (table,) = (each for each in BOARDS["cost"]["panels"] if each["title"] == title)
    (job,) = (o for o in table["fieldConfig"]["overrides"] if o["matcher"]["options"] == "job")
    rows = fleet.prometheus.query(filled_in(table["targets"][0]["expr"]))
    row = next(row for row, _ in rows if row["team"] == "storm")
    link = job["properties"][0]["value"][0]["url"]
    link = parse_qs(
        urlsplit(re.sub(r"\${__data.fields.(\w+).*?}", lambda f: row[f[1]], link)).query
    )
    assert (link["var-job"], link["var-run"]) == (["train"], ["storm"])
    start, end = (int(link[name][0]) * 10**6 for name in ("from", "to"))
    assert all(start < span.start <= span.end < end for span in fleet.capture("storm").spans)
    assert end - start < 168 * HOUR * 10**9


def test_the_weekly_findings_are_the_five_costliest(fleet):
    weekly = panel(fleet, "Accelerator-hours of the costliest findings, by week")
    assert sorted(weekly, reverse=True) == approx(panel(fleet, "Costliest findings")[:5])


@pytest.mark.parametrize("title", ["Saved by caches", "Accelerator-hours saved by caches, by week"])
@pytest.mark.parametrize("cache", ["local", "remote"])
def test_each_cache_saved_what_pytorch_said_of_its_hits(fleet, title, cache):
    (root,) = fleet.capture(f"vision {cache}").roots("forward")
    assert any(name.endswith("_remote.hit") for name in root.attributes) == (cache == "remote")
    assert seconds(fleet, title, team="vision", cache=cache) == approx(root["pt2.cache.time_saved"])


def test_an_upgrade_is_compared_with_the_same_jobs_earlier_runs(fleet):
    *old, new = (compile_seconds(fleet.capture(f"upgraded {number}")) for number in (1, 2, 3))
    latest = {"team": "upgraded", "pt2_torch_version": NEW_PYTORCH, "cache": "cold"}
    title = "Latest PyTorch against earlier ones"
    assert panel(fleet, title) == panel(fleet, title, **latest)
    assert panel(fleet, title) == [approx(new / statistics.median(old))]
    assert panel(fleet, "Compile time by PyTorch version, by week", **latest) == [approx(new)]


def test_warm_runs_are_kept_apart_from_cold_ones(fleet):
    title = "Compile time by PyTorch version, by week"
    *warm, cold = (
        compile_seconds(fleet.capture(f"vision {name}")) for name in ("local", "remote", "cold")
    )
    assert panel(fleet, title, team="vision", cache="warm") == [approx(statistics.median(warm))]
    assert panel(fleet, title, team="vision", cache="cold") == [approx(cold)]


@pytest.mark.parametrize(("label", "choice"), [("team", "vision"), ("namespace", "ml")])
def test_variable_has_choices(fleet, label, choice):
    assert choice in label_values(fleet.prometheus, f"cost: {label}")


def cold_seconds(fleet, name):
    """The stages that the warm start shows a hit to leave out."""
    stages = ("aot_autograd", "inductor", "kernel_compile")
    roots = fleet.capture(f"replica {name}").roots()
    return sum(root.get(f"pt2.compile.stage_time.{s}", 0) for root in roots for s in stages)


def test_a_shared_cache_would_have_saved_the_second_and_third_cold_start(fleet):
    repeated = cold_seconds(fleet, "second") + cold_seconds(fleet, "third")
    assert panel(fleet, "Compiled cold again", team="replica") == [approx(repeated / HOUR)]
    for name in ("first", "second", "third", "changed", "warm"):
        states = {root["pt2.compile.cache"] for root in fleet.capture(f"replica {name}").roots()}
        assert states == {"warm" if name == "warm" else "cold"}


def test_each_miss_has_its_reason(fleet):
    rows = fleet.prometheus.query(filled_in(TARGETS["cost: Why starts were cold"]["expr"]))
    own = [(row, hours) for row, hours in rows if row["team"] == "replica"]
    reasons = {"first": "first", "second": "lost_cache", "third": "lost_cache"}
    reasons["changed"] = "changed_environment"
    assert sorted((row["pt2_job_id"], row["miss"], hours * HOUR) for row, hours in own) == sorted(
        (f"replica {name}", why, approx(cold_seconds(fleet, name))) for name, why in reasons.items()
    )
    assert len({row["pt2_startup_graphs"] for row, _ in own}) == 1


def test_a_warm_start_has_the_digests_of_the_cold_one_and_a_start_adds_two_series(fleet):
    def series(name):
        selector = f'{{pt2_job_id="replica {name}", pt2_startup_graphs!=""}}'
        return fleet.prometheus.api("series", **{"match[]": selector})

    digests = {
        (each["pt2_startup_graphs"], each["pt2_startup_environment"])
        for name in ("first", "warm")
        for each in series(name)
    }
    assert len(digests) == 1
    assert [len(series(name)) for name in ("first", "second", "warm", "changed")] == [2] * 4


def test_the_setting_that_changed_reaches_the_backend_with_no_earlier_capture(fleet):
    def subjects():
        traces = fleet.jaeger.traces("replica", {"pt2.finding.rule": "cache-key-changed"})
        return str(traces) if traces else None

    found = wait_for("the finding", subjects, 60)
    assert "inductor_config[aggressive_fusion] (False before, True now)" in found
