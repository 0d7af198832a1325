"""How a real job ended decides who is paged, and what it cost, in a real Prometheus."""

import re

import pytest
from pytest import approx

from deploy.stack.client import wait_for
from tests.stack.dashboards import TARGETS, filled_in
from tests.stack.endings import JOB, KILLED_AT
from tests.stack.fleet import HOST, PATIENCE, compile_seconds

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("endings")]

MARGIN = KILLED_AT / 5 + 2  # as docs/alerts.md states it


def rows(ended, title, run, **labels):
    found = ended.prometheus.query(filled_in(TARGETS[title]["expr"], run=run))
    return [(row, value) for row, value in found if labels.items() <= row.items()]


def costs(ended, run):
    """In seconds, on each of the three dashboards."""
    ((_, own),) = rows(ended, "run: Compile time", run)
    ((_, fleets),) = rows(ended, "fleet: Compile time of the slowest rank", run, pt2_job_id=run)
    ((_, hours),) = rows(ended, "cost: Costliest runs", run, pt2_job_id=run)
    return own, fleets, hours * 3600


def description(ended, team, alert):
    def latest():
        ours = [each for each in ended.prometheus.alerts("train") if each["state"] == "firing"]
        wanted = {"team": team, "alertname": alert}
        return [each for each in ours if wanted.items() <= each["labels"].items()]

    (found,) = wait_for(f"{alert} for {team}", latest, PATIENCE)
    return found["annotations"]["description"]


@pytest.mark.parametrize("name", ["pool", "exit"])
def test_a_process_that_vanishes_just_after_its_compile_pages_nobody(ended, name):
    ended.wait_until_silent(name)
    told = f'max_over_time(pt2_compile_active_age_seconds{{pt2_job_id="{name}"}}[1h])'
    assert ended.prometheus.values(told)[0] >= 1
    assert (
        ended.prometheus.values(f'last_over_time(pt2_process_end{{pt2_job_id="{name}"}}[1h])') == []
    )
    assert ended.ever_raised(name) == set()


def test_a_rank_that_has_finished_is_not_missing(ended):
    ended.wait_for('time() - rank:pt2_finished:timestamp{team="uploading", pt2_rank="1"} > 17')
    assert ended.prometheus.values('run:pt2_ranks:live{team="uploading"}') == [1]
    assert not ended.prometheus.values('ALERTS{team="uploading"}')
    assert not [each for each in ended.fired if each["team"] == "uploading"]


def test_a_rank_that_raised_is_missing(ended):
    ended.wait_for('time() - instance:pt2_heard:timestamp{team="raising", pt2_rank="1"} > 14')
    expected = f"train run raising: 1 rank(s) missing. Rank 1 on {HOST} went silent."
    assert description(ended, "raising", "PT2RankMissing") == expected


def test_a_death_clears_once_the_run_goes_on_and_costs_the_same_everywhere(ended):
    ended.wait_until_silent("preempted")
    assert ended.ever_raised("preempted") == {"PT2DiedWhileCompiling"}
    assert ended.alerting("preempted") == set()
    killed, restarted = (ended.capture(f"preempted {number}") for number in (0, 1))
    (age,) = ended.prometheus.values('pt2_compile_active_age_seconds{pt2_job_id="preempted"} > 0')
    spent = compile_seconds(killed) + age + compile_seconds(restarted)
    assert costs(ended, "preempted") == approx([spent] * 3)


def test_the_third_start_that_a_handler_ends_pages_until_one_gets_through(ended):
    assert ended.after_starts == [set(), set(), {"PT2RestartLoop"}]
    expected = "train run 43-requeue2: 3 starts in a row ended in mid-compile."
    assert description(ended, "looping", "PT2RestartLoop").startswith(expected)
    ended.get_through()
    wait_for("the alert to clear", lambda: not ended.alerting("looping"), PATIENCE)


def test_mpirun_under_slurm_is_one_run(ended):
    ended.wait_for('count(instance:pt2_compile_seconds:sum{team="mpirun"}) == 2')
    ((labels, live),) = ended.prometheus.query('run:pt2_ranks:live{team="mpirun"}')
    slowest = max(compile_seconds(ended.capture(f"mpirun {rank}")) for rank in (0, 1))
    assert (live, ended.alerting("mpirun")) == (2, set())
    assert costs(ended, labels["pt2_job_id"]) == approx([slowest, slowest, 2 * slowest])


def test_a_batch_script_is_one_process_however_many_tasks_it_may_start(ended):
    ((labels, size),) = ended.prometheus.query('pt2_job_size{pt2_job_id="41"}')
    assert (size, labels.get("pt2_rank")) == (1, None)
    assert costs(ended, "41") == approx([compile_seconds(ended.capture("sbatch"))] * 3)


@pytest.mark.parametrize(
    ("name", "alerts"), [("cheap", set()), ("expected", set()), ("costly", {"PT2LateRecompile"})]
)
def test_a_late_compile_warns_only_if_it_is_costly_and_unexpected(ended, name, alerts):
    ended.wait_until_silent(name)
    assert ended.prometheus.values(f'instance:pt2_late_compiles:new{{team="{name}"}}') == [1]
    assert ended.ever_raised(name) == alerts


def test_a_killed_compile_has_its_age_its_function_and_its_phase(ended):
    ended.wait_until_silent("oom")
    line = JOB.read_text().splitlines().index("def double(x):") + 1
    place = f"{JOB.name}:{line}"
    said = re.fullmatch(
        rf"train run oom: last heard from ([\d.]+)s into a compile. "
        rf"It was in `compile double` \({place}\), phase backend_compile. "
        rf"It ran on {re.escape(HOST)}.",
        description(ended, "oom", "PT2DiedWhileCompiling"),
    )
    ((row, age),) = rows(ended, "run: Compiles that did not end", "oom")
    assert float(said[1]) == approx(age, abs=0.01)
    assert age == approx(KILLED_AT, abs=MARGIN)
    assert list(row.values()) == ["compile double", place, "backend_compile"]
    assert costs(ended, "oom") == approx([age + compile_seconds(ended.capture("oom"))] * 3)


def test_no_rule_ever_failed(ended):
    assert "Evaluating rule failed" not in ended.prometheus_log.read_text()
