"""The kinds of panel that the dashboards are made of."""

import json
import re
from typing import NamedTuple
from urllib.parse import quote

from grafana_foundation_sdk.builders import bargauge, common, prometheus, stat, table, tempo, text
from grafana_foundation_sdk.builders import timeseries as series
from grafana_foundation_sdk.builders.dashboard import FieldColor
from grafana_foundation_sdk.models import common as options
from grafana_foundation_sdk.models.dashboard import (
    DataTransformerConfig,
    DynamicConfigValue,
    FieldColorModeId,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat
from grafana_foundation_sdk.models.tempo import SearchTableType

Panel = stat.Panel | bargauge.Panel | series.Panel | table.Panel | text.Panel

PROMETHEUS = options.DataSourceRef(type_val="prometheus", uid="${prometheus}")
TEMPO = options.DataSourceRef(type_val="tempo", uid="${tempo}")
WHOLE_TEXT = [DynamicConfigValue(f"custom.{option}", True) for option in ("wrapText", "inspect")]

_OPEN_RUN = (
    "/d/otel-pt2-run?var-job=${__data.fields.job:percentencode}"
    "&var-run=${__data.fields.pt2_job_id:percentencode}"
    "&${prometheus:queryparam}&${tempo:queryparam}"
)
_OWN_TIMES = "from=${__data.fields.from}&to=${__data.fields.to}"
_TRACE_QUERY = {
    "refId": "A",
    "datasource": TEMPO.to_json(),
    "queryType": "traceql",
    "query": "${__value.raw}",
}
_PANES = quote(json.dumps({"trace": {"datasource": TEMPO.uid, "queries": [_TRACE_QUERY]}}))
# Grafana fills in variables only where they are not URL-encoded.
_OPEN_TRACE = "/explore?schemaVersion=1&panes=" + re.sub(r"%24%7B(.+?)%7D", r"${\1}", _PANES)


def number(title: str, promql: str, unit: str = "short") -> stat.Panel:
    return (
        stat.Panel()
        .title(title)
        .datasource(PROMETHEUS)
        .with_target(_query(promql).instant())
        .unit(unit)
        .no_value("none")
        .color_mode(options.BigValueColorMode.NONE)
        .reduce_options(_last_value())
        .span(6)
        .height(4)
    )


def ranking(title: str, promql: str, label: str, unit: str = "short") -> bargauge.Panel:
    return (
        bargauge.Panel()
        .title(title)
        .datasource(PROMETHEUS)
        .with_target(_query(f"sort_desc(topk(12, {promql}))").legend_format(label).instant())
        .unit(unit)
        .min(0)
        .display_name("${__series.name}")  # else a lone bar has no name
        .orientation(options.VizOrientation.HORIZONTAL)
        .display_mode(options.BarGaugeDisplayMode.BASIC)
        .color_scheme(FieldColor().mode(FieldColorModeId.FIXED).fixed_color("blue"))
        .reduce_options(_last_value())
        .span(8)
        .height(9)
    )


def over_time(title: str, promql: str, label: str, unit: str) -> series.Panel:
    return _timeline(title, unit).with_target(_query(promql).legend_format(label).range())


def bars_with_traces(title: str, promql: str, label: str) -> series.Panel:
    return (
        _timeline(title, "s")
        .description("A bar is the slowest compile's bucket. A dot is a compile: open its trace.")
        .with_target(_query(promql).legend_format(label).range().exemplar(True))
        .draw_style(options.GraphDrawStyle.BARS)
        .fill_opacity(60)
    )


def weekly(title: str, promql: str, label: str, unit: str) -> series.Panel:
    return (
        over_time(title, promql, label, unit)
        .description("A bar is the week that starts at its time. The last week is not over.")
        .interval("1w")
        .draw_style(options.GraphDrawStyle.BARS)
        .bar_alignment(options.BarAlignment.AFTER)
        .fill_opacity(60)
    )


def runs_table(
    title: str, promql: str, value: str | None, unit: str = "short", *, has_times: bool = False
) -> table.Panel:
    """Its jobs open that run's dashboard: over the row's own times, if it has them."""
    panel = series_table(title, promql, value, unit)
    for column in ("from", "to") if has_times else ():
        panel.override_by_name(column, [DynamicConfigValue("custom.hideFrom.viz", True)])
    link = f"{_OPEN_RUN}&{_OWN_TIMES if has_times else '${__url_time_range}'}"
    return panel.override_by_name("job", [_link("Open this run", link)])


def series_table(title: str, promql: str, value: str | None, unit: str = "short") -> table.Panel:
    """A row for each series. No value column for None."""
    columns = {
        "excludeByName": {"Time": True, "Value": value is None},
        "renameByName": {"Value": value or ""},
    }
    return (
        _table(title, PROMETHEUS)
        .with_target(_query(promql).format(PromQueryFormat.TABLE).instant())
        .with_transformation(DataTransformerConfig(id_val="organize", options=columns))
        .override_by_field_type("number", [DynamicConfigValue(id_val="unit", value=unit)])
    )


class Column(NamedTuple):
    field: str  # a span's attribute, or one of the data source's own fields
    heading: str
    width: int = 0  # pixels; without one it shares what is left, and wraps
    unit: str = ""
    opens: str = ""  # the text of a link, where it holds a trace id


# The data source's own fields, and the headings by which a transformation knows them.
OWN_FIELDS = {"name": "Name", "time": "Start time", "duration": "Duration", "spanID": "Span ID"}
OPEN_SPAN = Column("spanID", "Trace", 150)


def spans_table(title: str, spans: str, *columns: Column, sorted_by: str = "") -> table.Panel:
    """The data source's own order starts with 1,000 pixels of names and ids."""
    columns = *columns, OPEN_SPAN
    selected = ", ".join(f"span.{c.field}" for c in columns if c.field not in OWN_FIELDS)
    # Left to itself, Tempo returns any traces that match, and three spans of each.
    latest = f"{spans} | select(name, {selected}) with (most_recent=true)"
    search = tempo.Dataquery().ref_id("A").query_type("traceql").query(latest).limit(100).spss(100)
    known_as = [OWN_FIELDS.get(column.field, column.field) for column in columns]
    organized = {
        # The link on a span's id reads the hidden field.
        "includeByName": dict.fromkeys([*known_as, "traceIdHidden"], True),
        "indexByName": {name: index for index, name in enumerate([*known_as, "traceIdHidden"])},
        "renameByName": {name: c.heading for name, c in zip(known_as, columns, strict=True)},
    }
    panel = (
        _table(title, TEMPO)
        .with_target(search.table_type(SearchTableType.SPANS))
        .with_transformation(DataTransformerConfig(id_val="organize", options=organized))
        .span(24)
    )
    for column in columns:
        looks = [DynamicConfigValue("custom.width", column.width)] if column.width else WHOLE_TEXT
        unit = [DynamicConfigValue("unit", column.unit)] if column.unit else []
        link = [_link(column.opens, _OPEN_TRACE)] if column.opens else []
        panel.override_by_name(column.heading, [*looks, *unit, *link])
    if sorted_by:
        panel.sort_by([common.TableSortByFieldState().display_name(sorted_by).desc(True)])
    return panel


def prose(title: str, markdown: str) -> text.Panel:
    return text.Panel().title(title).content(markdown).span(12).height(9)


def _query(promql: str) -> prometheus.Dataquery:
    return prometheus.Dataquery().ref_id("A").expr(promql)


def _timeline(title: str, unit: str) -> series.Panel:
    legend = common.VizLegendOptions().show_legend(True)
    return (
        series.Panel()
        .title(title)
        .datasource(PROMETHEUS)
        .interval("1m")
        .unit(unit)
        .min(0)
        .legend(legend)
        .span(12)
        .height(9)
    )


def _table(title: str, source: options.DataSourceRef) -> table.Panel:
    return table.Panel().title(title).datasource(source).span(12).height(9)


def _last_value() -> common.ReduceDataOptions:
    return common.ReduceDataOptions().calcs(["lastNotNull"])


def _link(caption: str, url: str) -> DynamicConfigValue:
    return DynamicConfigValue(id_val="links", value=[{"title": caption, "url": url}])
