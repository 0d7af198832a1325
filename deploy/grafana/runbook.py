"""The runbook of docs/alerts.md as a dashboard, so that an alert has a place to link to."""

import re

from grafana_foundation_sdk.builders import dashboard

from deploy.grafana import panels
from deploy.stack import REPOSITORY
from otel_pt2.desk.backend.alerts import runbook_panel


def board() -> dashboard.Dashboard:
    runbook = dashboard.Dashboard("PyTorch compiler: runbook").uid("otel-pt2-runbook")
    page = (REPOSITORY / "docs" / "alerts.md").read_text()
    for alert, entry in re.findall(r"(?ms)^### (PT2\w+)\n(.*?)(?=^##|\Z)", page):
        # A link to another page of the docs would lead nowhere from Grafana.
        unlinked = re.sub(r"\[([^\]]+)\]\([\w./#-]+\)", r"\1", entry.strip())
        runbook.with_panel(panels.prose(alert, unlinked).id(runbook_panel(alert)))
    return runbook.tags(["otel-pt2"])
