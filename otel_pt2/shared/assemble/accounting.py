"""Whose time a phase's is. Each second of a process is counted once, whatever its threads do."""

from collections.abc import Sequence

from otel_pt2.shared.assemble.state import MAX_NAMES, OTHER_NAMES, OpenCompile, OpenPhase
from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model.events import CpuClocks
from otel_pt2.shared.model.stages import LOAD

MAX_MAJOR = 1024  # durations of major phases kept for one compile's histograms


def account(phase: OpenPhase) -> None:
    """A compile's totals count each phase, whether or not it gets a span."""
    compile, traits = phase.compile, phase.traits
    if phase.concurrent:
        if compile.root.name == LOAD:
            _add(compile.helpers_ns, phase)
            first_ns, last_ns = compile.helped or (phase.start_ns, phase.end_ns)
            compile.helped = min(first_ns, phase.start_ns), max(last_ns, phase.end_ns)
        return
    _add(compile.self_ns, phase)
    if traits.attempt:
        compile.last_attempt_ns = phase.total_ns
    elif traits.major and not _is_inside_namesake(phase):
        if len(compile.major) < MAX_MAJOR:
            compile.major.append((phase.name, phase.total_ns / 1e9))
        else:
            count_dropped("measurement", "limit")


def _add(totals: dict[tuple[str, str, bool], int], phase: OpenPhase) -> None:
    key = phase.traits.family, phase.stage, phase.backward
    if key not in totals and len(totals) >= MAX_NAMES:
        key = (OTHER_NAMES, phase.stage, phase.backward)
    totals[key] = totals.get(key, 0) + phase.total_ns - phase.covered_ns - phase.hidden_ns


def _is_inside_namesake(phase: OpenPhase) -> bool:
    outer = phase.parent
    while outer is not None and outer.compile is phase.compile and outer.name != phase.name:
        outer = outer.parent
    return outer is not None and outer.compile is phase.compile


def note_overlap(ending: OpenCompile, others: Sequence[OpenCompile], end_ns: int) -> None:
    """Of two roots that are at work together, the one that started first counts the time.

    A phase of the user's may last as long as the job, so roots of the kind `other` take no part.
    """
    if ending.kind == "other":
        return
    for other in others:
        if other.thread == ending.thread or other.kind == "other":
            continue
        later = ending if other.resumed_ns <= ending.resumed_ns else other
        later.shadowed_ns = max(later.shadowed_ns, end_ns)
    ending.overlap_ns += max(min(ending.shadowed_ns, end_ns) - ending.resumed_ns, 0)


def own_seconds(compile: OpenCompile, share: float) -> dict[tuple[str, str, bool], float]:
    """By family, stage and direction. A load's wait for its threads goes to what they did."""
    totals: dict[tuple[str, str, bool], float] = dict(compile.self_ns)
    root, helpers_ns = compile.root, sum(compile.helpers_ns.values())
    waiting = root.traits.family, root.stage, root.backward
    if compile.helped and helpers_ns > 0 and waiting in totals:
        waited_ns = min(compile.helped[1] - compile.helped[0], totals[waiting])
        totals[waiting] -= waited_ns
        for key, spent_ns in compile.helpers_ns.items():
            totals[key] = totals.get(key, 0) + waited_ns * spent_ns / helpers_ns
    return {key: spent_ns * share / 1e9 for key, spent_ns in totals.items()}


class CpuAccount:
    """Compiles on several threads share the tools, whose time must count once."""

    def __init__(self) -> None:
        self._tools_counted = 0.0

    def add(self, compile: OpenCompile, now: CpuClocks | None) -> None:
        if now and (start := compile.subject.cpu):
            tools = max(now.tools - max(start.tools, self._tools_counted), 0)
            self._tools_counted = now.tools if compile.root.parent is None else self._tools_counted
            known = compile.cpu or CpuClocks(0, 0)
            compile.cpu = CpuClocks(known.thread + now.thread - start.thread, known.tools + tools)
