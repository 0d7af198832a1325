"""Notes what the hooks see. All of this runs on the job's threads, and only appends."""

import sys
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from threading import get_ident
from types import FrameType
from typing import Any, Protocol

from otel_pt2.job.hooks import stacks
from otel_pt2.job.hooks.compiled_autograd import CAPTURE, Captures
from otel_pt2.job.hooks.failures import exported_strings, failure_of, predict_fate
from otel_pt2.job.hooks.notes import Notes, Opened
from otel_pt2.job.hooks.patching import Patches, shielded
from otel_pt2.job.hooks.process import cpu_clocks
from otel_pt2.job.hooks.subjects import subject_of
from otel_pt2.shared.faults import count_dropped, count_error, never_raises
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.events import (
    Event,
    Failure,
    Marked,
    OutsidePhases,
    PhaseEnded,
    PhaseStarted,
    StackSampled,
    Subject,
    TimedEvent,
    WorkSampled,
    compile_id_in,
)
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.model.stages import (
    CACHE_HIT,
    NON_STRICT_EXPORT,
    ONE_OFF,
    ROOT_KINDS,
    TRITON_PHASES,
)

MAX_NOTES = 250_000  # waiting to be read; past this, new phases are dropped and counted
MAX_CALL_PATH_NAMES = 1024


class Consumer(Protocol):
    """Whoever reads the notes. These are called on the job's threads."""

    has_detail: bool

    def active_span(self) -> SpanIds | None: ...

    def root_started(self) -> None: ...

    def root_ended(self) -> None: ...

    def prepare_for_trouble(self) -> None: ...


class Startup(Protocol):
    """Whoever follows the start of a serving engine."""

    end_warmup: Callable[[], object]

    def begin_warmup(self) -> None: ...

    def server_launched(
        self, engine: str, model: str, flags: Mapping[str, str], master: str
    ) -> None: ...

    def server_flags(self) -> Mapping[str, str]: ...

    def server_ready(self) -> None: ...


class Recorder:
    """`find_reader` is called at each root, and may return None to have the root ignored."""

    def __init__(self, find_reader: Callable[[], Consumer | None]) -> None:
        self.notes: Notes = Notes()
        # By thread, and never empty. Only the thread itself changes its stack.
        self.open: dict[int, list[str | Opened]] = {}
        self.captures = Captures(self.open, self.notes)
        self.late_hooks: dict[str, list[Callable[[], object]]] = {}  # by the module they wait for
        self.wanted_artifacts: Collection[str] = ()
        self.startup: Startup  # only an engine's hooks need it
        # By thread: phases that belong under a root which cannot be opened yet.
        self.held: dict[int, list[tuple[str, int, str, Any]]] = {}
        self._on_call_path: set[str] = set()  # names of phases that calls run, and no compile
        self._find_reader = find_reader
        self._reader: Consumer | None = None

    def forget(self, *, inherited: bool = False) -> None:
        """Drop what is noted. With `inherited`, the counters count from their present values."""
        self.notes.forget(inherited=inherited)
        self.open.clear()
        self.held.clear()
        self._on_call_path.clear()
        self._reader = None

    def phase_hook(self, original: Any, patches: Patches) -> Callable[..., Any]:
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
                    and not getattr(stack[-1], "has_failed", False)
                    and exc_info()[1] is None
                    and len(notes) < MAX_NOTES
                ):
                    stack.append(name)
                    notes.append((thread, time_ns, name, phase, metadata or {}))
                elif patches.active and (stack or name not in on_call_path):
                    note_slowly(*args, **kwargs)
            except Exception as error:
                count_error("hook", error)
            return original(*args, **kwargs)

        return log_timed_event

    def note(self, event: Event) -> None:
        """Anything that happens inside a phase."""
        self._append(event.thread, event)

    def note_trouble(self, event: Event) -> None:
        """A break, a recompile or a bypass. What explains those is imported here, at the first."""
        if event.thread in self.open:
            self.prepare_for_trouble()
            self.note(event)

    def prepare_for_trouble(self) -> None:
        if reader := self._reader or self._find_reader():
            never_raises("diagnosis")(reader.prepare_for_trouble)()

    def note_later(self, make_event: partial[Any]) -> None:
        """An event of this thread, which is costly to make and so is made on the bridge's."""
        self._append(get_ident(), make_event)

    def note_marker(self, event: Marked) -> None:
        if self._reader is not None and len(self.notes) < MAX_NOTES:
            self.notes.append(event)

    def _append(self, thread: int, note: object) -> None:
        if thread in self.open:
            if len(self.notes) < MAX_NOTES:
                self.notes.append(note)
            else:
                count_dropped("event", "queue_full")

    @property
    def may_read_caches(self) -> bool:
        """Only a few ranks do, since thousands may share one file system."""
        return self._reader is not None and self._reader.has_detail

    def note_anywhere(
        self,
        event: TimedEvent,
        compile_id: str | None,
        *,
        backward: bool,
        subject: Subject | None = None,
    ) -> None:
        """Something that a call may do with no phase open, for the graph of that id."""
        if event.thread in self.busy_threads():
            self.note(event)
        elif len(self.notes) >= MAX_NOTES:
            count_dropped("event", "queue_full")
        elif reader := self._find_reader():
            subject, self._reader = subject or Subject(), reader
            subject.call_site = stacks.call_site(sys._getframe())
            subject.caller = reader.active_span()
            self.notes.append(OutsidePhases(event.thread, event, compile_id, backward, subject))
            reader.root_started()
            reader.root_ended()

    def note_record(self, record: Any) -> None:
        if self._reader is not None and len(self.notes) < MAX_NOTES:
            thread, options = get_ident(), None
            for entry in self.open.get(thread, ()):
                options = options if isinstance(entry, str) else entry.options or options
            self.notes.note_record(thread, vars(record), options)
            if thread not in self.open:
                self._reader.root_ended()

    def note_phase(
        self,
        thread: int,
        name: str,
        time_ns: int,
        phase: str,
        metadata: Any,
        subject: Subject | None = None,
    ) -> None:
        """Without a `subject`, a root's is read from the stack."""
        if thread in self.held:
            self.held[thread].append((name, time_ns, phase, metadata))
        elif phase == "B":
            self._start(thread, name, time_ns, metadata or {}, subject)
        elif phase == "E" and thread in self.open:
            self._end(thread, name, time_ns, metadata)

    def _start(
        self, thread: int, name: str, time_ns: int, metadata: Any, subject: Subject | None
    ) -> None:
        noted_ns, frame = time.time_ns(), sys._getframe(1)  # its own would be a reference cycle
        for module in list(self.late_hooks):
            for install in self.late_hooks.pop(module, ()) if module in sys.modules else ():
                install()
        self.captures.drop_if_failed(thread, name, frame)
        entry = Opened(name, id(sys.exc_info()[1]), dropped=len(self.notes) >= MAX_NOTES)
        event = PhaseStarted(thread, time_ns, str(name), compile_id_in(metadata), metadata, subject)
        if entry.dropped:
            count_dropped("span", "queue_full")
            if thread in self.open:
                self.open[thread].append(entry)
        elif thread in self.open and name not in ROOT_KINDS:
            self.open[thread].append(entry)
            self.notes.append(event)
        elif event.compile_id is None and stacks.is_on_it(name, frame):
            if len(self._on_call_path) < MAX_CALL_PATH_NAMES:
                self._on_call_path.add(name)
        elif reader := self._find_reader():
            is_first, self._reader = self._reader is None, reader
            self._start_root(reader, entry, event, frame)
            if is_first and (weight := (time.time_ns() - noted_ns) // 10**7) > 0:
                # No sampler ran while the bridge was loading, and this root paid for it.
                self.note(StackSampled(thread, Frame("otel_pt2", __file__, 0), weight))
                self.note(WorkSampled(thread, ONE_OFF, weight))

    def _start_root(
        self, reader: Consumer, entry: Opened, event: PhaseStarted, frame: FrameType
    ) -> None:
        if subject := event.subject:
            subject.call_site = stacks.call_site(frame)
        else:
            subject, entry.options = _subject_of(event.name, frame) or (Subject(), None)
        subject.caller, subject.monotonic = reader.active_span(), time.monotonic()
        if event.name not in TRITON_PHASES:  # Triton tells of a compile only when it is over
            subject.cpu = cpu_clocks(event.name)
        event.subject = subject
        self.notes.note_counters(event.thread)
        self.notes.append(event)
        # A pool thread's phase has no id, and only helps a compile that is open.
        is_own = event.name in ROOT_KINDS or event.compile_id is not None or not self.busy_threads()
        entry.is_root, entry.started = True, subject.monotonic if is_own else None
        entry.is_capture = event.name == CAPTURE and stacks.is_in_backward(frame)
        if entry.is_capture:  # if it fails, only the bridge's thread may notice
            self.prepare_for_trouble()
        self.open.setdefault(event.thread, []).append(entry)
        if is_own:
            reader.root_started()

    def _end(self, thread: int, name: str, time_ns: int, metadata: Any) -> None:
        stack = self.open[thread]
        for depth in range(len(stack) - 1, -1, -1):
            found = stack[depth]
            entry = Opened(found, 0) if isinstance(found, str) else found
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

    def _note_end(self, thread: int, entry: Opened, time_ns: int, metadata: Any) -> None:
        error, failure, cpu = sys.exc_info()[1], None, None
        if error is not None and id(error) != entry.handling:
            failure = _failure_of(error, entry.name, sys._getframe())
        if failure is not None:
            self.prepare_for_trouble()
        if entry.is_root:
            cpu = cpu_clocks(entry.name)
            self.notes.note_counters(thread)
        self.notes.append(PhaseEnded(thread, time_ns, str(entry.name), failure, cpu, metadata))

    # Any thread may call the rest.

    def busy_threads(self) -> list[int]:
        return [
            thread
            for thread, stack in list(self.open.items())
            if not all(getattr(entry, "has_failed", False) for entry in stack[:1])
        ]

    def compile_starts(self) -> list[float]:
        """When the open compiles began."""
        entries = [e for stack in list(self.open.values()) for e in stack if isinstance(e, Opened)]
        return [each.started for each in entries if each.started and not each.has_failed]


# Each of these may fail by itself: a root without a name is better than no root.
_subject_of = never_raises("hook")(subject_of)


@never_raises("hook")
def _failure_of(error: BaseException, phase: str, frame: FrameType) -> Failure | None:
    failure = failure_of(error)
    if failure is not None and phase == "dynamo":
        predict_fate(failure, error, frame)
    elif failure is not None and phase == NON_STRICT_EXPORT:
        failure.strings = [*failure.strings, *exported_strings(frame)]
    return failure
