"""Whom the real Alertmanager tells of each ending, on the shipped routes."""

import socket

import pytest

from deploy.stack.client import wait_for
from tests.stack.fleet import PATIENCE

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("endings")]

RANK_1 = f"ank 1 on {socket.gethostname()}"


def told(ended, team):
    """After long enough for a ticket that had not been inhibited."""
    wait_for(f"{team}'s notification", lambda: [n for n in ended.sent if n.team == team], PATIENCE)
    ended.wait_until_silent("stuck", 40)  # the last job to end
    return [each for each in ended.sent if each.team == team]


@pytest.mark.parametrize(
    ("team", "alert", "words"),
    [
        ("raising", "PT2RankMissing", RANK_1),
        ("stuck", "PT2CompileStuck", RANK_1),
        ("looping", "PT2RestartLoop", "3 starts in a row"),
    ],
)
def test_an_incident_pages_once_and_files_no_ticket(ended, team, alert, words):
    page, *others = told(ended, team)
    assert (page.receiver, page.names, others) == ("pager", [alert], [])
    assert words in page.text and "ank 0" not in page.text


def test_a_stuck_job_and_its_cancel_raised_alerts_that_were_held_back(ended):
    told(ended, "stuck")
    assert {"PT2RankSlow", "PT2DiedWhileCompiling"} <= ended.ever_raised("stuck")


def test_a_cancelled_array_is_one_ticket_that_names_each_task(ended):
    (ticket,) = told(ended, "array")
    assert (ticket.receiver, ticket.names) == ("tickets", ["PT2DiedWhileCompiling"] * 2)
    assert "run 51 (array task 50_1)" in ticket.text and "run 52 (array task 50_2)" in ticket.text


def test_only_those_incidents_page(ended):
    assert [each.receiver for each in told(ended, "oom")] == ["tickets"]
    paged = {each.team for each in ended.sent if each.receiver == "pager"}
    assert paged <= {"raising", "stuck", "looping"}
