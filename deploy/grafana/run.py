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
from deploy.grafana.panels import Column
from otel_pt2.desk.backend.promql import AGE, FINDING, PROCESS, WHEREABOUTS, last
from otel_pt2.shared.model.findings import TO_ACT_ON

RUN = "${run:doublequote}"
IN_RUN = f"job={JOB}, pt2_job_id={RUN}"
# With a service.namespace, Prometheus's job is namespace/name. A run may have no id.
SPAN_IN_RUN = (
    f"(resource.service.name = {JOB} || (resource.service.namespace = ${{prefix:doublequote}}"
    " && resource.service.name = ${service:doublequote}))"
    f' && (span.pt2.job.id = {RUN} || {RUN} = "")'
)
RANK = Column("pt2.rank", "Rank", 70)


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
    compare.build().placement = None  # type: ignore[assignment]  # the SDK's default hides it in a menu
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
    verdicts = " || ".join(f'span.pt2.finding.verdict = "{verdict}"' for verdict in TO_ACT_ON)
    return panels.spans_table(
        "What to change",
        _search(f'name = "pt2.finding" && ({verdicts})'),
        Column("pt2.finding.title", "Finding"),
        Column("pt2.finding.fix.text", "Setting or code"),
        Column("pt2.finding.advice", "Advice"),
        Column("code.file.path", "File"),
        Column("code.line.number", "Line", 60),
        RANK,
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
    startup, size = (
        last(f"{name}{{{IN_RUN}}}", "$__range")
        for name in ("pt2_startup_time_seconds", "pt2_job_size")
    )
    started = f"{startup} * on ({PROCESS}) group_left (host_name) sgn({size})"
    return [
        panels.series_table("Compiles that did not end", _unfinished(), "Last heard at", "s")
        .description("Under way, or killed. The function and the phase are known from 5 s on.")
        .span(24),
        panels.series_table("Findings", f"sort_desc({findings})", "Compile time", "s"),
        # From metrics: a search gives 100 spans of a trace, and only some ranks send theirs.
        panels.series_table(
            "Slowest ranks to start",
            f"sort_desc(topk(50, max by (pt2_rank, pt2_job_restart, host_name) ({started})))",
            "Start-up",
            "s",
        ),
        panels.spans_table(
            "Start-up trace",
            # Of a trace's parts Tempo keeps only one, unless each span is a group of its own.
            _search('name = "pt2.startup"') + " | by(span:id)",
            Column("duration", "Start-up", 120),
            RANK,
            Column("pt2.startup.compile_time", "Compiling", 120, "s"),
            Column("pt2.startup.compiles", "Compiles", 100),
            Column("pt2.startup.ended_by", "Ended by"),
            sorted_by="Start-up",
        ).description("A row is one process's start-up. Its link opens the trace of them all."),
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
    function, took = Column("name", "Function"), Column("duration", "Took", 100)
    compile_id, began = Column("pt2.compile.id", "Compile", 90), Column("time", "Began", 180)
    return [
        panels.spans_table(
            "Forward compiles",
            _search('span.pt2.compile.kind = "forward"'),
            *(function, took, Column("pt2.compile.outcome", "Outcome", 110)),
            *(compile_id, RANK, began),
            sorted_by="Took",
        ),
        panels.spans_table(
            "Backward compiles",
            _search('span.pt2.compile.kind = "backward"'),
            *(function, took, compile_id, RANK),
            Column("pt2.forward.trace_id", "Its forward", 280, opens="Open the forward compile"),
            sorted_by="Took",
        ),
        panels.spans_table(
            "Why it recompiled",
            _search("span.pt2.compile.recompile = true"),
            *(Column("pt2.recompile.reason", "Reason"), function, took, RANK, began),
        ),
        panels.spans_table(
            "Stalls",
            _search('name = "pt2.stall"'),
            Column("code.stacktrace", "Where it stood"),
            Column("pt2.stall.age", "After", 100, "s"),
            *(Column("code.function.name", "Function", 280), RANK),
            sorted_by="After",
        ),
    ]


def _search(condition: str) -> str:
    return f"{{ {SPAN_IN_RUN} && {condition} }}"
