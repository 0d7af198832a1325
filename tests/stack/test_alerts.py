"""Real jobs make each alert fire in a real Prometheus, and healthy ones make none fire."""

import os
from urllib.parse import parse_qs, urlsplit

import pytest

from deploy.stack.client import wait_for
from otel_pt2.desk.backend.alerts import alerts
from otel_pt2.desk.backend.promql import SIZE
from tests.stack.dashboards import BOARDS
from tests.stack.fleet import HOST, LIMITS, ODD_NAME, PATIENCE

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("fleet")]

# The team whose job fires each, and what its description says.
EXPECTED = {
    "PT2CompileSlow": ("uneven", f"train run uneven rank 1 on {HOST}: 1 compile(s) over 30 s"),
    "PT2CompileStuck": ("uneven", f"train run uneven rank 1 on {HOST}: "),
    "PT2RankSlow": ("uneven", f"train run uneven rank 1 on {HOST}: "),
    "PT2RankMissing": ("uneven", "train run uneven: 1 rank(s) missing. Rank 2 has not been heard"),
    "PT2RanksDiffer": ("uneven", "forward compile(s), unlike the median rank."),
    "PT2DiedWhileCompiling": ("killed", f" Rank 2 on {HOST} failed first."),
    "PT2LateRecompile": (
        "late",
        f"shop/{ODD_NAME} on {HOST}: 1 late compile(s) in the last 20s, for",
    ),
    "PT2RecompileStorm": ("storm", f"train run storm on {HOST}: 9 compiles"),
    "PT2RecompileLimitHit": ("limited", f"train run limited on {HOST}: 1 limit hit(s)"),
    "PT2CompileFailed": ("failing", f"train run failing on {HOST}: 3 failed compile(s)"),
    "PT2BridgeLosingData": ("lossy", "train run lossy: "),
    "PT2CacheHitRateCollapsed": ("vision", "train run vision cold: 0% of lookups hit"),
    "PT2AlwaysCold": ("replica", "replica had no warm start within 7d. A shared cache would"),
    "PT2CompileTimeRegressed": ("vision", "train run vision cold: "),
}


def fired(fleet, name, more=""):
    team, text = EXPECTED[name]

    def found():
        ours = (each for each in fleet.fired if (each["alertname"], each["team"]) == (name, team))
        return [
            each for each in ours if text in each["description"] and more in each["description"]
        ]

    return wait_for(f"{name} to say {text!r} and {more!r}", found, PATIENCE / 4)[0]


def test_only_the_alerts_that_need_a_gpu_or_a_broken_backend_have_no_job():
    played = {*EXPECTED, "PT2RestartLoop", "PT2Paged"}  # in test_endings.py and test_pager.py
    left = {alert.name for alert in alerts(LIMITS)} - played
    assert left == {"PT2CudaGraphsLost", "PT2FleetSilent", "PT2MetricsMisnamed"}


@pytest.mark.parametrize("name", EXPECTED)
def test_alert_fires_with_its_namespace_and_its_runbook(fleet, name):
    alert = fired(fleet, name)
    assert alert["namespace"] == ("shop" if name == "PT2LateRecompile" else "ml")
    link, runbook = urlsplit(alert["runbook_url"]), BOARDS["runbook"]
    assert (link.scheme, link.path) == ("http", f"/d/{runbook['uid']}")
    titles = {f"viewPanel={panel['id']}": panel["title"] for panel in runbook["panels"]}
    assert titles[link.query] == name


def test_an_alert_links_to_its_run_whatever_the_name(fleet):
    link = urlsplit(fired(fleet, "PT2LateRecompile")["dashboard_url"])
    assert (link.scheme, link.path) == ("http", f"/d/{BOARDS['run']['uid']}")
    assert parse_qs(link.query) == {"var-job": [f"shop/{ODD_NAME}"]}


def test_an_alert_names_the_costliest_finding(fleet):
    finding = max(fleet.capture("storm").named("pt2.finding"), key=lambda s: s["pt2.finding.time"])
    place = f"{os.path.basename(finding['code.file.path'])}:{finding['code.line.number']}"
    rule = finding["pt2.finding.rule"]
    assert fired(fleet, "PT2RecompileStorm", f" Costliest finding: {rule} at {place}.")


def test_the_cache_alert_says_that_the_cache_was_lost(fleet):
    assert fired(fleet, "PT2CacheHitRateCollapsed", "so the cache was lost.")


def test_one_warm_start_clears_the_alert_for_a_job_that_was_always_cold(fleet):
    fired(fleet, "PT2AlwaysCold")
    assert fleet.wait_for('absent(ALERTS{alertname="PT2AlwaysCold"})')


def test_one_late_compile_is_no_storm(fleet):
    fired(fleet, "PT2LateRecompile")
    assert fleet.ever_raised("late") == {"PT2LateRecompile"}


def test_a_stuck_compiles_stack_is_in_jaeger(fleet):
    stalls = [span for span in fleet.jaeger.spans("train") if span["operationName"] == "pt2.stall"]
    assert any("fleet_job.py" in span["tags"]["code.stacktrace"] for span in stalls)


def test_a_rolling_restart_of_replicas_that_warm_up_ten_sizes_fires_nothing(fleet):
    recompiles = 'max_over_time(instance:pt2_recompiles:new{team="serving"}[1h])'
    assert fleet.prometheus.values(recompiles) == [9] * 4
    fleet.wait_for(f'count({SIZE}{{team="serving"}}) == 2')  # the old two are forgotten
    assert fleet.ever_raised("serving") == set()


def test_another_teams_runs_of_the_same_name_are_no_baseline(fleet):
    fleet.wait_for('count_over_time(run:pt2_cache_hits:ratio{team="speech"}[1h]) > 2')
    assert fleet.prometheus.values('job:pt2_cache_hits:usual{job="train", team="vision"}') == [1]
    assert fleet.ever_raised("speech") == set()


def test_no_rule_ever_failed(fleet):
    assert "Evaluating rule failed" not in fleet.prometheus_log.read_text()
    assert not [each for each in fleet.fired if "error expanding" in str(each)]
