"""`otel-pt2 init-backend`: write the backends' configs, the rules and the dashboards."""

from __future__ import annotations

import argparse
import hashlib
import json
from pathlib import Path

from otel_pt2.desk.backend import FILES, rules
from otel_pt2.desk.backend.thresholds import THRESHOLDS, Thresholds
from otel_pt2.desk.cli.report import print_notes, print_text
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.words import printable

# The user's to edit, so one that exists is kept.
_CONFIGS = {
    "collector-config.yaml": "run the contrib Collector with it",
    "prometheus.yml": "a Prometheus config that loads the rules",
    "alertmanager.yml": "one notification for each incident: add your pager to it",
}
_RULES = {
    "rules.yml": (rules.render, "the alerts, and the series that the dashboards read"),
    "prometheus-rule.yaml": (rules.render_for_kubernetes, "the same, for the Prometheus Operator"),
}

DIGESTS = ".otel-pt2-digests"  # of each text that was ever written in the folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help="where to write the files")
    parser.add_argument(
        "--thresholds",
        type=Path,
        metavar="FILE",
        help="your thresholds and links (default: DIR/thresholds.yaml, written if it is missing)",
    )


def execute(arguments: argparse.Namespace) -> int:
    folder, configs = arguments.folder, dict(_CONFIGS)
    own = folder / THRESHOLDS.name
    try:
        limits = Thresholds.load(arguments.thresholds or (own if own.exists() else THRESHOLDS))
        if not arguments.thresholds:
            configs[own.name] = "your thresholds and links: edit it, and run this again"
        generated = GeneratedFiles(folder)
        done = _write(folder, configs, generated, limits)
    except OSError as error:
        raise BadInputError(printable(f"cannot write {error.filename}: {error.strerror}")) from None
    print_text("\n".join([f"In {printable(str(folder))}:", *done]))
    for name, new in generated.kept.items():
        remedy = "merge the two, or delete yours and run this again"
        print_notes([f"{name} may have been edited, so the new one is {new}: {remedy}"])
    if limits.grafana_url == Thresholds.load().grafana_url:
        print_notes([f"alerts link to {limits.grafana_url}; set grafana_url to your own Grafana"])
    return 0


def _write(
    folder: Path, configs: dict[str, str], generated: GeneratedFiles, limits: Thresholds
) -> list[str]:
    for path in (folder / name for name in _RULES):
        if path.exists() and rules.GENERATED.encode() not in path.read_bytes():
            raise BadInputError(f"{printable(str(path))} is not otel-pt2's: name another folder")
    (folder / "dashboards").mkdir(parents=True, exist_ok=True)
    done = []
    for name, purpose in configs.items():
        if not (is_kept := (folder / name).exists()):
            (folder / name).write_bytes((FILES / name).read_bytes())
        done.append(("kept" if is_kept else "wrote", name, purpose))
    for name, (render, purpose) in _RULES.items():
        done.append(("wrote" if generated.write(name, render(limits)) else "kept", name, purpose))
    for shipped in (FILES / "dashboards").glob("*.json"):
        generated.write(f"dashboards/otel-pt2-{shipped.name}", _dashboard(shipped, limits))
    done.append(("wrote", "dashboards/", "import these into Grafana, or provision the folder"))
    return [f"  {verb:<6}{name:<23}{purpose}" for verb, name, purpose in done]


def _dashboard(shipped: Path, limits: Thresholds) -> str:
    """A dashboard's constants are named after the thresholds that it shares with the rules."""
    board = json.loads(shipped.read_bytes())
    for variable in board["templating"].get("list", ()):
        if variable["type"] == "constant":
            variable["query"] = str(getattr(limits, variable["name"]))
    return json.dumps(board, indent=2) + "\n"


class GeneratedFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._record = folder, folder / DIGESTS
        known = self._record.read_text(errors="replace") if self._record.exists() else ""
        self._digests = set(known.split())
        self.kept: dict[str, str] = {}  # each edited file, and the one beside it with the new text

    def write(self, name: str, text: str) -> bool:
        """False if the file was kept."""
        if (digest := _digest(text)) not in self._digests:
            self._digests.add(digest)
            with self._record.open("a") as record:
                record.write(f"{digest}\n")
        path = self._folder / name
        while (
            path.exists() and _digest(path.read_text("utf-8-sig", "replace")) not in self._digests
        ):
            path = path.with_name(f"{path.name}.new")
            self.kept[name] = str(path.relative_to(self._folder))
        path.write_bytes(text.encode())
        return name not in self.kept


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
