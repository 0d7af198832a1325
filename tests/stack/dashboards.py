"""The shipped dashboards, and their queries as Grafana would send them."""

import json
import re

from deploy.stack import DEPLOY

BOARDS = {
    path.stem: json.loads(path.read_text())
    for path in sorted(DEPLOY.glob("grafana/dashboards/*.json"))
}
TARGETS = {
    f"{name}: {panel['title']}": target
    for name, board in BOARDS.items()
    for panel in board["panels"]
    for target in panel.get("targets", ())
}
VARIABLES = {
    f"{name}: {variable['name']}": variable["query"]
    for name, board in BOARDS.items()
    for variable in board["templating"].get("list", ())
    if variable["type"] == "query"
}
CONSTANTS = {
    f"${variable['name']}": variable["query"]
    for board in BOARDS.values()
    for variable in board["templating"].get("list", ())
    if variable["type"] == "constant"
}


def filled_in(query, job="train", run="run-1", before="run-1"):
    """With "All" chosen where a variable has it, and one run on the run dashboard."""
    chosen = {"job": job, "run": run, "before": before}
    for variable in BOARDS["run"]["templating"]["list"]:
        if pattern := variable.get("regex"):
            match = re.search(pattern[1:-1], job)
            chosen[variable["name"]] = match[1] if match else ""
    values = {
        **{f"${{{name}:doublequote}}": json.dumps(value) for name, value in chosen.items()},
        **CONSTANTS,
        "$job": ".+",
        "$team": ".*",
        "$namespace": ".*",
        "$__range": "1h",
        "$__interval": "1m",
    }
    for variable, value in values.items():
        query = query.replace(variable, value)
    return query


def label_values(prometheus, variable):
    selector, label = re.fullmatch(r"label_values\((.+), (\w+)\)", VARIABLES[variable]).groups()
    return prometheus.api(f"label/{label}/values", **{"match[]": filled_in(selector)})
