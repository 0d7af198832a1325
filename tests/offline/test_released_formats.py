"""What each release stored opens whole, and its JSON keeps every field and figure."""

import json

import pytest

from tests.support import jobs
from tests.support.receiver import HttpReceiver
from tests.support.telemetry import Telemetry

FIXTURES = jobs.ROOT / "tests" / "fixtures"
# Sentences for people, and paths that are shortened against the current folder.
WORDING = {"title", "effect", "advice", "description", "warnings", "where", "called_from"}
# Such a value says what to do. It keeps its field and its type, and may be corrected.
ADVICE = {"edit"}
# It no longer counts a compile twice, and so is lower.
ESTIMATES = {"saving"}


def assert_holds(found, stored, path=()):
    """Later releases may add fields."""
    if isinstance(stored, dict):
        assert stored.keys() <= found.keys(), path
        assert all(type(found[name]) is type(stored[name]) for name in stored.keys() & ADVICE)
        for name in stored.keys() - WORDING - ADVICE:
            assert_holds(found[name], stored[name], (*path, name))
    elif isinstance(stored, list):
        assert len(found) == len(stored), path
        for number, pair in enumerate(zip(found, stored, strict=True)):
            assert_holds(*pair, (*path, number))
    elif isinstance(stored, float) and ESTIMATES & {*path}:
        assert stored / 2 < found <= stored * (1 + 1e-9), path
    else:
        assert found == (pytest.approx(stored) if isinstance(stored, float) else stored), path


@pytest.fixture(params=["v1", "09617a2"])
def release(request):
    return FIXTURES / request.param


def test_the_report_of_a_stored_capture(cli, release):
    found, stored = cli("report", "--json", release / "after").json, load(release / "report.json")
    # Advice may improve, and join causes. It still has the fields, and covers the same compiles.
    causes, stored_causes = (each["runs"][0].pop("causes") for each in (found, stored))
    # The stored rows overlapped. Today's have the same fields, and add up to no more than the run.
    rows, stored_rows = (each["runs"][0].pop("hot_functions") for each in (found, stored))
    assert all(row.keys() >= stored_rows[0].keys() for row in rows) and rows
    assert sum(row["seconds"] for row in rows) <= stored["runs"][0]["seconds"] + 1e-9
    assert_holds(found, stored)
    assert all(cause.keys() >= stored_causes[0].keys() for cause in causes)
    assert compiles_in(causes) >= compiles_in(stored_causes)


def compiles_in(causes):
    return {number for cause in causes for number in cause["compiles"]}


def test_the_diff_of_two_stored_captures(cli, release):
    result = cli("diff", "--json", release / "before", release / "after", "--fail-on", "recompiles")
    assert result.status == 1
    stored = load(release / "diff.json")
    # Some fingerprints have changed once. Each stored one still names its finding.
    earlier = ",".join(each.pop("fingerprint", "") for each in stored.get("new_findings", ()))
    assert_holds(result.json, stored)
    accepting = cli("diff", "--json", release / "before", release / "after", "--accept", earlier)
    assert not (earlier and accepting.json["new_findings"])


def test_a_stored_capture_replays_with_every_span_and_point(cli, monkeypatch, release):
    with HttpReceiver() as backend:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.endpoint)
        assert cli("replay", release / "after").status == 0
    sent, stored = backend.telemetry, Telemetry.from_capture(release / "after")
    assert [vars(span) for span in sent.spans] == [vars(span) for span in stored.spans] != []
    assert sent.history == stored.history != []


def load(path):
    """With one correction: the setting for a masked key now matches a key with an apostrophe."""
    return json.loads(path.read_text().replace("'[^']*'", "[^]]*"))
