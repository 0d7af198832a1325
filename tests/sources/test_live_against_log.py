"""A job's own telemetry and the replay of its TORCH_TRACE log must tell the same story."""

import pytest

from tests.support import jobs
from tests.support.marks import thorough_except
from tests.support.receiver import HttpReceiver

SCENARIOS = sorted({path.stem for path in jobs.PROGRAMS.glob("*.py")} - {"distilgpt2_step"})
ARGUMENTS = {"export_aoti": ["--aoti"]}
SHARED = (
    "pt2.compile.kind",
    "pt2.compile.id",
    "pt2.compile.outcome",
    "pt2.compile.recompile",
    "pt2.compile.resume_line",
    "pt2.compile.cache",
    "pt2.recompile.cause",
    "pt2.recompile.reasons",
    "pt2.metrics.graph_op_count",
    "pt2.metrics.duration_us",
    "pt2.phase.stage",
    "pt2.phase.function",
    "pt2.phase.concurrent",
    "pt2.cache.name",
    "pt2.cache.result",
    "pt2.cache.key",
    "pt2.cache.digest.graph",
    "pt2.rank",
    "code.line.number",
    "code.file.path",
)
# The log holds microseconds as a float, whose step at today's dates is 250 ns.
PRECISION_NS = 250


def in_order(telemetry):
    def key(span):
        return (
            span.resource.get("pt2.rank", 0),
            span.start,
            "pt2.compile.kind" not in span.attributes,
        )

    return sorted((span for span in telemetry.spans if not is_only_live(span)), key=key)


def is_only_live(span):
    """Signs of life, stalls and findings are spans of the bridge's own."""
    return span.name.startswith("pt2.") or span.get("pt2.phase.name") == "non_strict_export"


def story(telemetry, unknown_to_log):
    """Each span, with its parent and its links given by their place in time."""
    spans = in_order(telemetry)
    place = {span.span_id: number for number, span in enumerate(spans)}
    return [
        {
            "name": "root" if "pt2.compile.kind" in span.attributes else span.name,
            "parent": place.get(span.parent_id),
            "links": [(kind, place[target]) for kind, target in span.links],
            "graph breaks": breaks_of(span),
            "cache entries": span.events_named("pt2.cache.entry"),
            "limits": span.events_named("pt2.recompile_limit"),
            **{name: span.get(name) for name in SHARED if name not in unknown_to_log},
        }
        for span in spans
    ]


def breaks_of(span):
    return [
        (found["pt2.graph_break.type"], found["code.file.path"], found["code.line.number"])
        for found in span.events_named("pt2.graph_break")
    ]


def unknown_to_log(name):
    """As docs/reference/files.md lists it."""
    if name == "export_aoti":  # nothing in the log names what is exported
        return {
            "code.line.number",
            "code.file.path",
            *["pt2.compile.kind"] * (jobs.TORCH < (2, 13)),
        }
    if name == "failures" and jobs.TORCH < (2, 13):  # fullgraph's error looks like a fallback
        return {"pt2.compile.outcome"}
    if name == "threads" and jobs.TORCH < (2, 13):  # PyTorch fails in its own metrics, unlogged
        return {"pt2.compile.outcome"}
    return set()


@pytest.mark.parametrize(
    "name", thorough_except(SCENARIOS, "graph_breaks", "recompiles", "failures", "lazy_backward")
)
def test_replay_gives_what_the_live_job_gave(name, scenario, cli, monkeypatch):
    recording = scenario(name, *ARGUMENTS.get(name, ()))
    with HttpReceiver() as backend:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", backend.endpoint)
        monkeypatch.setenv("OTEL_PT2_MAX_REPEATS", "1000000")
        result = cli("replay", recording.trace)
    live, replayed = recording.telemetry, backend.telemetry

    assert result.status == 0 and "skipped" not in result.stderr
    assert live.roots()
    assert story(replayed, unknown_to_log(name)) == story(live, unknown_to_log(name))
    assert [s.start for s in in_order(replayed)] == near(s.start for s in in_order(live))
    assert ends(replayed) == near(ends(live))
    for metric in ("pt2.recompiles", "pt2.graph_breaks", "pt2.cache.lookups"):
        assert replayed.total(metric) == live.total(metric), metric
    unlogged = [root.seconds for root in live.roots() if is_only_live(root)]
    for metric, extra in (("duration", len(unlogged)), ("time", sum(unlogged))):
        logged = live.total(f"pt2.compile.{metric}") - extra
        assert replayed.total(f"pt2.compile.{metric}") == pytest.approx(logged, 1e-3)


def ends(telemetry):
    """Which of two overlapping kernel builds ended first is not in the log."""
    pooled = [span.end for span in telemetry.spans if span.get("pt2.phase.concurrent")]
    own = [span.end for span in in_order(telemetry) if not span.get("pt2.phase.concurrent")]
    return own + sorted(pooled)


def near(times):
    return [pytest.approx(time, abs=PRECISION_NS, rel=0) for time in times]
