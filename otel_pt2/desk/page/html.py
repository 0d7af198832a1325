"""Puts the page's markup, style, script and data into one file."""

import base64
import hashlib
import json
from importlib import resources
from string import Template

from otel_pt2.desk.page.data import page_data
from otel_pt2.shared.summary.run import Run
from otel_pt2.shared.summary.summary import Summary, as_json_value

_SCRIPTS = (
    "dom",
    "address",
    "spans",
    "rows",
    "viewport",
    "timeline",
    "waterfall",
    "compiles",
    "findings",
    "tables",
    "theme",
    "main",
)


def render_page(runs: list[Run], summaries: list[Summary], notes: list[str], redact: str) -> str:
    """`redact` is a level. At `none` source is unmasked, and at `all` no log's file is named."""
    style = _asset("page.css")
    script = '"use strict";\n' + "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    data = json.dumps(
        page_data(runs, summaries, notes, redact),
        separators=(",", ":"),
        default=as_json_value,
        check_circular=False,
    )
    return Template(_asset("page.html")).substitute(
        style=style,
        style_hash=_hash(style),
        script=script,
        script_hash=_hash(script),
        data=data.replace("<", "\\u003c"),  # so that no text of the job's can end its element
    )


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text(encoding="utf-8")


def _hash(source: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()
