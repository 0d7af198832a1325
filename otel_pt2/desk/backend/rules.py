"""The rule file, from thresholds."""

from typing import Any

import yaml

from otel_pt2.desk.backend import cold_starts, costs, records
from otel_pt2.desk.backend.alerts import alerts
from otel_pt2.desk.backend.thresholds import Thresholds

GENERATED = "# Generated from thresholds.yaml"


def render(limits: Thresholds) -> str:
    return _dump(_groups(limits))


def render_for_kubernetes(limits: Thresholds) -> str:
    kind = {"apiVersion": "monitoring.coreos.com/v1", "kind": "PrometheusRule"}
    return _dump({**kind, "metadata": {"name": "otel-pt2"}, "spec": _groups(limits)})


def _groups(limits: Thresholds) -> dict[str, Any]:
    # One group, records first, so that a rule sees the records of its own evaluation.
    recorded = records.records(limits) | costs.records(limits) | cold_starts.records(limits)
    rules = [{"record": name, "expr": expression} for name, expression in recorded.items()]
    rules += [alert.rule(limits) for alert in alerts(limits)]
    return {
        "groups": [{"name": "otel-pt2", "interval": limits.evaluation_interval, "rules": rules}]
    }


def _dump(document: dict[str, Any]) -> str:
    header = f"{GENERATED}. Change that, and run `otel-pt2 init-backend` again.\n"
    return header + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=100)


class _Dumper(yaml.SafeDumper):
    """Writes an expression of several lines as a block."""

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)
