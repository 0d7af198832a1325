"""A trace that went through a real Jaeger reads as the job's own capture does."""

import json

import pytest

from deploy.stack.client import fetch, wait_for
from tests.support.telemetry import Telemetry

pytestmark = [pytest.mark.xdist_group("stack"), pytest.mark.slow]


def gist(run):
    return {
        "about": [run[name] for name in ("name", "job_id", "torch_version", "counts", "caches")],
        "compiles": [
            [each[name] for name in ("label", "id", "rank", "where", "phases", "links", "stages")]
            for each in run["compiles"]
        ],
        "findings": [
            [each[name] for name in ("title", "where", "source", "subject", "fix", "compiles")]
            for each in run["causes"]
        ],
    }


def test_report_opens_what_jaeger_offers(jaeger, captures, training_job, summary, cli, tmp_path):
    written = set(Telemetry.from_capture(captures / training_job).by_id)
    wait_for("every span", lambda: {s["spanID"] for s in jaeger.spans(training_job)} == written)
    expected = gist(summary(captures / training_job))
    assert expected["findings"]
    for trace in jaeger.traces(training_job):  # each as "Download JSON" gives it
        download = fetch(f"{jaeger.url}/api/traces/{trace['traceID']}?prettyPrint=true")
        (tmp_path / f"{trace['traceID']}.json").write_bytes(download)
    assert gist(summary(tmp_path)) == expected
    (tmp_path / "search").write_text(json.dumps({"data": jaeger.traces(training_job)}))
    assert gist(summary(tmp_path / "search")) == expected
    assert summary(tmp_path / "search")["partial"] == ""
    for path in tmp_path.glob("*.json"):
        assert "only a part of" in str(cli("report", path)), path


def test_a_download_of_jaeger_1_opens_too(jaeger, captures, training_job, summary, cli, tmp_path):
    written = set(Telemetry.from_capture(captures / training_job).by_id)
    wait_for("every span", lambda: {s["spanID"] for s in jaeger.spans(training_job)} == written)
    traces = jaeger.traces(training_job)
    for trace in traces:
        for span in trace["spans"]:
            span["tags"] = [tag for tag in span["tags"] if not tag["key"].startswith("otel.scope")]
        for process in trace["processes"].values():
            scope = {"key": "otel.library.name", "type": "string", "value": "otel_pt2"}
            process["tags"].append(scope)
    errors = [{"code": 404, "msg": "trace not found"}]
    (tmp_path / "old.json").write_text(json.dumps({"errors": errors, "data": traces}))
    assert gist(summary(tmp_path)) == gist(summary(captures / training_job))
    assert "Jaeger left out traces: trace not found" in cli("report", tmp_path).stderr
