"""The recorded series that say how each process ended, and whether its run went on.

A `:timestamp` is a time by the job's own clock. A rule that reads itself gets the value of the
evaluation before, which is how it remembers for as long as a run lives.
"""

from otel_pt2.desk.backend.promql import (
    AGE,
    ALLOCATION,
    JOB,
    OWNER,
    PROCESS,
    RUN,
    SCHEDULED,
    SIZE,
    WHEREABOUTS,
    block,
    last,
    owned,
)
from otel_pt2.desk.backend.thresholds import Thresholds, seconds_in
from otel_pt2.shared.model.names import LEAST_FATAL_AGE

END = "pt2_process_end"
HEARD, BEGAN = "instance:pt2_heard:timestamp", "instance:pt2_began:timestamp"
RESTARTED, OUTAGE = "run:pt2_restarted:timestamp", "fleet:pt2_runs:silenced"
UNKNOWN = "instance:pt2_lost_in_outage:timestamp"
FINISHED, CUT = "rank:pt2_finished:timestamp", "instance:pt2_cut_short:timestamp"
LOOPS = "run:pt2_starts_cut_short:count"
SCHEDULER = "run:pt2_scheduled:info"  # its labels go on each alert
# A run with its restarts, to which a scheduler gives job ids of their own; and one rank of that.
SERIES = f"{JOB}, {ALLOCATION}"
SEAT = f"{SERIES}, pt2_rank"


def records(limits: Thresholds) -> dict[str, str]:
    return _lives(limits) | _deaths(limits) | _loops(limits) | _ranks(limits)


def _lives(limits: Thresholds) -> dict[str, str]:
    heard = last(HEARD, limits.window)
    interval = seconds_in(limits.silence) / 3  # between two exports
    together = (
        f"{heard} > scalar(max({heard})) - {interval:g}\n"
        f"unless on ({PROCESS}) {last(END, limits.window)}"
    )
    labelled = owned(f"max by ({PROCESS}) (timestamp({AGE}))", f"{OWNER}, {ALLOCATION}")
    own_id = f'{labelled},\n"{ALLOCATION}", "$1", "pt2_job_id", "(.*)"'
    scheduled = f'{SIZE}{{{ALLOCATION}!=""}}'
    since = "fleet:pt2_silent_since:timestamp"
    elapsed = f'sum by ({PROCESS}) ({{__name__=~"{AGE}|pt2_compile_warmup_time_seconds"}})'
    return {
        # Evaluated before the series that it reads, so a pause of Prometheus itself counts too.
        OUTAGE: (
            f"count(group by ({RUN}) {block(together)}) >= {limits.outage_runs}\n"
            f"and time() - max({heard}) > {2 * interval:g}"
        ),
        since: f"max({heard}) and {OUTAGE}",
        HEARD: (
            f"{labelled} and on ({PROCESS}) {scheduled}\n"
            f"or on ({PROCESS}) label_replace{block(own_id)}"
        ),
        # Last heard just as an outage began: it may have died, or only been cut off.
        UNKNOWN: (
            f"{heard} and abs({heard} - scalar({last(since, limits.silence)})) < {2 * interval:g}"
        ),
        # The start of its first compile.
        BEGAN: (
            f"{last(BEGAN, limits.longest_gap)} and {HEARD}\n"
            f"or {HEARD} - on ({PROCESS}) group_left () {elapsed}"
        ),
        # When the newest restart began. A restart is a process that follows another of its rank.
        RESTARTED: (
            f"max by ({SERIES}) (\n  {last(BEGAN, limits.window)}\n"
            f"  > on ({SEAT}) group_left () min by ({SEAT}) ({heard})\n)\n"
            f"or {last(RESTARTED, limits.longest_gap)} and on ({SERIES}) {heard}"
        ),
    }


def _silent_in_a_compile(limits: Thresholds, within: str) -> str:
    """A process that exits in order ends its compiles first, and reports an age of zero."""
    return (
        f"{last(AGE, within)} >= {LEAST_FATAL_AGE} unless {last(AGE, limits.silence)}\n"
        f"unless on ({PROCESS}) {_lost_in_an_outage(within)}"
    )


def _lost_in_an_outage(within: str) -> str:
    """And not heard from since."""
    return f"({last(UNKNOWN, within)} == {last(HEARD, within)})"


def _deaths(limits: Thresholds) -> dict[str, str]:
    heard, where = last(HEARD, limits.window), "instance:pt2_whereabouts:timestamp"

    def in_last_export(times: str) -> str:
        return f"{times} + 0.1\n> on ({PROCESS}) group_left () max by ({PROCESS}) ({heard})"

    def located(ages: str) -> str:
        latest = f"topk by ({PROCESS}) (1, {block(in_last_export(last(where, limits.window)))})"
        places = (
            f"group by ({PROCESS}, {WHEREABOUTS}) {block(latest)}\nor on ({PROCESS}) sgn({SIZE})"
        )
        per_process = block(owned(f"max by ({PROCESS}) {block(ages)}"))
        return f"{per_process} * on ({PROCESS}) group_left ({WHEREABOUTS}) {block(places)}"

    replaced = f"({heard} < on ({SERIES}) group_left () {RESTARTED})"
    return {
        where: in_last_export("timestamp(pt2_compile_active_phase_seconds)"),
        "instance:pt2_compile_age_seconds:max": located(f"{last(AGE, limits.silence)} > 0"),
        "instance:pt2_killed_compile_seconds:max": located(
            f"{_silent_in_a_compile(limits, limits.window)}\nunless on ({PROCESS}) {replaced}"
        ),
    }


def _loops(limits: Thresholds) -> dict[str, str]:
    span = limits.restart_window
    cut, streak = CUT, "instance:pt2_cut_short_began:timestamp"
    interrupted = last(f'{END}{{pt2_process_outcome="interrupted"}}', span)
    in_a_compile = f"{_silent_in_a_compile(limits, span)}\nor {interrupted}"
    warming_up = (
        f"{last(AGE, limits.silence)}\n"
        f"unless on ({PROCESS}) {last(END, limits.silence)}\n"
        f"unless on ({PROCESS}) {last('pt2_startup_time_seconds', limits.silence)}"
    )
    got_through = f"{last(BEGAN, span)} unless {cut}\nunless on ({PROCESS}) {block(warming_up)}"
    since = f"max by ({SEAT}) {block(got_through)}\nor max by ({SEAT}) ({cut}) - Inf"
    ended = f"({cut} and {streak})"
    # A loop needs a process that ran between two others. Replicas stopped together have none.
    between = (
        f"{streak} > on ({SEAT}) group_left () min by ({SEAT}) {ended}\n"
        f"and {ended} < on ({SEAT}) group_left () max by ({SEAT}) ({streak})"
    )
    is_recent = f"{last(HEARD, limits.window)} > time() - {seconds_in(limits.window)}"
    looping = f"{ended} and on ({SEAT}) {block(between)}\nand on ({SEAT}) {is_recent}"
    latest = f"sgn(topk by ({SERIES}) (1, {block(looping)}))"
    starts = f"max by ({SERIES}) (count by ({SEAT}) ({streak}) and on ({SEAT}) {block(looping)})"
    # It keeps the job id that it first had. One for each requeue would page for each.
    named = f"sgn({LOOPS})\nor on ({SERIES}) group by ({SERIES}, pt2_job_id) {block(latest)}"
    scheduled = f"topk by ({RUN}) (1, group by ({RUN}, {SCHEDULED}) ({SIZE}))"
    return {
        cut: f"{last(HEARD, span)} and on ({PROCESS}) {block(in_a_compile)}",
        streak: f"({last(BEGAN, span)} and {cut})\n> on ({SEAT}) group_left () {block(since)}",
        LOOPS: f"{block(named)} * on ({SERIES}) group_left () {starts}",
        SCHEDULER: f"{scheduled}\nor on ({RUN}) {SCHEDULER} and on ({RUN}) {LOOPS}",
    }


def _ranks(limits: Thresholds) -> dict[str, str]:
    rank = f"{RUN}, {ALLOCATION}, pt2_rank"
    reporting = f'{SIZE}{{pt2_rank!=""}} > 1\nand on ({PROCESS}) {last(AGE, limits.silence)}'
    live = block(f"{reporting}\nunless on ({PROCESS}) {last(END, limits.silence)}")
    heard = last(f'{HEARD}{{pt2_rank!=""}}', limits.window)
    in_order = last(f'{END}{{pt2_process_outcome="finished"}}', limits.window)
    in_order = f"({in_order} or {_lost_in_an_outage(limits.window)})"
    remembered = (
        f"max by ({rank}) (\n  topk by ({rank}) (1, {heard})\n  and on ({PROCESS}) {in_order}\n)\n"
        f"or {last(FINISHED, limits.longest_gap)} unless on ({rank}) {HEARD}"
    )
    oldest = f"min by ({RUN}) ({BEGAN} and on ({PROCESS}) {live})"
    of_an_earlier_start = (
        f"{FINISHED} < on ({SERIES}) group_left () {RESTARTED}\n"
        f"and {FINISHED} < on ({RUN}) group_left () {oldest}"
    )
    accounted_for = f"{reporting}\nor {FINISHED} unless {block(of_an_earlier_start)}"
    return {
        "run:pt2_ranks:live": f"count by ({RUN}) (group by ({RUN}, pt2_rank) {live})",
        "run:pt2_ranks:expected": f"max by ({RUN}) {live}",
        FINISHED: f"{block(remembered)} and on ({RUN}) run:pt2_ranks:live",
        "run:pt2_ranks:missing": (
            "run:pt2_ranks:expected\n"
            f"- count by ({RUN}) (group by ({RUN}, pt2_rank) {block(accounted_for)}) > 0"
        ),
    }
