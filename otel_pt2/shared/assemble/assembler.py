"""Nests phases per thread, under one root for each compile, and tells listeners as they end."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from otel_pt2.shared.assemble import accounting, gathering, pools, records, roots
from otel_pt2.shared.assemble.folding import KernelAggregator, SpanAggregator
from otel_pt2.shared.assemble.publishing import Publisher
from otel_pt2.shared.assemble.state import InFlight as InFlight
from otel_pt2.shared.assemble.state import OpenCompile, OpenPhase, OpenThread
from otel_pt2.shared.facts.kernels import CHOICES, KernelTimed, template_choice
from otel_pt2.shared.facts.parsing import Draft
from otel_pt2.shared.facts.record import RISES, counter_kind
from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model.compiles import Compile, Listener, Phase
from otel_pt2.shared.model.events import (
    CountersMoved,
    CpuClocks,
    Event,
    Failure,
    Instant,
    Marked,
    MetricsRecorded,
    Named,
    OutsidePhases,
    PhaseEnded,
    PhaseStarted,
    StackSampled,
    Subject,
)
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import Link, SpanIds
from otel_pt2.shared.model.stages import CUDAGRAPH_RECORD, OWN_ROOTS, Traits, traits_of
from otel_pt2.shared.settings import Settings

MAX_RESTING = 64
MAX_DEPTH = 256


class Assembler:
    """Not thread-safe, except that any thread may read `in_flight`.

    With a `seed`, the ids are the same every time. Top-level roots link to the `launcher`'s span.
    """

    def __init__(
        self,
        listeners: Sequence[Listener],
        settings: Settings,
        *,
        seed: str | None = None,
        launcher: SpanIds | None = None,
        is_late: Callable[[Compile], bool] = lambda compile: False,
    ) -> None:
        self.in_flight: tuple[InFlight, ...] = ()
        self._open: tuple[OpenCompile, ...] = ()
        self._cpu = accounting.CpuAccount()
        self._nests_under_caller, self._launcher = settings.parent == "child", launcher
        self._out = Publisher(listeners, Redactor(settings.redact), seed, is_late)
        self._phases = SpanAggregator(
            self._out.publish_phase, settings.min_span_ms, settings.max_repeats
        )
        self._kernels = KernelAggregator(self._out, settings.min_span_ms, settings.max_repeats)
        self._forwards = roots.Forwards()
        self._recordings = gathering.RecordingCounter()
        self._threads: dict[int, OpenThread] = {}  # only those with an open phase
        self._resting: dict[OpenCompile, tuple[object, ...] | None] = {}  # and what may join each

    def feed(self, event: Event) -> None:
        if type(event) is PhaseStarted:
            self._start(event)
        elif type(event) is PhaseEnded:
            self._end(event)
        elif type(event) is MetricsRecorded:
            self._record(event)
        elif type(event) is CountersMoved:
            self._count(event)
        elif type(event) is Marked:
            self._out.publish_marker(event)
        elif type(event) is OutsidePhases:
            self._take_outside(event)
        elif thread := self._threads.get(event.thread):
            if type(event) is StackSampled:
                thread.stack[-1].add_sample(event.frame, event.weight)
            elif type(event) is Named:
                roots.rename(thread.stack[-1].compile, event.subject, self._out.redactor)
            else:
                self._take(event, thread.stack)

    def _take(self, event: Event, stack: Sequence[OpenPhase]) -> None:
        self._out.take(event, stack)
        if not isinstance(event, KernelTimed):
            return
        if stack[-1].concurrent and len(stack) == 1:
            # The kernel's span would fix this phase's parent, which is chosen only at its end.
            stack[-1].held_kernels += (event,)
        else:
            self._kernels.place(event, stack[-1])

    def _take_outside(self, event: OutsidePhases) -> None:
        """It joins its graph's `runtime` root, or gets one that takes no time."""
        time_ns, metadata = event.event.time_ns, {"is_backward": event.backward}
        self.settle(time_ns)
        start = PhaseStarted(
            event.thread, time_ns, roots.AT_CALL, event.compile_id, metadata, event.subject
        )
        compile = self._open_root(start, traits_of(start.name), time_ns, None)
        compile.root.end_ns, compile.root.total_ns = time_ns, time_ns - compile.root.start_ns
        self._open = self._open[:-1]
        self._rest(compile, start.name)
        self._take(event.event, [compile.root])

    def is_in_phase(self, flight: InFlight) -> bool:
        """A root can be in flight between two of its phases too."""
        return any(compile.flight is flight for compile in self._open)

    def open_phases(self, thread: int) -> tuple[str, ...]:
        return tuple(phase.name for phase in self._stack_of(thread))

    def open_phase_starts(self, thread: int) -> list[int]:
        return [phase.start_ns for phase in self._stack_of(thread)]

    def _stack_of(self, thread: int) -> Sequence[OpenPhase]:
        return self._threads[thread].stack if thread in self._threads else ()

    @property
    def is_idle(self) -> bool:
        return not self._threads and not self._resting

    @property
    def next_settling_ns(self) -> float:
        ends = (each.root.end_ns + gathering.rest_ns(each) for each in self._resting)
        return min(ends, default=float("inf"))

    def settle(self, time_ns: int | None = None) -> None:
        """Finish the roots that have rested long enough by `time_ns`, or all of them."""
        for compile in list(self._resting):
            if time_ns is None or abs(time_ns - compile.root.end_ns) >= gathering.rest_ns(compile):
                self._finish(compile)

    def close(self, time_ns: int) -> None:
        """Nothing more will come: whatever is open was interrupted at `time_ns`."""
        self.settle()
        threads = sorted(self._threads.items(), key=lambda item: not item[1].stack[0].concurrent)
        time_ns = max([time_ns] + [thread.now_ns for _, thread in threads])
        for number, thread in threads:
            while thread.stack:
                thread.stack[-1].interrupted = thread.stack[-1].kept = True
                self._pop(number, thread, time_ns, None, None)
        self.settle()

    def _start(self, event: PhaseStarted) -> None:
        traits = traits_of(event.name)
        thread = self._threads.get(event.thread)
        if thread is None:
            self.settle(event.time_ns)
            thread = OpenThread()
        elif len(thread.stack) >= MAX_DEPTH:
            thread.too_deep += 1
            count_dropped("span", "limit")
            return
        time_ns = thread.steady(event.time_ns)
        parent = thread.stack[-1] if thread.stack else None
        if parent is not None and parent.failing_child is not None and event.name != "gc":
            self._phases.release_failures(
                parent, is_error=False
            )  # the work goes on, so it was handled
        concurrent = parent is not None and parent.concurrent
        if roots.opens_root(event.name, parent):
            parent, concurrent = self._open_root(event, traits, time_ns, parent).root, False
        elif parent is None:
            owner = pools.waiting_compile(event, traits, self._open, self._threads)
            parent = (owner or self._open_root(event, traits, time_ns, None)).root
            concurrent = owner is not None
            time_ns = thread.steady(max(time_ns, parent.start_ns))
        if event.name in OWN_ROOTS:
            phase = parent
        else:
            backward = parent.backward or traits.backward
            stage = traits.stage or parent.stage
            phase = OpenPhase(
                event.name, traits, parent.compile, parent, time_ns, stage, backward, event.metadata
            )
            phase.concurrent = concurrent
            if traits.attempt:
                self._out.discard_attempt(phase.compile)
        thread.stack.append(phase)
        self._threads[event.thread] = thread
        if event.name == CUDAGRAPH_RECORD:
            self._recordings.count(event, phase)
        elif len(thread.stack) == 1 and event.precompiled:
            self._take(Instant(event.thread, time_ns, "precompile_cache_hit", {}), thread.stack)

    def _open_root(
        self, event: PhaseStarted, traits: Traits, time_ns: int, outer: OpenPhase | None
    ) -> OpenCompile:
        subject = event.subject or Subject()
        subject.code = subject.code or event.precompiled
        kind = roots.kind_of(event, traits, subject)
        backward = kind in ("backward", "compiled_autograd")
        backward = backward or event.metadata.get("is_backward") is True
        key = roots.gathering_key(event.thread, kind, event.compile_id, event.name, backward)
        compile = next((found for found, its in self._resting.items() if key and its == key), None)
        if compile is not None and not gathering.may_join(compile, time_ns):
            self._finish(compile)
            compile = None
        if compile is not None:
            del self._resting[compile]
            self._land(compile)
            if not gathering.is_unbroken(compile):
                compile.flight = compile.flight._replace(started=subject.monotonic)
            compile.idle_ns += time_ns - compile.root.end_ns
            subject.call_site = compile.subject.call_site  # the root stays where it began
            compile.subject = subject
        else:
            compile = OpenCompile(kind, event.compile_id, event.thread, subject)
            name, stage = event.name if event.name in OWN_ROOTS else "", traits.stage or "other"
            compile.root = OpenPhase(name, traits, compile, outer, time_ns, stage, backward, {})
            compile.draft = self._draft_of(compile, event.name)
            self._forwards.link(compile)
            started = _snapshot(compile)
            is_users = kind == "other" and traits.stage is None
            compile.flight = InFlight(started, event.thread, subject.monotonic, is_users)
            for listener in self._out.listeners:
                listener.compile_started(started)
        if kind == "runtime" and compile.id is not None and event.name != roots.AT_CALL:
            compile.awaits_record = True
        compile.resumed_ns = time_ns
        self._open += (compile,)
        self.in_flight += (compile.flight,)
        return compile

    def _land(self, compile: OpenCompile) -> None:
        self.in_flight = tuple(each for each in self.in_flight if each is not compile.flight)

    def _draft_of(self, source: OpenCompile, phase: str) -> Draft:
        root, caller, links = source.root, source.subject.caller, []
        parent: SpanIds | None
        if root.parent is not None:
            root.parent.kept, parent = True, self._out.ids_of(root.parent)
        else:
            parent, linked = (caller, None) if self._nests_under_caller else (None, caller)
            is_caller = caller and self._launcher and caller[:2] == self._launcher[:2]
            targets = (linked, None if is_caller else self._launcher)
            links = [Link("caller", ids) for ids in targets if ids is not None]
        root.ids = self._out.new_ids(parent)
        label = roots.label_of(source.kind, phase, backward=root.backward)
        function, own_label = roots.function_of(source.subject, self._out.redactor)
        name = roots.root_name(source.kind, label or own_label)
        top = Phase(
            name, root.ids, parent, root.start_ns, root.start_ns, compile_id=source.id or ""
        )
        outer = root.parent.compile.draft.compile.ids if root.parent else None
        compile = Compile(top, function, links, outer, kind=source.kind, phase_name=root.name)
        compile.engine = source.subject.engine
        return Draft(compile, source.subject, self._out.redactor)

    def _end(self, event: PhaseEnded) -> None:
        thread = self._threads.get(event.thread)
        if thread is None:
            return  # it started before the source did
        if thread.too_deep:
            thread.too_deep -= 1
            return
        stack = thread.stack
        if stack[-1].name != event.name and not any(p.name == event.name for p in stack):
            return
        time_ns = thread.steady(event.time_ns)
        while stack[-1].name != event.name:  # these never ended
            stack[-1].interrupted = event.failure is None
            self._pop(event.thread, thread, time_ns, event.failure, None)
        # Nearly always it only repeats the start's.
        if event.metadata and not event.metadata.keys() <= stack[-1].metadata.keys():
            self._out.add_metadata(stack[-1], event.metadata)
            took_ns = time_ns - stack[-1].start_ns
            if CHOICES in event.metadata and (choice := template_choice(took_ns, event.metadata)):
                self._take(KernelTimed(event.thread, time_ns, choice), stack)
        self._pop(event.thread, thread, time_ns, event.failure, event.cpu)

    def _pop(
        self,
        number: int,
        thread: OpenThread,
        time_ns: int,
        failure: Failure | None,
        cpu: CpuClocks | None,
    ) -> None:
        phase = thread.stack.pop()
        if not thread.stack:
            del self._threads[number]
        compile, parent = phase.compile, phase.parent
        phase.end_ns, phase.total_ns = time_ns, time_ns - phase.start_ns
        failure = phase.fail_with(failure)
        if failure is None and phase.failing_child is not None:
            self._phases.release_failures(phase, is_error=False)
        accounting.account(phase)
        if parent is not None and phase is not compile.root:
            if phase.concurrent and not parent.concurrent:
                self._place_concurrent(phase)
                return
            parent.covered_ns += phase.total_ns
            if failure is None:
                self._phases.place(phase)
            else:
                self._phases.release_failures(parent, is_error=False)
                parent.failing_child = phase
            if parent is not compile.root or parent.name:
                return
        self._leave_root(phase, cpu)

    def _place_concurrent(self, phase: OpenPhase) -> None:
        if owner := self._threads.get(phase.compile.thread):
            pools.choose_parent(phase, owner)
        phase.kept |= phase.compile not in self._open  # too late to fold
        for event in phase.held_kernels:
            self._kernels.place(event, phase)
        self._phases.release_failures(phase, is_error=False)
        self._phases.place(phase)

    def _leave_root(self, phase: OpenPhase, cpu: CpuClocks | None) -> None:
        """`phase`, the root itself or its child, has ended."""
        compile, root = phase.compile, phase.compile.root
        self._open = tuple(found for found in self._open if found is not compile)
        accounting.note_overlap(compile, self._open, phase.end_ns)
        root.end_ns, root.total_ns = phase.end_ns, phase.end_ns - root.start_ns
        root.interrupted, compile.draft.failure = phase.interrupted, phase.failure
        self._cpu.add(compile, cpu)
        if root.parent is not None:
            root.parent.covered_ns += root.total_ns
        if phase is root:
            self._finish(compile)
        else:
            self._rest(compile, phase.name)

    def _rest(self, compile: OpenCompile, last_phase: str) -> None:
        root = compile.root
        key = roots.gathering_key(
            compile.thread, compile.kind, compile.id, last_phase, root.backward
        )
        if compile.draft.failure or root.interrupted:
            key, compile.awaits_record = None, False
        self._resting[compile] = key
        if key is None or not gathering.is_unbroken(compile):
            self._land(compile)
        if len(self._resting) > MAX_RESTING:
            self._finish(next(iter(self._resting)))

    def _record(self, event: MetricsRecorded) -> None:
        # A record follows its root's end at once, or comes from inside the root.
        for compile in (*reversed(self._resting), *reversed(self._open)):
            if records.owns_record(compile, event):
                records.take_record(compile, event)
                if compile in self._resting:
                    self._land(compile)
                    if not compile.recordings:  # or else the next call may record again
                        self._finish(compile)
                return

    def _count(self, event: CountersMoved) -> None:
        rises = [(counter_kind(*name), rise) for name, rise in event.rises.items()]
        phases = self._stack_of(event.thread)
        # The counters are the process's, so a pool thread reads what its compile did.
        if owner := phases[-1].compile if phases else next(reversed(self._open), None):
            for kind, rise in rises:
                owner.draft.counters[kind] = owner.draft.counters.get(kind, 0) + rise
        else:
            for listener in self._out.listeners:
                listener.measured([(RISES, kind, rise) for kind, rise in rises])

    def _finish(self, compile: OpenCompile) -> None:
        self._resting.pop(compile, None)
        self._land(compile)
        records.name_from_record(compile, self._out.redactor)
        outcome = compile.draft.compile.outcome = roots.outcome_of(compile)
        if outcome == "fallback":
            self._out.discard_attempt(compile)
        self._phases.release_failures(compile.root, is_error=outcome == "error")
        self._phases.publish_folds(compile.root)
        self._kernels.publish_rest(compile)
        self._out.publish_compile(compile)
        self._forwards.update(compile)
        if not self._threads:  # nothing can refer to it any more
            del compile.root  # breaks a cycle: large jobs often turn the garbage collector off


def _snapshot(source: OpenCompile) -> Compile:
    compile = source.draft.compile
    return replace(compile, root=replace(compile.root))
