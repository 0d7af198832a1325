"""The recorded series that the cost dashboard reads: a few for each run, however many ranks.

A `:delta` is what one evaluation added, so `sum_over_time` gives the cost of any span of time.
"""

from otel_pt2.desk.backend.promql import (
    FINDING,
    JOB,
    OWNER,
    PROCESS,
    RUN,
    SIZE,
    block,
    just_begun,
    owned,
    total,
    with_label,
)
from otel_pt2.desk.backend.thresholds import Thresholds

SAVED = "instance:pt2_cache_saved_seconds:sum"


def records(limits: Thresholds) -> dict[str, str]:
    def before(record: str) -> str:
        """The same processes as of the last evaluation, so that one that ends changes nothing."""
        earlier = f"last_over_time({record}[{limits.longest_gap}] offset 1ms)"
        return f"({earlier} and {record} or {record} * 0)"

    def lost(record: str, by: str) -> str:
        return f"{_held(record, by)} - {_held(before(record), by)} != 0"

    spent, startup = "instance:pt2_spent_seconds:sum", "pt2_startup_time_seconds"
    just_started = just_begun(startup, limits.window, limits.longest_gap)
    versioned = owned("instance:pt2_compile_seconds:sum", "pt2_torch_version")
    return {
        "run:pt2_lost_seconds:delta": lost(spent, RUN),
        "run:pt2_compile_seconds:delta": (f"{_slowest(spent)} - {_slowest(before(spent))} != 0"),
        "run:pt2_compiling:timestamp": f"group by ({RUN}) (run:pt2_lost_seconds:delta) * time()",
        "run:pt2_finding_lost_seconds:delta": lost(
            "instance:pt2_finding_seconds:sum", f"{RUN}, {FINDING}"
        ),
        SAVED: _saved_by_cache(limits.window),
        "run:pt2_cache_saved_seconds:delta": (
            f"sum by ({RUN}, cache) {block(owned(f'{SAVED} - {before(SAVED)}'))} != 0"
        ),
        "run:pt2_startup_seconds:max": f"max by ({RUN}) {block(owned(just_started))}",
        "run:pt2_version_seconds:max": f"max by ({RUN}, pt2_torch_version) {block(versioned)}",
        "job:pt2_version_seen:timestamp": (
            f"group by ({JOB}, pt2_torch_version) (run:pt2_version_seconds:max) * time()"
        ),
    }


def _slowest(seconds: str) -> str:
    """A run's compile time: its slowest rank's, over all attempts."""
    return f"max by ({RUN}) (sum by ({RUN}, pt2_rank) {block(owned(seconds))})"


def _held(seconds: str, by: str) -> str:
    """Accelerator-seconds. Ranks wait for the slowest, and a process on its own for no other."""
    times = f"{seconds}\n* on ({PROCESS}) group_left ({OWNER})"
    # A rank has a process for each attempt, and those add up.
    ranks = f"max by ({by}) (sum by ({by}, pt2_rank) {block(f'{times} ({SIZE} > 1)')})"
    both = f"{ranks}\nor {times} ({SIZE} == 1)"
    return f"sum by ({by}) {block(both)}"


def _saved_by_cache(window: str) -> str:
    """PyTorch gives one saving for a hit, wherever it was found: split it by the hits."""
    by = f"{PROCESS}, pt2_cache_name"
    saved = total("pt2_cache_time_saved_seconds_total", window, by)
    hits, remote_hits = (
        total(f'pt2_cache_lookups_total{{pt2_cache_result="hit", {names}}}', window, by)
        for names in ('pt2_cache_name!~".+_remote"', 'pt2_cache_name=~".+_remote"')
    )
    renamed = f'{remote_hits},\n"pt2_cache_name", "$1", "pt2_cache_name", "(.+)_remote"'
    share = f"clamp_max(label_replace{block(renamed)} / ({hits} > 0), 1)"
    parts = {"remote": f"{saved}\n* {share}", "local": f"{saved}\n* (1 - {share})\nor {saved}"}
    return "\nor ".join(
        with_label(f"sum by ({PROCESS}) {block(part)}", "cache", name)
        for name, part in parts.items()
    )
