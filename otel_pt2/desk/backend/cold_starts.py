"""Why each start was cold, by what earlier starts in the fleet compiled."""

from otel_pt2.desk.backend.promql import OWNER, PROCESS, SIZE, block, just_begun, last, with_label
from otel_pt2.desk.backend.thresholds import Thresholds

# In accelerator-seconds. Its label `miss` is none, first, lost_cache or changed_environment.
STARTS = "instance:pt2_cold_seconds:max"
GRAPHS, ENVIRONMENT = "pt2_startup_graphs", "pt2_startup_environment"


def records(limits: Thresholds) -> dict[str, str]:
    """One series for each start, for one window. Its reason stays what it was at first."""
    sent = just_begun("pt2_startup_cache_seconds", limits.window, limits.longest_gap)
    one = f"max by ({PROCESS}, {GRAPHS}, {ENVIRONMENT}) {block(sent)}"
    start = block(f"{one}\n* on ({PROCESS}) group_left ({OWNER}) {SIZE}")
    known = f"last_over_time({STARTS}[{limits.longest_gap}] offset 1ms)"
    # Replicas that start together cannot use each other's work.
    earlier = f"last_over_time({STARTS}[{limits.history}] offset {limits.settle})"
    reasons = {
        "none": f"{start} == 0",
        "lost_cache": f"{start} and on ({GRAPHS}, {ENVIRONMENT}) {earlier}",
        "changed_environment": f"{start} and on ({GRAPHS}) {earlier}",
        "first": start,
    }
    choices = [with_label(runs, "miss", name) for name, runs in reasons.items()]
    kept = f"{known} and on ({PROCESS}) {start}"
    return {STARTS: f"\nor on ({PROCESS}) ".join([block(kept), *choices])}


def starts(miss: str, span: str, chosen: str = "") -> str:
    labels = ", ".join(filter(None, [f'miss=~"{miss}"', chosen]))
    return last(f"{STARTS}{{{labels}}}", span)
