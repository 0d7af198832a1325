"""Notes what the hooks see. All of this runs on the job's threads, and only appends."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Mapping
from threading import get_ident
from types import FrameType
from typing import Any, NamedTuple, Protocol

from otel_pt2.faults import count_dropped, count_error, never_raises
from otel_pt2.model.code import Frame
from otel_pt2.model.events import (
    CudagraphSkipped,
    Event,
    Failure,
    KernelEvent,
    OutsidePhases,
    PhaseEnded,
    StackSampled,
    Subject,
)
from otel_pt2.model.spans import SpanIds
from otel_pt2.model.stages import CACHE_HIT, ROOT_KINDS, TRITON_PHASES
from otel_pt2.sources.live import call_path, counters, stacks
from otel_pt2.sources.live.failures import failure_of, predict_fate
from otel_pt2.sources.live.notes import CounterNote, Notes, RecordNote, started
from otel_pt2.sources.live.patching import shielded
from otel_pt2.sources.live.subjects import subject_of

MAX_NOTES = 250_000  # waiting to be read; past this, new phases are dropped and counted
MAX_CALL_PATH_NAMES = 1024


class Consumer(Protocol):
    """Whoever reads the notes. These are called on the job's threads."""

    def active_span(self) -> SpanIds | None: ...

    def root_started(self) -> None: ...

    def root_ended(self) -> None: ...


class _Open(NamedTuple):
    """An open phase that its name alone does not describe."""

    name: str
    handling: int  # the id of the exception that was being handled at its start
    is_root: bool = False
    dropped: bool = False
    options: Mapping[str, Any] | None = None
    in_backward: bool = False  # a compiled autograd capture, under a call of `backward()`
    started: float | None = None  # of a compile, by `time.monotonic()`


class Recorder:
    """`find_reader` is called at each root, and may return None to have the root ignored."""

    def __init__(self, find_reader: Callable[[], Consumer | None]) -> None:
        self.notes: Notes = Notes()
        self.open: dict[int, list[str | _Open]] = {}  # by thread, and never empty
        self.late_hooks: dict[str, Callable[[], object]] = {}  # by the module that each waits for
        # It reads Dynamo's state, so it comes with Dynamo's hooks.
        self.line_being_traced: Callable[[int], Frame | None] = lambda thread: None
        self._on_call_path: set[str] = set()  # names of phases that calls run, and no compile
        self._find_reader = find_reader
        self._reader: Consumer | None = None

    def forget(self, *, inherited: bool = False) -> None:
        """Drop what is noted. A forked child's counters start from what it `inherited`."""
        self.notes.forget(inherited=inherited)
        self.open.clear()
        self._on_call_path.clear()
        self._reader = None

    def phase_hook(self, original: Any, is_active: list[bool]) -> Callable[..., Any]:
        """A stand-in for `ChromiumEventLogger._log_timed_event`."""
        notes, open_phases, on_call_path = self.notes, self.open, self._on_call_path
        exc_info, by_keyword = sys.exc_info, (None,) * 5
        special = frozenset([*ROOT_KINDS, "inductor_compile", CACHE_HIT])  # a late hook may be due

        def note_call(
            _: Any,
            event_name: str,
            time_ns: int,
            phase: str,
            metadata: Any = None,
            *more: Any,
            **others: Any,
        ) -> None:
            self.note_phase(get_ident(), event_name, time_ns, phase, metadata)

        note_slowly = shielded(note_call)

        def log_timed_event(*args: Any, **kwargs: Any) -> Any:
            # The common case calls only C, so that there is nothing for Dynamo to trace.
            try:
                _, name, time_ns, phase, metadata = args[:5] if len(args) > 4 else by_keyword
                thread = get_ident()
                stack = open_phases.get(thread)
                if stack and phase == "E" and stack[-1] is name and exc_info()[1] is None:
                    stack.pop()
                    notes.append((thread, time_ns, name, phase, metadata))
                elif (
                    stack
                    and phase == "B"
                    and name not in special
                    and exc_info()[1] is None
                    and len(notes) < MAX_NOTES
                ):
                    stack.append(name)
                    notes.append((thread, time_ns, name, phase, metadata or {}))
                elif is_active and (stack or name not in on_call_path):
                    note_slowly(*args, **kwargs)
            except Exception as error:
                count_error("hook", error)
            return original(*args, **kwargs)

        return log_timed_event

    def note(self, event: Event) -> None:
        """Anything that happens inside a phase."""
        if event.thread in self.open:
            if len(self.notes) < MAX_NOTES:
                self.notes.append(event)
            else:
                count_dropped("event", "queue_full")

    def note_anywhere(
        self, event: CudagraphSkipped | KernelEvent, compile_id: str | None, *, backward: bool
    ) -> None:
        """Something that a call may do with no phase open, for the graph of that id."""
        if event.thread in self.open:
            self.note(event)
        elif len(self.notes) >= MAX_NOTES:
            count_dropped("event", "queue_full")
        elif reader := self._find_reader():
            site, self._reader = stacks.call_site(sys._getframe()), reader
            subject = Subject(call_site=site, caller=reader.active_span())
            self.notes.append(OutsidePhases(event.thread, event, compile_id, backward, subject))
            reader.root_started()
            reader.root_ended()

    def note_record(self, record: Any) -> None:
        if self._reader is not None and len(self.notes) < MAX_NOTES:
            thread, options = get_ident(), None
            for entry in self.open.get(thread, ()):
                options = options if isinstance(entry, str) else entry.options or options
            self.notes.append(RecordNote(thread, vars(record), options))
            if thread not in self.open:
                self._reader.root_ended()

    def note_phase(self, thread: int, name: str, time_ns: int, phase: str, metadata: Any) -> None:
        if phase == "B":
            self._start(thread, name, time_ns, metadata or {})
        elif phase == "E" and thread in self.open:
            self._end(thread, name, time_ns, metadata)

    def _start(self, thread: int, name: str, time_ns: int, metadata: Any) -> None:
        noted_ns = time.time_ns()
        for module in list(self.late_hooks):
            if module in sys.modules:
                self.late_hooks.pop(module, bool)()
        entry = _Open(name, id(sys.exc_info()[1]), dropped=len(self.notes) >= MAX_NOTES)
        if entry.dropped:
            count_dropped("span", "queue_full")
            if thread in self.open:
                self.open[thread].append(entry)
        elif thread in self.open and name not in ROOT_KINDS:
            self.open[thread].append(entry)
            self.notes.append((thread, time_ns, name, "B", metadata))
        elif call_path.is_on_it(name, metadata, sys._getframe()):
            if len(self._on_call_path) < MAX_CALL_PATH_NAMES:
                self._on_call_path.add(name)
        elif reader := self._find_reader():
            is_first, self._reader = self._reader is None, reader
            self._start_root(reader, thread, entry, time_ns, metadata)
            if is_first and (weight := (time.time_ns() - noted_ns) // 10**7) > 0:
                # No sampler ran while the bridge was loading, and this root paid for it.
                self.note(StackSampled(thread, Frame("otel_pt2", __file__, 0), weight))

    def _start_root(
        self, reader: Consumer, thread: int, entry: _Open, time_ns: int, metadata: Any
    ) -> None:
        name, frame = entry.name, sys._getframe()
        is_capture = name == "compiled_autograd"
        if (
            thread in self.open
            and self.is_capturing(thread)
            and (is_capture or not stacks.is_in_backward(frame))
        ):
            self.end_failed_capture(thread, time_ns)
        subject, options = _subject_of(name, frame) or (None, None)
        if subject is not None:
            subject.caller = reader.active_span()
            subject.monotonic = time.monotonic()
            if name not in TRITON_PHASES:  # Triton tells of a compile only when it is over
                subject.cpu_ns = time.thread_time_ns()
        self.notes.append(CounterNote(thread, counters.snapshot()))
        self.notes.append(started(thread, time_ns, name, metadata, subject))
        # A pool thread's phase has no id, and only helps a compile that is open.
        is_own = name in ROOT_KINDS or not self.open or metadata.get("compile_id", "None") != "None"
        since = time.monotonic() if is_own else None
        in_backward = is_capture and stacks.is_in_backward(frame)
        root = _Open(name, entry.handling, True, False, options, in_backward, since)
        self.open.setdefault(thread, []).append(root)
        if is_own:
            reader.root_started()

    def _end(self, thread: int, name: str, time_ns: int, metadata: Any) -> None:
        stack = self.open[thread]
        for depth in range(len(stack) - 1, -1, -1):
            found = stack[depth]
            entry = _Open(found, 0) if isinstance(found, str) else found
            if entry.name == name:
                break
        else:
            return  # it started before the hook was there
        try:
            if not entry.dropped:
                self._note_end(thread, entry, time_ns, metadata)
        finally:
            del stack[depth:]
            if not stack:
                self.open.pop(thread, None)
        # A backward is complete only with the record that follows it.
        if entry.is_root and name != "entire_backward_compile" and self._reader is not None:
            self._reader.root_ended()

    def _note_end(self, thread: int, entry: _Open, time_ns: int, metadata: Any) -> None:
        error, failure, cpu_ns = sys.exc_info()[1], None, None
        if error is not None and id(error) != entry.handling:
            failure = _failure_of(error, entry.name, sys._getframe())
        if entry.is_root:
            cpu_ns = time.thread_time_ns()
            self.notes.append(CounterNote(thread, counters.snapshot()))
        self.notes.append(PhaseEnded(thread, time_ns, entry.name, failure, cpu_ns, metadata))

    def compile_starts(self) -> list[float]:
        """When the open compiles began. Any thread may ask."""
        entries = [entry for stack in list(self.open.values()) for entry in stack]
        return [each.started for each in entries if isinstance(each, _Open) and each.started]

    def is_capturing(self, thread: int) -> bool:
        """A failed compiled autograd capture never ends its phase, and would look stuck."""
        innermost = self.open.get(thread, [])[-1:]
        return any(isinstance(entry, _Open) and entry.in_backward for entry in innermost)

    def end_failed_capture(self, thread: int, time_ns: int) -> None:
        self.open[thread].pop()
        if not self.open[thread]:
            del self.open[thread]
        failure = Failure("_OTHER", "The capture failed, and PyTorch did not say why.")
        self.notes.append(PhaseEnded(thread, time_ns, "compiled_autograd", failure))


# Each of these may fail by itself: a root without a name is better than no root.
_subject_of = never_raises("hook")(subject_of)


@never_raises("hook")
def _failure_of(error: BaseException, phase: str, frame: FrameType) -> Failure | None:
    failure = failure_of(error)
    if failure is not None and phase == "dynamo":
        predict_fate(failure, error, frame)
    return failure
