"""What the dashboards share: their frame, their variables and some queries."""

from collections.abc import Sequence

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import VariableRefresh

from deploy.grafana import panels
from otel_pt2.desk.backend.promql import AGE, RUN, SECONDS, last, new_events
from otel_pt2.desk.backend.thresholds import Thresholds

# Grafana's format `doublequote` keeps a name with a quote in it as text.
JOB = "${job:doublequote}"
Variable = dashboard.QueryVariable | dashboard.ConstantVariable
LONGEST_SEARCH, MARGIN = 167 * 3600, 3600  # seconds; Tempo refuses to search over 168 hours


def worst_rank(metric: str, run: str, *labels: str) -> str:
    """The highest total of any rank. A rank has a process for each attempt, and those add up."""
    per_rank = f"sum by ({', '.join(['pt2_rank', *labels])}) ({_final(metric, run)})"
    return f"max by ({', '.join(labels)}) ({per_rank})"


def compile_time(run: str, *labels: str) -> str:
    """As the rules record it: with the compiles that were killed, or are under way."""
    spent = f"{_final(SECONDS, run)} or {_final(AGE, run)}"
    return f"max by ({', '.join(labels)}) (sum by (pt2_rank) ({spent}))"


def _final(metric: str, run: str) -> str:
    name, _, matchers = metric.removesuffix("}").partition("{")
    return last(f"{name}{{{', '.join(filter(None, [run, matchers]))}}}", "$__range")


def with_times(per_run: str, selector: str) -> str:
    """Adds the labels `from` and `to`: a range around the run's compiles, for a link to it."""
    compiling = f"run:pt2_compiling:timestamp{selector}[$__range]"
    start = f"(min_over_time({compiling}) - {MARGIN})"
    end = f"{start} + clamp_max(max_over_time({compiling}) + {MARGIN} - {start}, {LONGEST_SEARCH})"
    for label, seconds in (("from", start), ("to", end)):
        labelled = f'count_values by ({RUN}) ("{label}", floor({seconds}) * 1000)'
        per_run = f"{per_run} * on ({RUN}) group_left ({label}) {labelled}"
    return f"({per_run})"


def threshold(name: str) -> dashboard.ConstantVariable:
    """`init-backend` sets it to the user's value."""
    return dashboard.ConstantVariable(name).value(str(getattr(Thresholds.load(), name)))


def slowest_compiles(selector: str, label: str) -> panels.Panel:
    buckets = f"pt2_compile_duration_seconds_bucket{{{selector}}}"
    new = new_events(buckets, "$__interval", "$longest_gap")
    promql = f"histogram_quantile(1, sum by (le, {label}) ({new})) > 0"
    return panels.bars_with_traces("Slowest compile", promql, f"{{{{{label}}}}}")


def label_variable(name: str, query: str) -> dashboard.QueryVariable:
    return (
        dashboard.QueryVariable(name)
        .datasource(panels.PROMETHEUS)
        .query(query)
        .refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
    )


def frame(
    title: str, uid: str, variables: Sequence[Variable], contents: list[panels.Panel]
) -> dashboard.Dashboard:
    board = dashboard.Dashboard(title).uid(uid).tags(["otel-pt2"]).time("now-6h", "now")
    for source in ("prometheus", "tempo"):
        board.with_variable(dashboard.DatasourceVariable(source).type(source))
    for variable in variables:
        board.with_variable(variable)
    for panel_id, panel in enumerate(contents, start=1):
        board.with_panel(panel.id(panel_id))
    return board
