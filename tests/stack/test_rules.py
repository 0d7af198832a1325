"""The shipped rules: made from the thresholds, tested by promtool, explained in the runbook."""

import re
import subprocess
import sys

import pytest
import yaml

from deploy.prometheus.generate_rules import RULES, THRESHOLDS, Thresholds, render
from deploy.stack import REPOSITORY
from tests.support.marks import thorough_except

pytestmark = pytest.mark.slow

RULE_TESTS = sorted(RULES.parent.glob("tests/*.yml"))
ALERTS = [
    rule["alert"]
    for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]
    if "alert" in rule
]


def test_shipped_rules_match_the_thresholds():
    assert RULES.read_text() == render(Thresholds.load())


@pytest.mark.parametrize(
    "path", thorough_except(RULE_TESTS, "compile_stuck", name=lambda path: path.stem)
)
def test_promtool_passes(built, path):
    promtool = subprocess.run(
        [built["promtool"], "test", "rules", path], capture_output=True, text=True, check=False
    )
    assert promtool.returncode == 0, promtool.stdout + promtool.stderr


@pytest.mark.parametrize("alert", ALERTS)
def test_promtool_sees_the_alert_fire_clear_and_stay_quiet(alert):
    histories = [
        [bool(check["exp_alerts"]) for check in case["alert_rule_test"]]
        for path in RULE_TESTS
        for case in yaml.safe_load(path.read_text())["tests"]
        if any(check["alertname"] == alert for check in case.get("alert_rule_test", ()))
    ]
    assert any(any(firing) and not firing[-1] for firing in histories)
    assert any(not any(firing) for firing in histories)


def test_a_file_of_thresholds_holds_only_what_it_changes(tmp_path):
    (tmp_path / "mine.yaml").write_text("{runbook_url: 'https://wiki/pt2', team_label: owner}")
    rules = render(Thresholds.load(tmp_path / "mine.yaml"))
    assert "runbook_url: https://wiki/pt2#pt2compilestuck" in rules
    assert '"team", "$1", "owner"' in rules


def test_runbook_has_one_entry_for_each_alert():
    runbook = (REPOSITORY / "docs/alerts.md").read_text()
    assert sorted(re.findall(r"^### (PT2\w+)$", runbook, re.MULTILINE)) == sorted(ALERTS)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"slow_compile_seconds": 200}, "slow_compile_seconds must be one of the buckets"),
        ({"window": 15}, "window is 15, not a duration"),
        ({"storm_recompiles": "8 or vector(1)"}, "storm_recompiles is '8 or vector(1)', not a"),
        ({"strom_recompiles": 8}, "unknown: strom_recompiles"),
        ({"grafana_url": "grafana:3000"}, "grafana_url is 'grafana:3000', not an absolute URL"),
        ({"team_label": "my.team"}, "team_label is 'my.team', not a label's name"),
        ({"silence": "1h"}, "silence must be shorter than window"),
    ],
)
def test_a_bad_threshold_is_named(tmp_path, change, cause):
    thresholds = tmp_path / "thresholds.yaml"
    thresholds.write_text(yaml.safe_dump(yaml.safe_load(THRESHOLDS.read_text()) | change))
    options = ["--thresholds", thresholds, "--output", tmp_path / "rules.yml"]
    generator = subprocess.run(
        [sys.executable, "-m", "deploy.prometheus.generate_rules", *options],
        cwd=REPOSITORY,
        capture_output=True,
        text=True,
        check=False,
    )
    assert generator.returncode == 2
    assert cause in generator.stderr
    assert not (tmp_path / "rules.yml").exists()
