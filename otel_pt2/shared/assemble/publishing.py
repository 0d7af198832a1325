"""Turns the assembler's open state into finished phases and compiles, and tells the listeners."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from otel_pt2.shared.assemble.accounting import own_seconds
from otel_pt2.shared.assemble.state import OpenCompile, OpenPhase, TimedKernel
from otel_pt2.shared.facts.cost import LEAST_SELF_TIME, hot_frames
from otel_pt2.shared.facts.failure import mark_as_error, raised_in
from otel_pt2.shared.facts.graph_break import GraphBreak
from otel_pt2.shared.facts.kernels import CHOICES
from otel_pt2.shared.facts.parsers import PARSERS
from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.facts.record import RISES
from otel_pt2.shared.faults import count_dropped, never_raises
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile, Fact, Listener, Phase
from otel_pt2.shared.model.events import Event, Marked, Observed
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import MAX_ITEMS, IdSource, SpanIds, clean_attributes, clean_text
from otel_pt2.shared.model.stages import CACHE_HIT, COMPILE_TIME, PASS_GROUPS, ROOT_KINDS, SELF_TIME

MAX_FACTS = 256  # on the phases of one compile
MAX_ROUTINE_FACTS = 32
MAX_METADATA = 28


class Publisher:
    def __init__(
        self,
        listeners: Sequence[Listener],
        redactor: Redactor,
        seed: str | None,
        is_late: Callable[[Compile], bool],
    ) -> None:
        self.listeners, self.redactor, self._is_late = listeners, redactor, is_late
        self.new_ids = IdSource(seed).under
        parsers = [kind() for kind in PARSERS]
        self._finishers = [
            never_raises("assembler")(parser.finish)
            for parser in parsers
            if type(parser).finish is not Parser.finish
        ]
        self._takers: dict[type, list[Callable[..., Fact | None]]] = defaultdict(list)
        self._takers[Observed].append(never_raises("assembler")(_observed))
        for parser in parsers:
            for kind in parser.EVENTS:
                self._takers[kind].append(never_raises("assembler")(parser.take))

    def ids_of(self, phase: OpenPhase) -> SpanIds:
        """Of a phase that is about to have a child, and so has now started for the listeners."""
        if phase.ids is None:
            started = self._phase(phase)
            for listener in self.listeners:
                listener.phase_started(started)
            return started.ids
        return phase.ids

    def take(self, event: Event, stack: Sequence[OpenPhase]) -> None:
        """Let the parsers see something that happened in the innermost phase of `stack`."""
        phase, compile = stack[-1], stack[-1].compile
        open_names = [each.name for each in stack]
        for take in self._takers[type(event)]:
            if fact := take(event, compile.draft, open_names):
                compile.measurements += fact.measure()
                compile.routine_count += fact.is_routine
                if fact.is_routine and compile.routine_count > MAX_ROUTINE_FACTS:
                    continue
                compile.fact_count += not fact.BOUNDS_ITSELF
                if compile.fact_count > MAX_FACTS and not fact.BOUNDS_ITSELF:
                    count_dropped("event", "limit")
                else:
                    phase.facts, phase.kept = (*phase.facts, fact), True

    def add_metadata(self, phase: OpenPhase, at_end: Mapping[str, Any]) -> None:
        """The ends of roots and major phases repeat the record and the cache's keys."""
        is_bulky = phase.traits.major or phase.name in ROOT_KINDS or phase.name == CACHE_HIT
        added: dict[str, object] = {}
        for key in ("cached_kernel_names",) if is_bulky else at_end:
            value = at_end.get(key)
            if key in phase.metadata or value is None:
                continue
            # PyTorch's reason for a bypass may hold the message of any exception.
            shown = partial(self.redactor.message, is_attached=not key.startswith("cache_"))
            if type(value) is list:
                texts = [item for item in value if type(item) is str][:MAX_ITEMS]
                added[key] = list(map(shown, texts)) or None
            elif type(value) is str:
                added[key] = value if key == CHOICES else shown(value)
            elif type(value) in (bool, int, float):
                added[key] = value
        if added:
            phase.metadata = {**phase.metadata, **added}

    def discard_attempt(self, compile: OpenCompile) -> None:
        """The attempt that ended last was thrown away."""
        if seconds := compile.last_attempt_ns / 1e9:
            compile.last_attempt_ns = 0
            compile.draft.compile.restart_time += seconds
            for last in compile.draft.all(GraphBreak)[-1:]:  # the one that it ran into
                last.wasted_time += seconds

    def publish_phase(self, source: OpenPhase) -> None:
        phase = self._phase(source)
        self._fill(phase, source)
        if failure := source.failure:
            raised_here = source.failing_child is None
            if source.is_error:
                raised = raised_in(failure, source.compile.draft.redactor)
                mark_as_error(phase, raised)
                phase.facts = (*phase.facts, raised) if raised_here else phase.facts
            elif raised_here:
                phase.handled = self.redactor.qualified(failure.type)
        source.compile.phases.append(phase)
        for listener in self.listeners:
            listener.phase_finished(phase)

    def publish_kernel(self, timed: TimedKernel, under: OpenPhase) -> None:
        parent, compile = self.ids_of(under), under.compile
        span = Phase(names.KERNEL, self.new_ids(parent), parent, timed.start_ns, timed.end_ns)
        span.facts, span.compile_id = [timed.kernel], compile.id or ""
        compile.phases.append(span)
        for listener in self.listeners:
            listener.phase_finished(span)

    def publish_compile(self, source: OpenCompile) -> None:
        draft, compile = source.draft, source.draft.compile
        self._fill(compile.root, source.root)
        compile.cpu_time, compile.tools_cpu_time = source.cpu or (None, None)
        compile.idle_time = source.idle_ns / 1e9
        compile.overlap_time = source.overlap_ns / 1e9
        spent = draft.spent = own_seconds(source, compile.own_share)
        compile.stages = _sums((stage, seconds) for (_, stage, _), seconds in spent.items())
        compile.passes = _sums((PASS_GROUPS[n], s) for n, s in source.major if n in PASS_GROUPS)
        for finish in self._finishers:
            finish(draft)
        compile.root.facts = (*draft.facts, *compile.root.facts)
        compile.phases = sorted(source.phases, key=lambda phase: (phase.start_ns, -phase.end_ns))
        measurements = source.measurements + [m for fact in draft.facts for m in fact.measure()]
        measurements += [(RISES, kind, rise) for kind, rise in draft.counters.items()]
        for (family, stage, backward), seconds in spent.items():
            labels = stage, compile.cache, "backward" if backward else "forward"
            measurements.append((COMPILE_TIME, labels, seconds))
            measurements.append((SELF_TIME, (family, stage), seconds))
        compile.major, compile.measurements = source.major, measurements
        compile.is_late = self._is_late(compile)
        for listener in self.listeners:
            listener.compile_finished(compile)

    def publish_marker(self, event: Marked) -> None:
        facts, time_ns = [event.fact_of(self.redactor)], event.time_ns
        marker = Phase(event.span, self.new_ids(None), None, time_ns, time_ns, facts)
        for listener in self.listeners:
            listener.marked(marker)

    def _phase(self, source: OpenPhase) -> Phase:
        assert source.parent is not None
        parent = self.ids_of(source.parent)
        source.ids = source.ids or self.new_ids(parent)
        name, start_ns = clean_text(source.name, 256), source.start_ns
        return Phase(
            name, source.ids, parent, start_ns, start_ns, compile_id=source.compile.id or ""
        )

    def _fill(self, phase: Phase, source: OpenPhase) -> None:
        phase.end_ns, phase.stage, phase.facts = source.end_ns, source.stage, source.facts
        phase.self_time = (source.total_ns - source.covered_ns) / 1e9
        phase.concurrent, phase.interrupted = source.concurrent, source.interrupted
        if source.folded:
            phase.folded, phase.total_time = source.folded, source.total_ns / 1e9
        if source.samples and phase.self_time >= LEAST_SELF_TIME:
            phase.facts = (*phase.facts, hot_frames(source.samples, self.redactor))
        metadata: dict[str, object] = {}
        for key, value in source.metadata.items():
            if key == "fn_name":
                phase.function = value if type(value) is str and value != source.name else ""
            elif key != "compile_id" and type(key) is str and len(metadata) < MAX_METADATA:
                hidden = self.redactor.hides_text and type(value) not in (bool, int, float)
                metadata[clean_text(key, 64)] = None if hidden else value
        if metadata:
            phase.metadata = clean_attributes(metadata)


def _observed(event: Observed, draft: Draft, phases: Sequence[str]) -> Fact:
    fact = event.fact_of(draft.redactor)
    fact.time_ns = event.time_ns
    return fact


def _sums(amounts: Iterable[tuple[str, float]]) -> dict[str, float]:
    sums: dict[str, float] = {}
    for name, amount in amounts:
        sums[name] = sums.get(name, 0) + amount
    return sums
