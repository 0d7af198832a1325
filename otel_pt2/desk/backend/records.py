"""The recorded series that the alerts read. Each may use those before it."""

from otel_pt2.desk.backend import blame, endings
from otel_pt2.desk.backend.promql import (
    AGE,
    COMPILER,
    FINDING,
    JOB,
    NAMED,
    OWNER,
    PROCESS,
    RUN,
    SCHEDULED,
    SECONDS,
    SIZE,
    block,
    last,
    new_events,
    owned,
    total,
)
from otel_pt2.desk.backend.thresholds import Thresholds, seconds_in

COUNT = "pt2_compile_duration_seconds_count"
WHILE_COMPILING = f"and on ({RUN}) run:pt2_compiles:new"


def records(limits: Thresholds) -> dict[str, str]:
    lives = _processes(limits) | endings.records(limits) | blame.records(limits)
    return lives | _events(limits) | _runs(limits) | _ranks(limits)


def _processes(limits: Thresholds) -> dict[str, str]:
    """These exist while a process reports, and for one window more."""
    window = limits.window
    seen = last(AGE, window)
    resource = f"count_over_time(target_info[{window}])"
    for label, source, pattern in (
        ("namespace", "job", "([^/]+)/.+"),  # Prometheus puts service.namespace there
        ("namespace", "k8s_namespace_name", "(.+)"),
        ("team", limits.team_label, "(.*)"),
    ):
        arguments = f'{resource},\n"{label}", "$1", "{source}", "{pattern}"'
        resource = f"label_replace{block(arguments)}"
    from_resource = f"{OWNER}, k8s_node_name"
    own = f"{PROCESS}, {SCHEDULED}, host_name, pt2_torch_version"
    # topk leaves one series on each side of a join. Two would fail the rule for the whole fleet.
    resources = f"sum by (job, instance, {from_resource}) {block(resource)}"
    owner = (
        f"sgn(topk by (job, instance) (1, {resources}))\n"
        f"or on (job, instance) group by (job, instance) ({seen})"
    )
    # In a compile the age is also sent by itself. If the size expired first, an alert's labels
    # would change, and it would notify again.
    sizes = last("pt2_job_size", f"{seconds_in(window) + seconds_in(limits.silence)}s")
    size = (
        f"topk by ({PROCESS}) (1,\n"
        f"  max by ({own}) ({sizes}) and on ({PROCESS}) {seen}\n"
        ")\n"
        f"or on ({PROCESS}) group by ({PROCESS}) ({seen})"
    )
    finished_or_not = f"last_over_time({SECONDS}[{window}])\nor {seen}"
    findings = "instance:pt2_finding_seconds:sum"
    return {
        SIZE: f"{block(size)} * on (job, instance) group_left ({from_resource}) {block(owner)}",
        "instance:pt2_spent_seconds:sum": f"sum by ({PROCESS}) {block(finished_or_not)}",
        findings: total("pt2_finding_time_seconds_total", window, f"{PROCESS}, {FINDING}"),
        "run:pt2_finding_seconds:max": f"max by ({RUN}, {FINDING}) {block(owned(findings))}",
    }


def _events(limits: Thresholds) -> dict[str, str]:
    """Each exists only while something is new, so a quiet job adds no series."""

    def new(selector: str) -> str:
        return (
            f"sum by ({PROCESS}) {block(new_events(selector, limits.window, limits.longest_gap))}"
        )

    counters = {
        "compiles": f"{COUNT}{{{COMPILER}}}",
        "failed_compiles": f'{COUNT}{{pt2_compile_outcome="error"}}',
        "compile_seconds": SECONDS,
        "late_compiles": "pt2_compile_late_total",
        "late_compile_seconds": "pt2_compile_late_time_seconds_total",
        "unexpected_compile_seconds": "pt2_compile_late_unexpected_time_seconds_total",
        "late_cudagraph_skips": 'pt2_cudagraph_skips_total{pt2_compile_late="true"}',
        "recompiles": "pt2_recompiles_total",
        "recompile_limit_hits": "pt2_recompile_limit_hits_total",
        "bridge_errors": "pt2_bridge_errors_total",
        "bridge_dropped": "pt2_bridge_dropped_total",
    }
    # Prometheus writes a bound as 300 or as 300.0, depending on how the metric came in.
    bound = rf"{limits.slow_compile_seconds:g}(\\.0)?"
    quick = new(f'pt2_compile_duration_seconds_bucket{{{COMPILER}, le=~"{bound}"}}')
    return {
        **{f"instance:pt2_{name}:new": owned(f"{new(of)} > 0") for name, of in counters.items()},
        "instance:pt2_slow_compiles:new": f"instance:pt2_compiles:new - {owned(quick)} > 0",
        "run:pt2_compiles:new": f"sum by ({RUN}) (instance:pt2_compiles:new)",
    }


def _runs(limits: Thresholds) -> dict[str, str]:
    def lookups(results: str) -> str:
        labels = f'pt2_cache_name=~"fx_graph|aot_autograd|load", pt2_cache_result=~"{results}"'
        per_process = total(f"pt2_cache_lookups_total{{{labels}}}", limits.window)
        return f"sum by ({RUN}) {block(owned(per_process))}"

    def usual(final: str, record: str) -> str:
        """The median over a job's runs that have finished compiling."""
        named = f"{record}{{{NAMED}}}"
        earlier = f"{final}_over_time({named}[{limits.history}])\nunless run:pt2_compiles:new"
        return (
            f"quantile by ({JOB}) (0.5, {block(earlier)})\n"
            f"and count by ({JOB}) {block(earlier)} >= {limits.earlier_runs_needed}"
        )

    seconds = owned(total(SECONDS, limits.window))
    return {
        "instance:pt2_compile_seconds:sum": f"{seconds}\n{WHILE_COMPILING}",
        "run:pt2_compile_seconds:max": f"max by ({RUN}) (instance:pt2_compile_seconds:sum)",
        "run:pt2_cache_hits:ratio": (
            f"{lookups('hit')} / ({lookups('hit|miss|bypass')} > 0)\n{WHILE_COMPILING}"
        ),
        "job:pt2_compile_seconds:usual": usual("max", "run:pt2_compile_seconds:max"),
        "job:pt2_cache_hits:usual": usual("last", "run:pt2_cache_hits:ratio"),
    }


def _ranks(limits: Thresholds) -> dict[str, str]:
    def by_rank(per_process: str) -> str:
        return f"max by ({RUN}, pt2_rank) {block(owned(per_process))}\n{WHILE_COMPILING}"

    # Forwards only: a backward that comes from the cache is no compile.
    forwards = total(f'{COUNT}{{pt2_compile_kind="forward", pt2_rank!=""}}', limits.window)
    seconds = 'instance:pt2_spent_seconds:sum{pt2_rank!=""}'
    spent = block(by_rank(seconds))
    return {
        "rank:pt2_forward_compiles:max": by_rank(forwards),
        "run:pt2_rank_seconds:slowest": f"topk by ({RUN}) (1, {owned(seconds)}\n{WHILE_COMPILING})",
        # With two ranks the median is at least half of the slower one, which would hide it.
        "run:pt2_rank_seconds:quartile": f"quantile by ({RUN}) (0.25, {spent})",
    }
