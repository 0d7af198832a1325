"""Every query in the dashboards and the docs finds what real jobs sent."""

import re
import time
from collections import defaultdict

import pytest

from deploy.stack import REPOSITORY
from deploy.stack.client import wait_for
from otel_pt2.shared.facts.progress import STALL
from tests.stack.dashboards import TARGETS, VARIABLES, filled_in, label_values
from tests.stack.fleet import JOB as FLEET_JOB
from tests.support.jobs import run_python
from tests.support.telemetry import Telemetry

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("stack")]

# test_costs.py has the cost dashboard, and test_endings.py the compiles that did not end.
PROMQL_PANELS = [
    name
    for name, target in TARGETS.items()
    if "expr" in target and not re.search("^cost:|did not end", name)
]
EXEMPLAR_PANELS = [name for name, target in TARGETS.items() if target.get("exemplar")]
CHOICES = {
    name: "train" if re.search("job|prefix|service", name) else "run-1"
    for name in VARIABLES
    if "cost" not in name
}


def in_docs(language):
    """A fenced block holds queries, with a blank line between two."""
    pages = [*REPOSITORY.glob("*.md"), *REPOSITORY.glob("docs/**/*.md")]
    text = "\n".join(page.read_text() for page in sorted(pages))
    blocks = re.findall(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL)
    return [query.strip() for block in blocks for query in block.split("\n\n")]


PROMQL = in_docs("promql")
TRACEQL = in_docs("traceql") + [target["query"] for target in TARGETS.values() if "query" in target]
JAEGER_SECTION = (
    (REPOSITORY / "docs/backends.md").read_text().split("\n## Jaeger\n")[1].split("\n## ")[0]
)
JAEGER_SEARCHES = re.findall(r"^\| .+ \| `(.+=.+)` \|$", JAEGER_SECTION, re.MULTILINE)


def last_hour():
    return {"start": time.time() - 3600, "end": time.time()}


@pytest.fixture(scope="module")
def filled(prometheus, jaeger, stuck_job, training_job, failing_job):
    recorded = f'run:pt2_compiles:new{{job="{training_job}"}} == 8'
    wait_for("the rules to see the job", lambda: prometheus.query(recorded))
    wait_for("its findings", lambda: prometheus.query("run:pt2_finding_seconds:max"))
    wait_for("an alert", lambda: prometheus.alerts(failing_job))
    wait_for("a stall", lambda: any(s["operationName"] == STALL for s in jaeger.spans(stuck_job)))
    return prometheus


@pytest.mark.filterwarnings("ignore:Prefer using dashboardv2")  # Grafana 12 provisions version 1
def test_shipped_dashboards_match_their_code():
    generate_dashboards = pytest.importorskip(
        "deploy.grafana.generate_dashboards", reason="needs grafana-foundation-sdk and Python 3.11"
    )
    shipped = {path: path.read_text() for path in generate_dashboards.DASHBOARDS.iterdir()}
    assert shipped == generate_dashboards.render()


def test_queries_are_found():
    assert all(
        [PROMQL, in_docs("traceql"), JAEGER_SEARCHES, PROMQL_PANELS, EXEMPLAR_PANELS, VARIABLES]
    )


@pytest.mark.parametrize("query", PROMQL, ids=range(len(PROMQL)))
def test_promql_in_the_docs_returns_data(filled, query):
    # Another test may have run the job many minutes ago.
    assert filled.query(query.replace("[3m]", "[1h]")), query


@pytest.mark.parametrize("panel", PROMQL_PANELS)
def test_panel_has_data(filled, panel):
    query = filled_in(TARGETS[panel]["expr"])
    if TARGETS[panel]["instant"]:
        assert filled.query(query)
    else:
        assert filled.api("query_range", query=query, step=60, **last_hour())["result"]


@pytest.mark.parametrize("variable", CHOICES)
def test_variable_has_choices(filled, variable):
    assert CHOICES[variable] in label_values(filled, variable)


@pytest.mark.parametrize("panel", EXEMPLAR_PANELS)
def test_a_bars_exemplars_are_compiles_in_jaeger(filled, jaeger, training_job, panel):
    found = filled.api("query_exemplars", query=filled_in(TARGETS[panel]["expr"]), **last_hour())
    exemplars = {
        (exemplar["labels"]["trace_id"], exemplar["labels"]["span_id"])
        for series in found
        if series["seriesLabels"]["job"] == training_job
        for exemplar in series["exemplars"]
    }
    spans = jaeger.spans(training_job)
    roots = {
        (each["traceID"], each["spanID"]) for each in spans if "pt2.compile.kind" in each["tags"]
    }
    assert exemplars
    assert exemplars <= roots


@pytest.mark.parametrize("search", JAEGER_SEARCHES)
def test_jaeger_search_in_the_docs_finds_a_trace(filled, jaeger, training_job, failing_job, search):
    tags = dict(pair.split("=") for pair in search.split())
    assert jaeger.traces(training_job, tags) or jaeger.traces(failing_job, tags)


@pytest.fixture(scope="module")
def exported(filled, captures, tmp_path_factory):
    """The values of each field in the exported spans, by its name in TraceQL."""
    cache = tmp_path_factory.mktemp("empty")
    run_python(
        [FLEET_JOB, "--inductor"],
        {"OTEL_PT2_CAPTURE": captures / "cold", "TORCHINDUCTOR_CACHE_DIR": cache},
        # So that it has a suggestion.
        prelude="from otel_pt2.shared.diagnose import cost\n"
        "cost.LEAST_RATIO = cost.LEAST_EXCESS = -9",
    )
    values = defaultdict(list)

    def note(prefix, fields):
        for key, value in fields.items():
            values[prefix + key].append(value)

    for capture in captures.iterdir():
        for span in Telemetry.from_capture(capture).spans:
            note("", {"name": span.name})
            note("resource.", span.resource)
            note("span.", span.attributes)
            for name, attributes in span.events:
                note("event:", {"name": name})
                note("event.", attributes)
            for kind, _ in span.links:
                note("link.", {"pt2.link.kind": kind})
    return dict(values)


@pytest.mark.parametrize("query", TRACEQL, ids=range(len(TRACEQL)))
def test_traceql_names_what_is_exported(exported, query):
    attributes = re.findall(r"\b(?:span|resource|event|link)\.[\w.]+", query)
    comparisons = re.findall(r'([\w.:]+) = "([^"]*)"', query)
    assert attributes or comparisons
    assert [name for name in attributes if name not in exported] == []
    assert [(name, text) for name, text in comparisons if text not in exported[name]] == []
