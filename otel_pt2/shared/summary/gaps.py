"""Why a run's figures may mislead: a part of it is missing, or its machine was busy."""

from otel_pt2.shared.facts.cost import probe_seconds
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.stages import COMPUTING
from otel_pt2.shared.model.words import count, duration, listed
from otel_pt2.shared.summary.run import Process, Run
from otel_pt2.shared.summary.totals import cpu_seconds

LEAST_RATIO, LEAST_SECONDS = 2, 2.0


def describe_gaps(run: Run) -> str:
    """A sentence or two, or nothing if there is no sign that anything is missing."""
    signs, doubt = certain_gaps(run), ""
    size, ranks = run.identity(names.WORLD_SIZE), len(run.by_rank.keys() - {None})
    # A log names no other file, and a process knows that it is one.
    if run.source == "capture" and size.isdecimal() and len(size) < 10 and 0 < ranks < int(size):
        doubt = f"it has compiles of {ranks:,} of {int(size):,} ranks"  # at times only a few do
    advice = " `otel-pt2 fetch` brings all of it." * any(p.is_download for p in run.processes)
    if signs or doubt:
        told = ", and ".join(filter(None, [*signs, doubt]))
        return f"This {'is' if signs else 'may be'} only a part of the run: {told}.{advice}"
    if is_doubtful_download(run):
        return f"This is a download, and may be only a part of the run.{advice}"
    return ""


def certain_gaps(run: Run) -> list[str]:
    signs = []
    if any(process.is_cut_short for process in run.processes):
        signs.append("a log ends in the middle of a record")
    elif any(process.is_damaged for process in run.processes):
        signs.append("a file is cut short or damaged")
    if any(process.had_faults for process in run.processes):
        signs.append("the bridge lost some of it in the job")
    held = {each.ids[:2] for each in run.compiles}
    if run.source == "capture" and (absent := len(_referred_to(run) - held)):
        signs.append(f"it refers to {count(absent, 'compile')} that it does not hold")
    if run.failed_rules:
        signs.append(f"a fault in otel-pt2 stopped the rule {listed(sorted(run.failed_rules))}")
    return signs


def is_doubtful_download(run: Run) -> bool:
    return not all(_lists_every_compile(each) for each in run.processes if each.is_download)


def _referred_to(run: Run) -> set[tuple[object, ...]]:
    links = [link for each in run.compiles for link in each.links]
    roots = [link.target for link in links if link.kind in ("forward", "previous")]
    for span in (span for process in run.processes for span in process.spans.values()):
        roots += [link.target for link in span.links] if span.name == names.STARTUP_COMPILE else []
    return {ids[:2] for ids in roots}


def _lists_every_compile(process: Process) -> bool:
    """Its start-up trace links to each, if the warm-up lasted until the process ended."""
    return any(
        span.attributes.get(f"{names.STARTUP}.ended_by") in ("exit", "interrupt", "failure")
        and f"{names.STARTUP}.compiles_left_out" not in span.attributes
        for span in process.spans.values()
    )


def describe_busy_machine(compiles: list[Compile]) -> str:
    """Empty unless those stages took far longer than all of the thread's CPU time."""
    timed = [each for each in compiles if each.cpu_time is not None]
    wall = sum(each.stages.get(stage, 0) for each in timed for stage in COMPUTING)
    wall -= sum(map(probe_seconds, timed))
    cpu = cpu_seconds(timed, with_tools=False)
    if wall < LEAST_RATIO * cpu or wall - cpu < LEAST_SECONDS:
        return ""
    return (
        f"The machine was busy: work that waits for nothing took {duration(wall)}, and got at most "
        f"{duration(cpu)} of CPU. Other processes, or other Python threads, had the rest."
    )
