"""The fleet dashboard: what is compiling and alerting now."""

from grafana_foundation_sdk.builders import dashboard

from deploy.grafana import panels
from deploy.grafana.boards import frame, label_variable, slowest_compiles, threshold
from otel_pt2.desk.backend.promql import RUN

IN_FLEET = 'job=~"$job"'


def board() -> dashboard.Dashboard:
    """Reads recorded series where it can: they are few, however many ranks there are."""
    seconds = f"sum_over_time(run:pt2_compile_seconds:delta{{{IN_FLEET}}}[$__range])"
    hit_rate = f"last_over_time(run:pt2_cache_hits:ratio{{{IN_FLEET}}}[$__range])"
    findings = f"last_over_time(run:pt2_finding_seconds:max{{{IN_FLEET}}}[$__range])"
    firing = f'ALERTS{{alertname=~"PT2.*", severity!="none", alertstate="firing", {IN_FLEET}}}'
    age = f"pt2_compile_active_age_seconds{{{IN_FLEET}}}"
    jobs = label_variable("job", "label_values(run:pt2_compile_seconds:delta, job)")
    return frame(
        "PyTorch compiler: fleet",
        "otel-pt2-fleet",
        [jobs.multi(True).include_all(True).all_value(".+"), threshold("longest_gap")],
        [
            panels.number("Runs", f"count({seconds})"),
            panels.number("Compiles in flight", f"sum(pt2_compile_active{{{IN_FLEET}}})"),
            panels.number("Oldest compile in flight", f"max({age})", "s"),
            panels.number("Alerts firing", f"count({firing})"),
            panels.runs_table(
                "Alerts", f"count by (alertname, severity, {RUN}, pt2_rank) ({firing})", None
            ),
            panels.runs_table(
                "Compile time of the slowest rank",
                f"sort_desc(topk(50, {seconds}))",
                "Compile time",
                "s",
            ),
            panels.runs_table(
                "Costliest findings", f"sort_desc(topk(50, {findings}))", "Compile time", "s"
            ).span(24),
            slowest_compiles(IN_FLEET, "job"),
            panels.over_time(
                "Recent recompiles on the worst rank",
                f"max by (job) (instance:pt2_recompiles:new{{{IN_FLEET}}})",
                "{{job}}",
                "short",
            ),
            panels.runs_table(
                "Cache hit rate",
                f"sort(bottomk(50, sum by ({RUN}) ({hit_rate})))",
                "Hit rate",
                "percentunit",
            ),
            panels.over_time("Age of compiles in flight", f"max by (job) ({age})", "{{job}}", "s"),
        ],
    )
