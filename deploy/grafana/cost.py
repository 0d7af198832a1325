"""The cost dashboard: what compiling costs, by team and week. It reads recorded series only."""

from grafana_foundation_sdk.builders import dashboard

from deploy.grafana import panels
from deploy.grafana.boards import frame, label_variable, threshold, with_times
from otel_pt2.desk.backend.cold_starts import ENVIRONMENT, GRAPHS, starts
from otel_pt2.desk.backend.promql import FINDING, JOB, OWNER, RUN, with_label

OWNERS = 'namespace=~"$namespace", team=~"$team"'
CHOSEN = f"{{{OWNERS}}}"
RANGE = "[$__range]"
# Looks ahead, since Grafana's last step is the start of the current week.
WEEK = "[1w] offset -1w"
TEAM = "{{team}} {{namespace}}"
HOURS = "Accelerator-hours"

LOST = "run:pt2_lost_seconds:delta"
FINDINGS = "run:pt2_finding_lost_seconds:delta"
SAVED = "run:pt2_cache_saved_seconds:delta"


def board() -> dashboard.Dashboard:
    choices = [
        # ".*" also takes the runs that have no such label.
        label_variable(label, f"label_values({LOST}, {label})")
        .multi(True)
        .include_all(True)
        .all_value(".*")
        for label in ("team", "namespace")
    ]
    contents = [
        _ranked("Lost to compiling", _hours(LOST, OWNER, RANGE), HOURS),
        panels.weekly("Accelerator-hours lost, by week", _hours(LOST, OWNER, WEEK), TEAM, "short"),
        _ranked("Time to the first step", _first_step(JOB, RANGE), "Median run", "s"),
        panels.weekly("Time to the first step, by week", _first_step(OWNER, WEEK), TEAM, "s"),
        _ranked_runs("Costliest findings", _findings()).description(
            "A row adds up all runs of a job, and links to the one in which it cost most."
        ),
        panels.weekly(
            "Accelerator-hours of the costliest findings, by week",
            f"topk(5, {_hours(FINDINGS, f'{FINDING}, {JOB}', WEEK)})",
            f"{{{{pt2_finding_place}}}} {{{{pt2_finding_rule}}}} {{{{job}}}} {TEAM}",
            "short",
        ),
        _ranked("Saved by caches", _hours(SAVED, f"cache, {OWNER}", RANGE), HOURS),
        panels.weekly(
            "Accelerator-hours saved by caches, by week",
            _hours(SAVED, f"cache, {OWNER}", WEEK),
            f"{{{{cache}}}} {TEAM}",
            "short",
        ),
        _ranked(
            "Compiled cold again", _repeated(), f"{HOURS} that a shared cache would save"
        ).description(
            "Graphs that an earlier start had already compiled, in the same environment."
        ),
        _ranked_runs("Why starts were cold", _cold_starts()).description(
            "lost_cache: an earlier start had the same graphs and environment. "
            "changed_environment: it had the same graphs, with another setting or version. "
            "first: no earlier start had these graphs."
        ),
        _ranked("Latest PyTorch against earlier ones", _upgrade(), "Times the compile time"),
        panels.weekly(
            "Compile time by PyTorch version, by week",
            f"quantile by ({OWNER}, pt2_torch_version, cache) (0.5, {_runs(WEEK)})",
            f"{{{{pt2_torch_version}}}} {{{{cache}}}} {TEAM}",
            "s",
        ),
        _ranked_runs("Costliest runs", _hours(LOST, RUN, RANGE)).span(24),
    ]
    variables = [*choices, threshold("usual_hit_rate")]
    title = "PyTorch compiler: cost"
    return frame(title, "otel-pt2-cost", variables, contents).time("now-4w", "now")


def _ranked_runs(title: str, hours: str) -> panels.Panel:
    rows = with_times(f"topk(50, {hours})", CHOSEN)
    return panels.runs_table(title, f"sort_desc({rows})", HOURS, has_times=True)


def _repeated() -> str:
    return f"sum by ({GRAPHS}, {JOB}) ({starts('lost_cache', '$__range', OWNERS)}) / 3600"


def _cold_starts() -> str:
    cold = starts("first|lost_cache|changed_environment", "$__range", OWNERS)
    return f"sum by ({RUN}, miss, {GRAPHS}, {ENVIRONMENT}) ({cold}) / 3600"


def _findings() -> str:
    by = f"{FINDING}, {JOB}"
    costliest = f"topk by ({by}) (1, {_hours(FINDINGS, f'{FINDING}, {RUN}', RANGE)})"
    return f"{_hours(FINDINGS, by, RANGE)} * on ({by}) group_right () ({costliest} * 0 + 1)"


def _ranked(title: str, promql: str, value: str, unit: str = "short") -> panels.Panel:
    return panels.series_table(title, f"sort_desc(topk(50, {promql}))", value, unit)


def _hours(record: str, by: str, span: str) -> str:
    return f"sum by ({by}) (sum_over_time({record}{CHOSEN}{span})) / 3600"


def _first_step(by: str, span: str) -> str:
    return f"quantile by ({by}) (0.5, max_over_time(run:pt2_startup_seconds:max{CHOSEN}{span}))"


def _runs(span: str) -> str:
    """Each run's compile time, as cold or warm: an upgrade empties the cache, which is no fault."""
    seconds = f"max_over_time(run:pt2_version_seconds:max{CHOSEN}{span})"
    hit_rate = f"last_over_time(run:pt2_cache_hits:ratio{CHOSEN}{span})"
    warm = f"on ({RUN}) {hit_rate} >= $usual_hit_rate"
    states = {"warm": f"{seconds} and {warm}", "cold": f"{seconds} unless {warm}"}
    return f"({' or '.join(with_label(runs, 'cache', name) for name, runs in states.items())})"


def _upgrade() -> str:
    """The median run on the version that a job took up last, over its median run on the others."""
    first_seen = f"min_over_time(job:pt2_version_seen:timestamp{CHOSEN}{RANGE})"
    latest = f"on ({JOB}, pt2_torch_version) topk by ({JOB}) (1, {first_seen})"
    return (
        f"quantile by ({JOB}, cache, pt2_torch_version) (0.5, {_runs(RANGE)} and {latest})"
        f" / on ({JOB}, cache) group_left ()"
        f" quantile by ({JOB}, cache) (0.5, {_runs(RANGE)} unless {latest})"
    )
