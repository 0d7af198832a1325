"""Hundreds of made-up runs, replayed through the shipped rules by promtool."""

import json
import subprocess

import pytest

from deploy.prometheus.generate_rules import RULES
from tests.stack import simulation
from tests.stack.simulation import MINUTE, STEP

pytestmark = pytest.mark.slow

# A death is only a ticket, but is held to the same standard. A requeue gives a run another id.
PAGES = (
    'label_replace(ALERTS{alertname=~"PT2(Died.*|RestartLoop|CompileStuck|RankMissing)",'
    ' alertstate="firing"},'
    ' "run", "$1", "pt2_job_id", "([^-]+).*")'
)
FALSE_PAGES = f"{PAGES} unless on (alertname, run) may_fire"
MISSED_PAGES = f"must_fire unless on (alertname, run) {PAGES}"


def replay(built, folder, runs, expected, outage=range(0)):
    """`expected` gives, for each query, the alerts that it must find at one time or another."""
    end = max(process.end for run in runs for process in run.processes) + 30 * MINUTE
    checks = []
    for query, alerts in expected.items():
        by = "alertname" if alerts else "alertname, run, story"
        checks.append(
            {
                "expr": f"group by ({by}) (count_over_time(({query})[{end}s:1m]))",
                "eval_time": f"{end}s",
                "exp_samples": [{"labels": f'{{alertname="{a}"}}', "value": 1} for a in alerts],
            }
        )
    series = list(simulation.input_series(runs, outage))
    test = {"interval": f"{STEP}s", "input_series": series, "promql_expr_test": checks}
    (folder / "test.yml").write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
    command = [built["promtool"], "test", "rules", folder / "test.yml"]
    promtool = subprocess.run(command, capture_output=True, text=True, check=False)
    assert promtool.returncode == 0, promtool.stdout + promtool.stderr


@pytest.mark.thorough
@pytest.mark.longest
def test_500_runs_get_every_page_that_they_deserve_and_no_other(built, tmp_path):
    critical = [simulation.DIED, simulation.LOOP, simulation.STUCK, simulation.MISSING]
    expected = {FALSE_PAGES: [], MISSED_PAGES: [], "must_fire": critical}
    replay(built, tmp_path, simulation.simulate(500, seed=1), expected)


@pytest.mark.thorough
def test_an_outage_of_the_collector_pages_for_no_healthy_run(built, tmp_path):
    runs = [run for run in simulation.simulate(300, seed=2) if not run.truths]
    outage = range(30 * MINUTE, 40 * MINUTE)
    starts = [(each.start, each.compiled) for run in runs for each in run.processes]
    assert any(start < outage.start < end for start, end in starts)
    warnings = 'ALERTS{alertname="PT2FleetSilent"}'
    replay(built, tmp_path, runs, {PAGES: [], warnings: ["PT2FleetSilent"]}, outage)
