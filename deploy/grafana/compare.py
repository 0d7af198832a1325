"""The dashboard that compares two runs of a job, by stage and by phase."""

from grafana_foundation_sdk.builders import dashboard

from deploy.grafana import panels
from deploy.grafana.boards import JOB, compile_time, frame, label_variable, worst_rank
from otel_pt2.desk.backend.promql import AGE

SIDES = {
    name: f"job={JOB}, pt2_job_id=${{{variable}:doublequote}}"
    for name, variable in (("Before", "before"), ("After", "run"))
}


def board() -> dashboard.Dashboard:
    runs = f"label_values({AGE}{{job={JOB}}}, pt2_job_id)"
    variables = [
        label_variable("job", f"label_values({AGE}, job)"),
        label_variable("before", runs),
        label_variable("run", runs).label("after"),  # so that the run dashboard's link sets it
    ]
    contents = [
        *(
            panels.number(f"{side}: compile time", compile_time(run), "s").span(12)
            for side, run in SIDES.items()
        ),
        *_compared("stage", "pt2_compile_time_seconds_total", "pt2_phase_stage"),
        *_compared("phase", "pt2_phase_self_time_seconds_total", "pt2_phase_name"),
    ]
    title = "PyTorch compiler: two runs"
    return frame(title, "otel-pt2-compare", variables, contents).time("now-7d", "now")


def _compared(noun: str, metric: str, label: str) -> list[panels.Panel]:
    before, after = (worst_rank(metric, run, label) for run in SIDES.values())
    change = f"{after} - {before} or {after} or -{before}"  # one of them may lack a phase
    return [
        panels.ranking(f"Before: by {noun}", f"{before} > 0", f"{{{{{label}}}}}", "s"),
        panels.ranking(f"After: by {noun}", f"{after} > 0", f"{{{{{label}}}}}", "s"),
        panels.series_table(f"Change by {noun}", f"sort_desc({change})", "Longer by", "s").span(8),
    ]
