"""PromQL that the rules and the dashboards share."""

import textwrap

OWNER = "namespace, team"
JOB = f"job, {OWNER}"
RUN = f"{JOB}, pt2_job_id"
# As a process's own series spell it. They have a pid where processes may share an instance.
PROCESS = "job, pt2_job_id, pt2_rank, instance, process_pid"
FINDING = "pt2_finding_rule, pt2_finding_place, pt2_finding_fingerprint"
NAMED = 'job!~"(.*/)?unknown_service.*"'  # unnamed jobs share only that name
ALLOCATION = "pt2_job_allocation"
SCHEDULED = f"{ALLOCATION}, pt2_job_array, pt2_job_array_task"
WHEREABOUTS = "pt2_compiling_name, pt2_compiling_place, pt2_phase_name"

AGE = "pt2_compile_active_age_seconds"  # in every export, so it is also the sign of life
# The kind "other" holds the user's own timed phases, which may go on as long as the job.
COMPILER = 'pt2_compile_kind!="other"'
SECONDS = f"pt2_compile_duration_seconds_sum{{{COMPILER}}}"
# Recorded for each process: its world size, with its owner, scheduler's ids, host and PyTorch.
SIZE = "instance:pt2_job_size:max"


def block(expression: str) -> str:
    """In parentheses, on lines of its own."""
    return f"(\n{textwrap.indent(expression, '  ')}\n)"


def last(selector: str, span: str) -> str:
    return f"last_over_time({selector}[{span}])"


def new_events(selector: str, window: str, longest_gap: str) -> str:
    """How far each counter rose within `window`, counting a first sample as a rise from zero.

    increase() needs two samples, and so misses a job's first event, often its only one.
    """
    latest = f"last_over_time({selector}[{window}])"
    earlier = f"last_over_time({selector}[{longest_gap}] offset {window})"
    return f"({latest} - {earlier} >= 0)\nor {latest}"


def just_begun(gauge: str, window: str, longest_gap: str) -> str:
    """The series whose first sample lies within `window`."""
    return f"{last(gauge, window)}\nunless last_over_time({gauge}[{longest_gap}] offset {window})"


def total(selector: str, window: str, by: str = PROCESS) -> str:
    return f"sum by ({by}) (last_over_time({selector}[{window}]))"


def owned(per_process: str, labels: str = OWNER) -> str:
    """The same values, with these labels of each process."""
    return f"{block(per_process)} * on ({PROCESS}) group_left ({labels}) sgn({SIZE})"


def with_label(expression: str, name: str, value: str) -> str:
    return f'label_replace({expression}, "{name}", "{value}", "", "")'
