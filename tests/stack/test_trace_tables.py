"""Each table of spans as Grafana would lay it out, by the Tempo data source's source code."""

import re
from typing import NamedTuple

import pytest

from tests.stack.dashboards import BOARDS, filled_in
from tests.stack.test_queries import exported, filled  # noqa: F401 - fixtures

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("stack")]

TABLES = {p["title"]: p for p in BOARDS["run"]["panels"] if p["datasource"]["type"] == "tempo"}
SCREEN, NARROWEST = (
    1280,
    150,
)  # pixels: a laptop's, and Grafana's least for a column without a width
LEADS_WITH = {
    "What to change": ["Finding", "Setting or code", "Advice"],
    "Start-up trace": ["Start-up", "Rank"],
    "Forward compiles": ["Function", "Took"],
    "Backward compiles": ["Function", "Took"],
    "Why it recompiled": ["Reason", "Function"],
    "Stalls": ["Where it stood"],
}


class Field(NamedTuple):
    name: str
    heading: str
    width: int = 0


def from_the_data_source(query, sent):
    """Its own fields; then, sorted, each attribute that the query names and a span has."""
    named = set(re.findall(r"\b(?:span|resource)\.[\w.]+", query)) & sent.keys()
    attributes = sorted(name.partition(".")[2] for name in named)
    return [
        Field("traceIdHidden", "traceIdHidden"),
        Field("traceService", "Trace Service", 200),
        Field("traceName", "Trace Name", 200),
        Field("spanID", "Span ID", 200),
        Field("time", "Start time"),
        Field("name", "Name"),
        *(Field(name, name) for name in attributes),
        Field("duration", "Duration", 120),
    ]


def laid_out(panel, sent):
    """`organize` filters, orders and renames, by the heading that a field has then."""
    ((kind, options),) = ((each["id"], each["options"]) for each in panel["transformations"])
    assert kind == "organize"
    fields = from_the_data_source(filled_in(panel["targets"][0]["query"]), sent)
    kept = [field for field in fields if options["includeByName"].get(field.heading)]
    kept.sort(key=lambda field: options["indexByName"][field.heading])
    widths = {
        override["matcher"]["options"]: setting["value"]
        for override in panel["fieldConfig"]["overrides"]
        for setting in override["properties"]
        if setting["id"] == "custom.width"
    }
    renamed = [f._replace(heading=options["renameByName"].get(f.heading, f.heading)) for f in kept]
    assert len(kept) == len(options["includeByName"]), "a column names what no span has"
    return [field._replace(width=widths.get(field.heading, field.width)) for field in renamed]


@pytest.mark.parametrize("title", TABLES)
def test_a_table_leads_with_its_subject_and_fits_its_panel(exported, title):  # noqa: F811
    *shown, hidden = laid_out(TABLES[title], exported)
    headings = [field.heading for field in shown]
    assert headings[: len(LEADS_WITH[title])] == LEADS_WITH[title]
    assert all(re.fullmatch(r"[A-Z][a-z -]+", heading) for heading in headings)
    room = SCREEN * TABLES[title]["gridPos"]["w"] / 24 - 80  # less the margins
    assert sum(field.width or NARROWEST for field in shown) <= room
    assert (shown[-1].name, hidden.name) == ("spanID", "traceIdHidden")  # its link needs both


def test_no_link_is_hidden_in_a_menu():
    links = [link for board in BOARDS.values() for link in board.get("links", ())]
    assert links and not any("placement" in link for link in links)
