"""Runs in the Trace Event format, which Perfetto and chrome://tracing open."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from otel_pt2.shared.facts.progress import STALL
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Phase
from otel_pt2.shared.model.spans import Attributes, Span, SpanIds
from otel_pt2.shared.summary.run import Process, Run
from otel_pt2.shared.telemetry.findings import finding_attributes

Event = dict[str, Any]


def render_trace(runs: list[Run]) -> str:
    trace = _Trace(min((run.start_ns for run in runs), default=0))
    for number, run in enumerate(runs, 1):
        trace.add_run(run, f"run {number}: " if len(runs) > 1 else "")
    events = sorted(trace.events, key=lambda event: event.get("ts", -1))  # parents stay first
    lines = ",\n".join(json.dumps(event, separators=(",", ":")) for event in events)
    return f'{{"traceEvents":[\n{lines}\n],"displayTimeUnit":"ms"}}\n'


@dataclass(slots=True)
class _Track:
    """The format wants the slices of one track to nest."""

    kind: str
    tid: int
    open: list[Phase] = field(default_factory=list)

    def innermost_at(self, time_ns: int) -> Phase | None:
        while self.open and self.open[-1].end_ns <= time_ns:
            self.open.pop()
        return self.open[-1] if self.open else None


class _Trace:
    def __init__(self, origin_ns: int) -> None:
        self.events: list[Event] = []
        self._origin_ns = origin_ns
        self._last_id = 0  # one sequence, since Perfetto takes a tid to be unique in the trace
        self._starts: dict[SpanIds | None, Event] = {}  # each root's process, track and time

    def add_run(self, run: Run, prefix: str) -> None:
        for process in sorted(run.processes, key=lambda process: process.rank or 0):
            self._add_process(process, prefix)
        for each in run.compiles:
            for kind, target in each.links:
                ends = self._starts.get(target), self._starts[each.ids]
                if ends[0] and ends[0]["ts"] < ends[1]["ts"]:
                    flow = {"name": kind, "cat": "link", "id": self._new_id()}
                    self.events.append({"ph": "s", **flow, **ends[0]})
                    self.events.append({"ph": "f", "bp": "e", **flow, **ends[1]})
        for finding in run.findings:
            if start := self._starts.get(finding.root):
                self._mark(finding.title, "finding", start, finding_attributes(finding))

    def _add_process(self, process: Process, prefix: str) -> None:
        pid, rank = self._new_id(), "" if process.rank is None else f" rank {process.rank}"
        name = f"{prefix}{process.identity(names.SERVICE_NAME) or 'process'}{rank}"
        self._name("process_name", name, pid, pid)
        tracks: list[_Track] = []
        track_of: dict[SpanIds | None, _Track] = {}
        roots = {each.ids for each in process.compiles}
        for phase, span in sorted(_spans(process), key=lambda p: (p[0].start_ns, -p[0].end_ns)):
            track = self._track_for(phase, track_of.get(phase.parent), tracks, pid)
            track.open.append(phase)
            track_of[phase.ids] = track
            start = {"pid": pid, "tid": track.tid, "ts": self._time(phase.start_ns)}
            if phase.ids in roots:
                self._starts[phase.ids] = start
            length = self._time(phase.end_ns) - start["ts"]
            about = {"name": phase.name, "cat": phase.stage or "other"}
            arguments = _arguments(span.attributes)
            self.events.append({"ph": "X", **about, **start, "dur": length, "args": arguments})
            for event in span.events:
                moment = start | {"ts": max(self._time(event.time_ns), start["ts"])}
                self._mark(event.name, "event", moment, event.attributes)
        for each in process.compiles:
            for stall in (phase for phase in each.phases if phase.name == STALL):
                moment = self._starts[each.ids] | {"ts": self._time(stall.end_ns)}
                self._mark(stall.name, "event", moment, process.span_of(stall).attributes)

    def _track_for(
        self, phase: Phase, parents: _Track | None, tracks: list[_Track], pid: int
    ) -> _Track:
        """Spans name no thread, so what overlaps without nesting gets a track of its own."""
        kind = "folded" if phase.folded else "pool" if phase.concurrent else "thread"
        if parents and kind in ("thread", parents.kind):
            above = parents.innermost_at(phase.start_ns)
            if above and above.ids == phase.parent and phase.end_ns <= above.end_ns:
                return parents
        alike = [track for track in tracks if track.kind == kind]
        for track in alike:
            if track.innermost_at(phase.start_ns) is None:
                return track
        tracks.append(_Track(kind, self._new_id()))
        self._name("thread_name", f"{kind} {len(alike) + 1}", pid, tracks[-1].tid)
        return tracks[-1]

    def _mark(self, name: str, category: str, moment: Event, attributes: Attributes) -> None:
        about = {"name": name, "cat": category, "args": _arguments(attributes)}
        self.events.append({"ph": "i", "s": "t", **about, **moment})

    def _name(self, what: str, name: str, pid: int, tid: int) -> None:
        self.events.append(
            {"ph": "M", "name": what, "pid": pid, "tid": tid, "args": {"name": name}}
        )

    def _time(self, time_ns: int) -> int:
        return max(time_ns - self._origin_ns, 0) // 1000

    def _new_id(self) -> int:
        self._last_id += 1
        return self._last_id


def _spans(process: Process) -> Iterator[tuple[Phase, Span]]:
    for each in process.compiles:
        yield each.root, process.root_span_of(each)
        for phase in each.phases:
            if phase.name != STALL:  # as a slice it would overlap the phase that it falls in
                yield phase, process.span_of(phase)


def _arguments(attributes: Attributes) -> dict[str, object]:
    """JSON has no NaN."""
    return {
        name: str(value) if isinstance(value, float) and not math.isfinite(value) else value
        for name, value in attributes.items()
    }
