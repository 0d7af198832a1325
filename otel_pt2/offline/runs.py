"""Tells the ranks of one job from several runs that share a folder."""

from __future__ import annotations

from collections.abc import Collection

from otel_pt2.model import names
from otel_pt2.report.run import Process, Run
from otel_pt2.telemetry.resource_names import JOB_ID_SOURCE, JOB_RESTART, REPEATING_SOURCES

# Without a job id: how long after the others' last compile a further rank may start its first.
RANK_SKEW_SECONDS = 600


def group_into_runs(processes: Collection[Process]) -> list[Run]:
    """The runs, oldest first. A process that compiled nothing is in none."""
    active = [process for process in processes if process.roots]
    for process in active:
        process.compiles.sort(key=lambda each: each.root.start_ns)
    active.sort(key=lambda process: process.roots[0].start_ns)

    groups: list[_Group] = []
    named: dict[tuple[str, ...], _Group] = {}
    ranked: dict[str, _Group] = {}
    for process in active:
        if job := process.identity(names.JOB_ID):
            key = (process.source, "job", job)
        else:
            key = (process.source, "file", process.path)
        by_time = not job and process.rank is not None
        group = ranked.get(process.source) if by_time else named.get(key)
        if group is None or (by_time and not group.lacks(process)) or group.is_repeated_by(process):
            group = _Group()
            groups.append(group)
        group.add(process)
        named[key] = group
        if by_time:
            ranked[process.source] = group
    runs = [Run(group.processes) for group in groups]
    ready = {p.identity(names.JOB_ID): seconds for p in processes if (seconds := p.ready_seconds)}
    for run in runs if ready else ():
        run.ready_seconds = ready.get(run.identity(names.JOB_ID))
    return runs


class _Group:
    def __init__(self) -> None:
        self.processes: list[Process] = []
        self._ranks: set[int | None] = set()
        self._attempts: set[tuple[int | None, object]] = set()
        self._end_ns = 0

    def add(self, process: Process) -> None:
        self.processes.append(process)
        self._ranks.add(process.rank)
        self._end_ns = max(self._end_ns, *(root.end_ns for root in process.roots))
        self._attempts.add((process.rank, process.resource.get(JOB_RESTART)))

    def is_repeated_by(self, process: Process) -> bool:
        """Whether the process is of a later launch that came by the same id."""
        return (
            process.resource.get(JOB_ID_SOURCE) in REPEATING_SOURCES
            and (process.rank, process.resource.get(JOB_RESTART)) in self._attempts
            and process.roots[0].start_ns > self._end_ns
        )

    def lacks(self, process: Process) -> bool:
        """Whether the process can be a further rank of this job."""
        gap_ns = process.roots[0].start_ns - self._end_ns
        return process.rank not in self._ranks and gap_ns < RANK_SKEW_SECONDS * 1e9
