"""Write the dashboards' JSON: python -m deploy.grafana.generate_dashboards"""

from pathlib import Path

from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana import compare, cost, fleet, run, runbook

DASHBOARDS = Path(__file__).with_name("dashboards")


def render() -> dict[Path, str]:
    encoder = JSONEncoder(sort_keys=True, indent=2)
    modules = {"compare": compare, "cost": cost, "fleet": fleet, "run": run, "runbook": runbook}
    return {
        DASHBOARDS / f"{name}.json": encoder.encode(module.board().build()) + "\n"
        for name, module in modules.items()
    }


if __name__ == "__main__":
    for path, text in render().items():
        path.write_text(text)
