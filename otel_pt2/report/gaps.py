"""What shows that a run, as it was loaded, is only a part of one."""

from __future__ import annotations

from otel_pt2.model import names
from otel_pt2.model.words import count
from otel_pt2.report.run import Process, Run
from otel_pt2.telemetry.startup import COMPILE


def describe_gaps(run: Run) -> str:
    """A sentence or two, or nothing if there is no sign that anything is missing."""
    if any(process.is_cut_short for process in run.processes):
        return "This is only a part of the run: a log ends in the middle of a record."
    if run.source != "capture":  # a log names no other file, and a process knows that it is one
        return ""
    signs = []
    if absent := len(_referred_to(run) - {each.ids[:2] for each in run.compiles}):
        signs.append(f"it refers to {count(absent, 'compile')} that it does not hold")
    size, ranks = run.identity(names.WORLD_SIZE), len(run.by_rank.keys() - {None})
    if size.isdecimal() and len(size) < 10 and 0 < ranks < int(size):
        signs.append(f"it has compiles of {ranks:,} of {int(size):,} ranks")
    downloads = [process for process in run.processes if process.is_download]
    advice = " `otel-pt2 fetch` brings all of it." if downloads else ""
    if signs:
        verb = "is" if absent else "may be"  # in some jobs only a few ranks compile
        return f"This {verb} only a part of the run: {', and '.join(signs)}.{advice}"
    if not all(map(_lists_every_compile, downloads)):
        return f"This is a download, and may be only a part of the run.{advice}"
    return ""


def _referred_to(run: Run) -> set[tuple[object, ...]]:
    links = [link for each in run.compiles for link in each.links]
    roots = [link.target for link in links if link.kind in ("forward", "previous")]
    for span in (span for process in run.processes for span in process.spans.values()):
        roots += [link.target for link in span.links] if span.name == COMPILE else []
    return {ids[:2] for ids in roots}


def _lists_every_compile(process: Process) -> bool:
    """Its start-up trace links to each, if the warm-up lasted until the process ended."""
    return any(
        span.attributes.get(f"{names.STARTUP}.ended_by") in ("exit", "interrupt")
        and f"{names.STARTUP}.compiles_left_out" not in span.attributes
        for span in process.spans.values()
    )
