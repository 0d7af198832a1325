"""The alerts. Each fires once for a run, however many of its ranks are affected."""

import zlib
from dataclasses import dataclass
from typing import Any

from otel_pt2.desk.backend import blame
from otel_pt2.desk.backend.blame import each, worst, worst_rank
from otel_pt2.desk.backend.cold_starts import STARTS, starts
from otel_pt2.desk.backend.endings import END, LOOPS, OUTAGE, SCHEDULER
from otel_pt2.desk.backend.promql import (
    AGE,
    JOB,
    NAMED,
    PROCESS,
    RUN,
    SCHEDULED,
    block,
    last,
    owned,
    total,
)
from otel_pt2.desk.backend.thresholds import Thresholds, seconds_in

THE_RUN = (
    "{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}"
    "{{ with $labels.pt2_job_array_task }} (array task {{ . }}){{ end }}"
)
GROUP = "{{ or $labels.pt2_job_array $labels.pt2_job_allocation $labels.pt2_job_id }}"
COMPILING, KILLED = (f"instance:pt2_{n}_seconds:max" for n in ("compile_age", "killed_compile"))
RECOMPILES, LATE = "instance:pt2_recompiles:new", "instance:pt2_late_compiles:new"


@dataclass(frozen=True)
class Alert:
    name: str
    severity: str  # critical: it needs a person now; warning: it is slower; info: a ticket
    expression: str
    summary: str
    detail: str  # follows the run's name
    lasts: str = ""  # before it fires
    is_of_a_run: bool = True
    dashboard: str = "fleet"  # linked from an alert that is about no single run

    def rule(self, limits: Thresholds) -> dict[str, Any]:
        grafana = limits.grafana_url.rstrip("/")
        runbook = f"{grafana}/d/otel-pt2-runbook?viewPanel={runbook_panel(self.name)}"
        if limits.runbook_url:
            runbook = f"{limits.runbook_url}#{self.name.lower()}"
        finding = each(
            worst("run:pt2_finding_seconds:max"),
            " Costliest finding: {{ .Labels.pt2_finding_rule }}"
            "{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.",
        )
        description = f"{THE_RUN}{self.detail}{finding}" if self.is_of_a_run else self.detail
        run = "run?var-job={{ urlquery $labels.job }}&var-run={{ urlquery $labels.pt2_job_id }}"
        page = run if self.is_of_a_run else self.dashboard
        scheduled = f"{block(self.expression)} * on ({RUN}) group_left ({SCHEDULED}) {SCHEDULER}"
        return {
            "alert": self.name,
            "expr": scheduled if self.is_of_a_run else self.expression,
            **({"for": self.lasts} if self.lasts else {}),
            "labels": {"severity": self.severity, "pt2_group": GROUP},
            "annotations": {
                "summary": self.summary,
                "description": description,
                "runbook": runbook,
                "runbook_url": runbook,  # the name that Grafana and most templates look for
                "dashboard_url": f"{grafana}/d/otel-pt2-{page}",
            },
        }


def runbook_panel(alert: str) -> int:
    """The id of the alert's entry on the runbook dashboard. A new alert changes no other's."""
    return zlib.crc32(alert.encode()) % 10**6


def alerts(limits: Thresholds) -> list[Alert]:
    groups = _events, _endings, _after_warmup, _ranks, _earlier_runs, _plumbing
    return [alert for group in groups for alert in group(limits)]


def _events(limits: Thresholds) -> list[Alert]:
    within = f"in the last {limits.window}"
    return [
        _on_any_rank(
            "PT2CompileSlow",
            "info",
            "instance:pt2_slow_compiles:new",
            "A compile was slow.",
            f"{{{{ $value }}}} compile(s) over {limits.slow_compile_seconds} s {within}.",
        ),
        _on_any_rank(
            "PT2RecompileLimitHit",
            "warning",
            "instance:pt2_recompile_limit_hits:new",
            "A function reached the recompile limit.",
            f"{{{{ $value }}}} limit hit(s) {within}. New inputs are no longer compiled.",
        ),
        _on_any_rank(
            "PT2CompileFailed",
            "warning",
            "instance:pt2_failed_compiles:new",
            "A compile raised an exception.",
            f"{{{{ $value }}}} failed compile(s) {within}.",
        ),
        Alert(
            "PT2BridgeLosingData",
            "info",
            f"max by ({RUN}) (instance:pt2_bridge_dropped:new or instance:pt2_bridge_errors:new)",
            "Compile telemetry is incomplete.",
            f": {{{{ $value }}}} dropped item(s) or error(s) in one process {within}.",
        ),
    ]


def _endings(limits: Thresholds) -> list[Alert]:
    # In a collective of the compiler's, the healthy ranks wait as long as the stuck one.
    stuck = f"{COMPILING}{{pt2_phase_name!~'.*_collective'}}", COMPILING
    return [
        Alert(
            "PT2CompileStuck",
            "critical",
            f"max by ({RUN}) ({COMPILING}) > {limits.stuck_compile_seconds}",
            "A compile is not finishing.",
            f"{worst_rank(*stuck)}: {{{{ $value | humanizeDuration }}}} into one compile."
            f"{_whereabouts(*stuck)} Its pt2.stall span has the stack.",
        ),
        Alert(
            "PT2DiedWhileCompiling",
            "info",
            f"max by ({RUN}) ({KILLED})",
            "A job went silent in the middle of a compile.",
            ": last heard from {{ $value | humanizeDuration }} into a compile."
            f"{_whereabouts(KILLED)}{blame.failed_first()}",
        ),
        Alert(
            "PT2RestartLoop",
            "critical",
            f"max by ({RUN}) ({LOOPS})",
            "A job is restarted again and again in the middle of a compile.",
            f": {{{{ $value }}}} starts in a row ended in mid-compile.{blame.failed_first()}",
        ),
    ]


def _plumbing(limits: Thresholds) -> list[Alert]:
    """These come last, so that the first sees the pages of its own evaluation."""
    pages = 'ALERTS{alertname=~"PT2.*", severity="critical", alertstate="firing"}'
    after = seconds_in(limits.window) + seconds_in(limits.silence)  # a death fires for that long
    misnamed = f'{{__name__=~".*pt2.compile.active_age.*", __name__!="{AGE}"}}'
    return [
        Alert(
            "PT2Paged",
            "none",
            f"group by ({RUN}, {SCHEDULED}) ({last(pages, f'{after}s')})",
            "Someone was paged for this run.",
            "This only keeps Alertmanager from sending the run's lesser alerts.",
            is_of_a_run=False,
        ),
        Alert(
            "PT2FleetSilent",
            "warning",
            OUTAGE,
            "No compile telemetry is arriving.",
            "{{ $value }} runs went silent at once, and no other is heard.",
            is_of_a_run=False,
        ),
        Alert(
            "PT2MetricsMisnamed",
            "warning",
            f"count({last(misnamed, limits.window)})",
            "Compile metrics arrive under names that the rules cannot see.",
            "No alert or dashboard covers those jobs. Have the backend add units and _total to "
            "OTLP's names, and turn their dots into underscores.",
            is_of_a_run=False,
        ),
    ]


def _unexpected(limits: Thresholds) -> str:
    return total("pt2_compile_late_unexpected_time_seconds_total", limits.window)


def _after_warmup(limits: Thresholds) -> list[Alert]:
    """A job that keeps compiling never ends its warm-up, so its age is a second criterion."""
    within = f"in the last {limits.window}"
    age = f"max by ({PROCESS}) (last_over_time(pt2_compile_warmup_time_seconds[{limits.window}]))"
    running = f"{age}\n- on ({PROCESS}) instance:pt2_compile_seconds:sum"
    overdue = f"{running} > {limits.late_recompile_seconds}"
    endless = f"{overdue}\nor {age} > {limits.longest_warmup_seconds}"
    many = f">= {limits.storm_recompiles}"
    storm = (
        f"{LATE} {many} and {RECOMPILES} {many} unless on ({PROCESS}) {_unexpected(limits)} == 0\n"
        f"or {RECOMPILES} {many} and on ({PROCESS}) {block(endless)}"
    )
    costly = f":new >= {limits.late_cost_seconds}"
    late = (
        f"{LATE} and instance:pt2_unexpected_compile_seconds{costly}\n"
        f"or {RECOMPILES} and instance:pt2_compile_seconds{costly}\n"
        f"  and on ({PROCESS}) {block(overdue)} unless {LATE}"
    )
    seconds = each(
        worst("instance:pt2_late_compile_seconds:new"), ", for {{ .Value | humanizeDuration }}"
    )
    return [
        Alert(
            "PT2RecompileStorm",
            "warning",
            f"max by ({RUN}) {block(storm)}",
            "A job keeps recompiling.",
            f"{worst_rank(LATE, RECOMPILES)}: {{{{ $value }}}} compiles {within}, "
            "when its warm-up should be over.",
        ),
        Alert(
            "PT2LateRecompile",
            "warning",
            f"max by ({RUN}) {block(late)}",
            "A job compiled after it had warmed up.",
            f"{worst_rank(LATE, RECOMPILES)}: {{{{ $value }}}} late compile(s) {within}{seconds}.",
        ),
        _on_any_rank(
            "PT2CudaGraphsLost",
            "warning",
            "instance:pt2_late_cudagraph_skips:new",
            "CUDA graphs were lost after warm-up.",
            f"{{{{ $value }}}} CUDA graph skip(s) after warm-up {within}.",
        ),
    ]


def _ranks(limits: Thresholds) -> list[Alert]:
    live = "run:pt2_ranks:live"
    # A rank that is held up in a compile, or has failed, would make its peers look odd.
    failed = owned(last(f'{END}{{pt2_process_outcome!="finished"}}', limits.window))
    behind = f"{COMPILING} > {seconds_in(limits.settle) / 2:g} or {KILLED} or {failed}"
    forwards = block(f"rank:pt2_forward_compiles:max unless on ({RUN}, pt2_rank) {block(behind)}")
    slowest, quick = "run:pt2_rank_seconds:slowest", "run:pt2_rank_seconds:quartile"
    # Ranks that are stopped together fall silent one by one, which must not look like a loss.
    gone = max(seconds_in(limits.settle), seconds_in(limits.silence) * 5 // 3)
    return [
        Alert(
            "PT2RanksDiffer",
            "warning",
            f"topk by ({RUN}) ({limits.odd_ranks_reported},\n"
            f"  {forwards} != on ({RUN}) group_left ()\n"
            f"  floor(quantile by ({RUN}) (0.5, {forwards}))\n)",
            "A rank compiles differently from the others.",
            f" rank {{{{ $labels.pt2_rank }}}}{blame.host_of_rank()}: "
            "{{ $value }} forward compile(s), unlike the median rank.",
            lasts=limits.settle,
        ),
        Alert(
            "PT2RankSlow",
            "warning",
            f"max by ({RUN}) ({slowest})\n"
            f"> {limits.slow_rank_factor} * {quick}\n> {limits.slow_rank_seconds} + {quick}\n"
            f"unless on ({RUN}) {KILLED}",
            "A rank compiles for much longer than the others.",
            f"{worst_rank(slowest)}: {{{{ $value | humanizeDuration }}}} of compiling, "
            "while the others wait.",
            lasts=limits.settle,
        ),
        Alert(
            "PT2RankMissing",
            "critical",
            # With most ranks gone, the job is ending, or only its first rank compiles.
            f"run:pt2_ranks:missing <= {live}",
            "A rank is not reporting, while the others are.",
            f": {{{{ $value }}}} rank(s) missing.{blame.missing_ranks(limits)}",
            lasts=f"{gone}s",
        ),
    ]


def _earlier_runs(limits: Thresholds) -> list[Alert]:
    usual_seconds = f"on ({JOB}) group_left () job:pt2_compile_seconds:usual"
    late = total("pt2_compile_late_time_seconds_total", limits.window)
    expected = f"max by ({RUN}) {block(owned(f'{late} - {_unexpected(limits)}'))}"
    spent = block(f"run:pt2_compile_seconds:max - {expected}\nor run:pt2_compile_seconds:max")
    why_cold = each(
        worst(STARTS),
        '{{ if eq .Labels.miss "lost_cache" }} An earlier start had the same graphs and the same'
        " environment, so the cache was lost."
        '{{ else if eq .Labels.miss "changed_environment" }} Earlier starts had the same graphs in'
        " another environment: a setting or a version has changed."
        '{{ else if eq .Labels.miss "first" }} No earlier start had these graphs.{{ end }}',
    )
    repeated = starts("lost_cache", limits.history, NAMED)
    return [
        Alert(
            "PT2CacheHitRateCollapsed",
            "warning",
            f"run:pt2_cache_hits:ratio < {limits.collapsed_hit_rate}\n"
            f"and on ({JOB}) job:pt2_cache_hits:usual >= {limits.usual_hit_rate}",
            "The compile cache has stopped hitting.",
            ": {{ $value | humanizePercentage }} of lookups hit, where earlier runs were warm."
            + why_cold,
            lasts=limits.settle,
        ),
        Alert(
            "PT2AlwaysCold",
            "info",
            f"sum by ({JOB}) ({repeated}) >= {limits.always_cold_seconds}\n"
            f"and count by ({JOB}) ({repeated}) >= {limits.always_cold_starts}\n"
            f"unless on ({JOB}) {starts('none', limits.history)}",
            "A job never starts warm.",
            f"{{{{ $labels.job }}}} had no warm start within {limits.history}. A shared cache would"
            ' have saved {{ $value | printf "%.0f" }} accelerator-seconds.',
            is_of_a_run=False,
            dashboard="cost",
        ),
        Alert(
            "PT2CompileTimeRegressed",
            "info",
            f"{spent} / {usual_seconds} > {limits.regression_factor}\n"
            f"and {spent} - {usual_seconds} > {limits.regression_seconds}",
            "A run compiles for much longer than earlier ones.",
            ': {{ $value | printf "%.1f" }} times the usual compile time.',
        ),
    ]


def _on_any_rank(name: str, severity: str, record: str, summary: str, detail: str) -> Alert:
    expression = f"max by ({RUN}) ({record})"
    return Alert(name, severity, expression, summary, f"{worst_rank(record)}: {detail}")


def _whereabouts(*selectors: str) -> str:
    return each(
        worst(*selectors),
        "{{ if .Labels.pt2_compiling_name }} It was in `{{ .Labels.pt2_compiling_name }}`"
        "{{ with .Labels.pt2_compiling_place }} ({{ . }}){{ end }}"
        "{{ with .Labels.pt2_phase_name }}, phase {{ . }}{{ end }}.{{ end }}",
    )
