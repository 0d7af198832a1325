"""Write the Prometheus rules from a file of thresholds. With no output, write the shipped files."""

import argparse
from pathlib import Path

from otel_pt2.desk.backend.rules import render, render_for_kubernetes
from otel_pt2.desk.backend.thresholds import THRESHOLDS, Thresholds
from otel_pt2.shared.faults import BadInputError

RULES = Path(__file__).with_name("rules.yml")
KUBERNETES_RULES = Path(__file__).parents[1] / "kubernetes" / "prometheus-rule.yaml"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--thresholds", type=Path, default=THRESHOLDS)
    parser.add_argument("--output", type=Path, help="a rule file")
    parser.add_argument("--kubernetes-output", type=Path, help="a PrometheusRule")
    arguments = parser.parse_args()
    paths = arguments.output, arguments.kubernetes_output
    if not any(paths):
        paths = RULES, KUBERNETES_RULES
    try:
        limits = Thresholds.load(arguments.thresholds)
        for path, text in zip(paths, (render(limits), render_for_kubernetes(limits)), strict=True):
            if path:
                path.write_text(text)
    except (OSError, BadInputError) as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
