"""Which rank an alert names, and on which host. It never names a peer that only followed."""

from otel_pt2.desk.backend.endings import BEGAN, CUT, END, FINISHED, HEARD, SERIES
from otel_pt2.desk.backend.promql import AGE, PROCESS, RUN, SIZE, block, last
from otel_pt2.desk.backend.thresholds import Thresholds, seconds_in

FIRST = "instance:pt2_failed_first:timestamp"
IN_RUN = "job=%[1]q, pt2_job_id=%[2]q, namespace=%[3]q, team=%[4]q"  # %q keeps a name as text
HOST = (
    "{{ with .Labels.host_name }} on {{ . }}{{ end }}"
    "{{ with .Labels.k8s_node_name }} (node {{ . }}){{ end }}"
)
_RANK = "{{ with .Labels.pt2_rank }} rank {{ . }}{{ end }}"


def records(limits: Thresholds) -> dict[str, str]:
    """Of the latest start that ended in mid-compile. It is absent where nobody can tell."""
    heard, interval = last(HEARD, limits.window), seconds_in(limits.silence) / 3
    latest = f"max by ({SERIES}) ({last(BEGAN, limits.restart_window)} and {CUT} and {heard})"
    of_that_start = f"({heard} >= on ({SERIES}) group_left () {latest})"

    def ended(outcomes: str) -> str:
        ends = last(f'{END}{{pt2_process_outcome=~"{outcomes}"}}', limits.window)
        return f"{of_that_start} and on ({PROCESS}) {ends}"

    cut = f"{of_that_start} and {CUT}"
    # A launcher stops the others at once, and an exit with any status looks like a finish.
    suspects = block(f"{cut}\nor {ended('finished')}")
    together = f"abs({suspects} - on ({RUN}) group_left () min by ({RUN}) ({cut})) < {interval:g}"
    reported = f"count by ({RUN}) (group by ({RUN}, pt2_rank) ({SIZE}))"
    a_few_unheard = f"0 < (max by ({RUN}) ({SIZE}) - {reported}) <= {reported}"
    alone = (
        f"bottomk by ({RUN}) (1, {cut})\n"
        f"and on ({RUN}) count by ({RUN}) {block(together)} == 1\n"
        f"unless on ({RUN}) {a_few_unheard}"
    )
    return {FIRST: f"bottomk by ({RUN}) (1, {ended('failed|early')})\nor on ({RUN}) {block(alone)}"}


def each(promql: str, text: str, otherwise: str = "") -> str:
    """A template that writes `text` for each series of a query about the alert's run."""
    labels = "$labels.job $labels.pt2_job_id $labels.namespace $labels.team"
    labels += " (or $labels.pt2_job_allocation $labels.pt2_job_id) $labels.pt2_rank"
    otherwise = otherwise and f"{{{{ else }}}}{otherwise}"
    return f'{{{{ range printf "{promql}" {labels} | query }}}}{text}{otherwise}{{{{ end }}}}'


def worst(*selectors: str) -> str:
    """The highest series of the first selector that has one in the alert's run."""
    return " or on () ".join(f"topk(1, {_in_run(selector)})" for selector in selectors)


def _in_run(selector: str) -> str:
    name, _, matchers = selector.removesuffix("}").partition("{")
    return f"{name}{{{', '.join(filter(None, [IN_RUN, matchers]))}}}"


def _located(processes: str) -> str:
    return f"({processes}) * on ({PROCESS}) group_left (host_name, k8s_node_name) sgn({SIZE})"


def worst_rank(*selectors: str) -> str:
    """In words, since a label would split the alert whenever another rank is the worst."""
    return each(_located(worst(*selectors)), _RANK + HOST)


def host_of_rank() -> str:
    """For an alert that has the rank as a label."""
    return each(worst(f"{SIZE}{{pt2_rank=%[6]q}}"), HOST)


def failed_first() -> str:
    ours = f"{FIRST}{{job=%[1]q, namespace=%[3]q, team=%[4]q, pt2_job_allocation=%[5]q}}"
    ranked = f" Rank {{{{ .Labels.pt2_rank }}}}{HOST} failed first."
    alone = f"{{{{ if .Labels.host_name }}}} It ran{HOST}.{{{{ end }}}}"
    return each(
        _located(f"topk(1, {ours})"),
        f"{{{{ if .Labels.pt2_rank }}}}{ranked}{{{{ else }}}}{alone}{{{{ end }}}}",
        " Which rank failed first is not known: see the launcher's log.",
    )


def missing_ranks(limits: Thresholds) -> str:
    """Those that left, the earliest first; then those that only their neighbours tell of."""
    own, ranks = "{job=%[1]q, pt2_job_id=%[2]q}", f"({SIZE}{{{IN_RUN}}} > 1)"
    accounted_for = f"({last(AGE + own, limits.silence)} or {FINISHED}{{{IN_RUN}}})"
    followed = last(f"{END}{{pt2_job_id=%[2]q, pt2_process_outcome='lost_peer'}}", limits.window)
    gone = (
        f"{last(f'{HEARD}{{{IN_RUN}}}', limits.window)} and on ({PROCESS}) {ranks} "
        f"unless on (pt2_rank) {accounted_for} unless on ({PROCESS}) {followed}"
    )
    latest_of_each = f"topk by (pt2_rank) (1, {gone})"
    told_of = f"label_replace({last(f'pt2_job_size{own}', limits.silence)}, "
    told_of += "'pt2_rank', '$1', 'pt2_job_next_rank', '(.+)')"
    unheard = f"group by (pt2_rank) ({told_of}) unless on (pt2_rank) ({ranks} or {accounted_for})"
    most = f"{limits.odd_ranks_reported:g}"
    return each(
        f"sort({_located(f'bottomk({most}, {latest_of_each})')})",
        f" Rank {{{{ .Labels.pt2_rank }}}}{HOST} went silent.",
    ) + each(f"topk({most}, {unheard})", " Rank {{ .Labels.pt2_rank }} has not been heard from.")
