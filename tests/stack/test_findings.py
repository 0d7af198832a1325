"""A finding, as the real Jaeger returns it."""

import pytest

from deploy.stack.client import wait_for
from deploy.stack.servers import url
from tests.support import advice

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("stack")]


def test_a_recompiles_trace_has_its_finding_and_report_has_the_same(ports, jaeger, tmp_path):
    program = advice.Program(advice.FOLDER / "reported" / "sampled_subgraphs.py")
    endpoint = {"OTEL_EXPORTER_OTLP_ENDPOINT": url(ports.collector_http)}
    (cause,) = program.run(tmp_path, endpoint | {"OTEL_SERVICE_NAME": "found"}).summary["causes"]

    def arrived():
        spans = {span["spanID"]: span for span in jaeger.spans("found")}
        return [
            (span, spans[parent])
            for span in spans.values()
            if span["operationName"] == "pt2.finding"
            and (parent := span["references"][0]["spanID"]) in spans
            and span["tags"]["pt2.finding.title"] == cause["title"]
        ]

    finding, root = wait_for("the finding and its root", arrived)[0]
    assert finding["traceID"] == root["traceID"]
    assert not finding["warnings"]
    assert root["tags"]["pt2.compile.recompile"] is True
    assert finding["tags"]["code.line.number"] in program.right_lines
    assert "TORCH_COMPILE_DYNAMIC_SOURCES=L['graph']" in finding["tags"]["pt2.finding.fix.env"]
    sent = {span["tags"].get("pt2.finding.fingerprint") for span in jaeger.spans("found")}
    assert sent - {None} == {cause["fingerprint"]}
