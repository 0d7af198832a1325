"""The dashboard of one run."""

from grafana_foundation_sdk.builders import dashboard
from grafana_foundation_sdk.models.dashboard import DashboardLinkType, VariableHide

from deploy.grafana import panels
from deploy.grafana.boards import (
    JOB,
    compile_time,
    frame,
    label_variable,
    slowest_compiles,
    threshold,
    worst_rank,
)
from otel_pt2.backend.promql import AGE, FINDING, PROCESS, WHEREABOUTS, last
from otel_pt2.model.findings import TO_ACT_ON

RUN = "${run:doublequote}"
IN_RUN = f"job={JOB}, pt2_job_id={RUN}"
# With a service.namespace, Prometheus's job is namespace/name. A run may have no id.
SPAN_IN_RUN = (
    f"(resource.service.name = {JOB} || (resource.service.namespace = ${{prefix:doublequote}}"
    " && resource.service.name = ${service:doublequote}))"
    f' && (span.pt2.job.id = {RUN} || {RUN} = "")'
)


def board() -> dashboard.Dashboard:
    def part_of_job(name: str, pattern: str) -> dashboard.QueryVariable:
        chosen = label_variable(name, f"label_values({AGE}{{job={JOB}}}, job)")
        return chosen.regex(pattern).hide(VariableHide.HIDE_VARIABLE)

    compare = (
        dashboard.DashboardLink("Compare with another run")
        .type(DashboardLinkType.LINK)
        .url("/d/otel-pt2-compare")
        .include_vars(True)
    )
    return frame(
        "PyTorch compiler: one run",
        "otel-pt2-run",
        [
            label_variable("job", f"label_values({AGE}, job)"),
            label_variable("run", f"label_values({AGE}{{job={JOB}}}, pt2_job_id)"),
            part_of_job("prefix", r"/^([^\/]+)\/.+/"),
            part_of_job("service", r"/^[^\/]+\/(.+)/"),
            threshold("longest_gap"),
        ],
        [*_totals(), _what_to_change(), *_run_metrics(), *_run_traces()],
    ).link(compare)


def _totals() -> list[panels.Panel]:
    return [
        panels.number("Compile time", compile_time(IN_RUN), "s"),
        panels.number("Compiles", worst_rank("pt2_compile_duration_seconds_count", IN_RUN)),
        panels.number("Recompiles", worst_rank("pt2_recompiles_total", IN_RUN)),
        panels.number("Graph breaks", worst_rank("pt2_graph_breaks_total", IN_RUN)),
    ]


def _what_to_change() -> panels.Panel:
    columns = ("title", "fix.text", "advice")
    verdicts = " || ".join(f'span.pt2.finding.verdict = "{verdict}"' for verdict in TO_ACT_ON)
    found = _search(
        f'name = "pt2.finding" && ({verdicts})',
        *(f"pt2.finding.{column}" for column in columns),
        "code.file.path",
        "code.line.number",
    )
    return (
        panels.spans_table("What to change", found)
        .description("pt2.finding.fix.text is the setting, or the code for that line.")
        .override_by_name("pt2.finding.fix.text", panels.WHOLE_TEXT)
        .override_by_name("pt2.finding.advice", panels.WHOLE_TEXT)
        .span(24)
    )


def _unfinished() -> str:
    """Each process's last export, where that was made in mid-compile."""
    ages = f"{last(f'{AGE}{{{IN_RUN}}}', '$__range')} > 0"
    when, heard = (
        last(f"instance:pt2_{name}:timestamp{{{IN_RUN}}}", "$__range")
        for name in ("whereabouts", "heard")
    )
    latest = f"{when} + 0.1 > on ({PROCESS}) group_left () max by ({PROCESS}) ({heard})"
    places = f"sgn(topk by ({PROCESS}) (1, {latest})) or on ({PROCESS}) sgn({ages})"
    located = f"({ages}) * on ({PROCESS}) group_left ({WHEREABOUTS}) ({places})"
    return f"sort_desc(topk(50, max by (pt2_rank, pt2_job_restart, {WHEREABOUTS}) ({located})))"


def _run_metrics() -> list[panels.Panel]:
    def ranking(title: str, metric: str, labels: list[str], unit: str = "short") -> panels.Panel:
        legend = " ".join(f"{{{{{label}}}}}" for label in labels)
        return panels.ranking(title, f"{worst_rank(metric, IN_RUN, *labels)} > 0", legend, unit)

    findings = worst_rank("pt2_finding_time_seconds_total", IN_RUN, *FINDING.split(", "))
    return [
        panels.series_table("Compiles that did not end", _unfinished(), "Last heard at", "s")
        .description("Under way, or killed. The function and the phase are known from 5 s on.")
        .span(24),
        panels.series_table("Findings", f"sort_desc({findings})", "Compile time", "s"),
        panels.spans_table(
            "Start-up trace",
            _search('name = "pt2.startup"', "pt2.startup.compiles", "pt2.startup.compile_time"),
        ).description("A row is one rank's start-up. Its span id opens the trace of all ranks."),
        slowest_compiles(IN_RUN, "pt2_compile_kind"),
        panels.over_time(
            "Age of the oldest compile in flight",
            f"max(pt2_compile_active_age_seconds{{{IN_RUN}}})",
            "age",
            "s",
        ),
        ranking(
            "Time by stage",
            "pt2_compile_time_seconds_total",
            ["pt2_phase_stage", "pt2_compile_direction"],
            "s",
        ),
        ranking("Self time by phase", "pt2_phase_self_time_seconds_total", ["pt2_phase_name"], "s"),
        panels.ranking("Slowest ranks", compile_time(IN_RUN, "pt2_rank"), "{{pt2_rank}}", "s"),
        ranking("Recompiles by cause", "pt2_recompiles_total", ["pt2_recompile_cause"]),
        ranking("Graph breaks by type", "pt2_graph_breaks_total", ["pt2_graph_break_type"]),
        ranking("Cache lookups", "pt2_cache_lookups_total", ["pt2_cache_name", "pt2_cache_result"]),
    ]


def _run_traces() -> list[panels.Panel]:
    return [
        panels.spans_table(
            "Forward compiles",
            _search('span.pt2.compile.kind = "forward"', "pt2.compile.id", "pt2.compile.outcome"),
        ),
        panels.spans_table(
            "Backward compiles",
            _search('span.pt2.compile.kind = "backward"', "pt2.compile.id", "pt2.forward.trace_id"),
            {"pt2.forward.trace_id": "Open the forward compile"},
        ),
        panels.spans_table(
            "Why it recompiled",
            _search("span.pt2.compile.recompile = true", "pt2.recompile.reason"),
        ),
        panels.spans_table("Stalls", _search('name = "pt2.stall"', "code.function.name")),
    ]


def _search(condition: str, *columns: str) -> str:
    selected = ", ".join(f"span.{column}" for column in (*columns, "pt2.rank"))
    return f"{{ {SPAN_IN_RUN} && {condition} }} | select(name, {selected})"
