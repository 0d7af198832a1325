"""The alerts. Each fires once for a run, however many of its ranks are affected."""

import zlib
from dataclasses import dataclass
from typing import Any

from otel_pt2.backend.cold_starts import STARTS, starts
from otel_pt2.backend.endings import FINISHED, OUTAGE
from otel_pt2.backend.promql import AGE, JOB, NAMED, PROCESS, RUN, SIZE, block
from otel_pt2.backend.thresholds import Thresholds

THE_RUN = "{{ $labels.job }}{{ with $labels.pt2_job_id }} run {{ . }}{{ end }}"
# %q quotes the user's names, so that they stay text in a template's query.
IN_RUN = "{job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q}"
RECOMPILES, LATE = "instance:pt2_recompiles:new", "instance:pt2_late_compiles:new"


@dataclass(frozen=True)
class Alert:
    name: str
    severity: str  # critical: the job is down or blocked; warning: it is slower; info: to know
    expression: str
    summary: str
    detail: str  # follows the run's name
    settles: bool = False
    is_of_a_run: bool = True
    dashboard: str = "fleet"  # linked from an alert that is about no single run

    def rule(self, limits: Thresholds) -> dict[str, Any]:
        grafana = limits.grafana_url.rstrip("/")
        runbook = f"{grafana}/d/otel-pt2-runbook?viewPanel={runbook_panel(self.name)}"
        if limits.runbook_url:
            runbook = f"{limits.runbook_url}#{self.name.lower()}"
        finding = _each(
            f"topk(1, run:pt2_finding_seconds:max{IN_RUN})",
            " Costliest finding: {{ .Labels.pt2_finding_rule }}"
            "{{ with .Labels.pt2_finding_place }} at {{ . }}{{ end }}.",
        )
        description = f"{THE_RUN}{self.detail}{finding}" if self.is_of_a_run else self.detail
        run = "run?var-job={{ urlquery $labels.job }}&var-run={{ urlquery $labels.pt2_job_id }}"
        page = run if self.is_of_a_run else self.dashboard
        return {
            "alert": self.name,
            "expr": self.expression,
            **({"for": limits.settle} if self.settles else {}),
            "labels": {"severity": self.severity},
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
    groups = _events, _endings, _after_warmup, _ranks, _earlier_runs
    return [alert for group in groups for alert in group(limits)]


def _events(limits: Thresholds) -> list[Alert]:
    within = f"in the last {limits.window}"
    return [
        _worst_rank(
            "PT2CompileSlow",
            "info",
            "instance:pt2_slow_compiles:new",
            "A compile was slow.",
            f"{{{{ $value }}}} compile(s) over {limits.slow_compile_seconds} s {within}.",
        ),
        _worst_rank(
            "PT2RecompileLimitHit",
            "warning",
            "instance:pt2_recompile_limit_hits:new",
            "A function reached the recompile limit.",
            f"{{{{ $value }}}} limit hit(s) {within}. New inputs are no longer compiled.",
        ),
        _worst_rank(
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
    running, killed = (f"instance:pt2_{n}_seconds:max" for n in ("compile_age", "killed_compile"))
    return [
        _worst_rank(
            "PT2CompileStuck",
            "critical",
            running,
            "A compile is not finishing.",
            f"{{{{ $value | humanizeDuration }}}} into one compile.{_whereabouts(running)} "
            "Its pt2.stall span has the stack.",
            f" > {limits.stuck_compile_seconds}",
        ),
        _worst_rank(
            "PT2DiedWhileCompiling",
            "critical",
            killed,
            "A process went silent in the middle of a compile.",
            "last heard from {{ $value | humanizeDuration }} into a compile."
            + _whereabouts(killed),
        ),
        _worst_rank(
            "PT2RestartLoop",
            "critical",
            "instance:pt2_starts_cut_short:count",
            "A job is restarted again and again in the middle of a compile.",
            "{{ $value }} starts in a row ended in mid-compile.",
        ),
        Alert(
            "PT2FleetSilent",
            "warning",
            OUTAGE,
            "No compile telemetry is arriving.",
            "{{ $value }} runs went silent at once, and no other is heard.",
            is_of_a_run=False,
        ),
    ]


def _after_warmup(limits: Thresholds) -> list[Alert]:
    """A job that keeps compiling never ends its warm-up, so its age is a second criterion."""
    within = f"in the last {limits.window}"
    age = f"max by ({PROCESS}) (last_over_time(pt2_compile_warmup_time_seconds[{limits.window}]))"
    running = f"{age}\n- on ({PROCESS}) instance:pt2_compile_seconds:sum"
    overdue = f"{running} > {limits.late_recompile_seconds}"
    endless = f"{overdue}\nor {age} > {limits.longest_warmup_seconds}"
    many = f">= {limits.storm_recompiles}"
    storm = (
        f"{LATE} {many} and {RECOMPILES} {many}\n"
        f"or {RECOMPILES} {many} and on ({PROCESS}) {block(endless)}"
    )
    costly = f":new >= {limits.late_cost_seconds}"
    late = (
        f"{LATE} and instance:pt2_unexpected_compile_seconds{costly}\n"
        f"or {RECOMPILES} and instance:pt2_compile_seconds{costly}\n"
        f"  and on ({PROCESS}) {block(overdue)} unless {LATE}"
    )
    seconds = _each(
        f"topk(1, instance:pt2_late_compile_seconds:new{IN_RUN})",
        ", for {{ .Value | humanizeDuration }}",
    )
    return [
        Alert(
            "PT2RecompileStorm",
            "warning",
            f"max by ({RUN}) {block(storm)}",
            "A job keeps recompiling.",
            f"{_rank_of(LATE, RECOMPILES)}: {{{{ $value }}}} compiles {within}, "
            "when its warm-up should be over.",
        ),
        Alert(
            "PT2LateRecompile",
            "warning",
            f"max by ({RUN}) {block(late)}",
            "A job compiled after it had warmed up.",
            f"{_rank_of(LATE, RECOMPILES)}: {{{{ $value }}}} late compile(s) {within}{seconds}.",
        ),
        _worst_rank(
            "PT2CudaGraphsLost",
            "warning",
            "instance:pt2_late_cudagraph_skips:new",
            "CUDA graphs were lost after warm-up.",
            f"{{{{ $value }}}} CUDA graph skip(s) after warm-up {within}.",
        ),
    ]


def _ranks(limits: Thresholds) -> list[Alert]:
    forwards, live = "rank:pt2_forward_compiles:max", "run:pt2_ranks:live"
    slowest, quick = "run:pt2_rank_seconds:slowest", "run:pt2_rank_seconds:quartile"
    heard = f"last_over_time({AGE}{{job=%[1]q, pt2_job_id=%[2]q}}[{limits.silence}])"
    accounted_for = f"({heard} or {FINISHED}{IN_RUN})"
    silent = f"group by (pt2_rank) ({SIZE}{IN_RUN} > 1) unless on (pt2_rank) {accounted_for}"
    return [
        Alert(
            "PT2RanksDiffer",
            "warning",
            f"topk by ({RUN}) ({limits.odd_ranks_reported},\n"
            f"  {forwards} != on ({RUN}) group_left ()\n"
            f"  floor(quantile by ({RUN}) (0.5, {forwards}))\n)",
            "A rank compiles differently from the others.",
            " rank {{ $labels.pt2_rank }}: {{ $value }} forward compile(s), "
            "unlike the median rank.",
            settles=True,
        ),
        Alert(
            "PT2RankSlow",
            "warning",
            f"max by ({RUN}) ({slowest})\n"
            f"> {limits.slow_rank_factor} * {quick}\n> {limits.slow_rank_seconds} + {quick}",
            "A rank compiles for much longer than the others.",
            f"{_rank_of(slowest)}: {{{{ $value | humanizeDuration }}}} of compiling, "
            "while the others wait.",
            settles=True,
        ),
        Alert(
            "PT2RankMissing",
            "critical",
            # With most ranks gone, the job is ending, or only its first rank compiles.
            f"run:pt2_ranks:missing <= {live}",
            "A rank is not reporting, while the others are.",
            ": {{ $value }} rank(s) missing."
            + _each(
                f"topk({limits.odd_ranks_reported}, {silent})",
                " Rank {{ .Labels.pt2_rank }} went silent.",
            ),
            settles=True,
        ),
    ]


def _earlier_runs(limits: Thresholds) -> list[Alert]:
    usual_seconds = f"on ({JOB}) group_left () job:pt2_compile_seconds:usual"
    why_cold = _each(
        f"topk(1, {STARTS}{IN_RUN})",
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
            settles=True,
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
            f"run:pt2_compile_seconds:max / {usual_seconds} > {limits.regression_factor}\n"
            f"and run:pt2_compile_seconds:max - {usual_seconds} > {limits.regression_seconds}",
            "A run compiles for much longer than earlier ones.",
            ': {{ $value | printf "%.1f" }} times the usual compile time.',
        ),
    ]


def _worst_rank(
    name: str, severity: str, record: str, summary: str, detail: str, condition: str = ""
) -> Alert:
    expression = f"max by ({RUN}) ({record}){condition}"
    return Alert(name, severity, expression, summary, f"{_rank_of(record)}: {detail}")


def _rank_of(*records: str) -> str:
    """Names the worst rank by the first record that the run has. A label would split the alert."""
    worst = " or on () ".join(f"topk(1, {record}{IN_RUN})" for record in records)
    return _each(worst, "{{ with .Labels.pt2_rank }} rank {{ . }}{{ end }}")


def _whereabouts(record: str) -> str:
    return _each(
        f"topk(1, {record}{IN_RUN})",
        "{{ if .Labels.pt2_compiling_name }} It was in `{{ .Labels.pt2_compiling_name }}`"
        "{{ with .Labels.pt2_compiling_place }} ({{ . }}){{ end }}"
        "{{ with .Labels.pt2_phase_name }}, phase {{ . }}{{ end }}.{{ end }}",
    )


def _each(promql: str, text: str) -> str:
    """A template that writes `text` for each series of a query about the alert's run."""
    names = "$labels.job $labels.pt2_job_id $labels.namespace $labels.team"
    return f'{{{{ range printf "{promql}" {names} | query }}}}{text}{{{{ end }}}}'
