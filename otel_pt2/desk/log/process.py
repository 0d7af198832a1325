"""Turns the records of one process into events."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Any

from otel_pt2.desk.log import clock, payloads
from otel_pt2.desk.log.clock import Clock, epoch_ns
from otel_pt2.desk.log.lanes import BACKWARD, LanePhase, Lanes
from otel_pt2.desk.log.payloads import Configs, failure_in, fields_of_error, users_stack_in
from otel_pt2.desk.log.records import Record
from otel_pt2.shared.model.events import (
    CacheEntryRead,
    Event,
    Failure,
    GraphBreakReported,
    Instant,
    MetricsRecorded,
    PhaseEnded,
    PhaseStarted,
    RecompileReported,
    SizePinned,
    Subject,
    compile_id_in,
)
from otel_pt2.shared.model.stages import CACHE_HIT, KNOWN_ON_CALL_PATH

MAX_HELD = 10_000  # events that wait for a later record to complete them


_ARGUMENTS = b'\n\t"args": {'
_COMPILE_ID = b'\n\t"compile_id": "'
_CHOICES = b'"autotune_choices_stats": '
_END_MARK = b'\n\t},\n\t"ph": "E",'


class MalformedRecordError(Exception):
    """A record of a known kind without the fields of that kind."""


@dataclass(slots=True)
class _Unphased:
    """A forward in a log from before PyTorch wrote the `dynamo` phase."""

    started: PhaseStarted
    header_time: str
    has_phases: bool = False


class LoggedProcess:
    """Feeds events in the log's order, a little late where a later record completes one."""

    def __init__(
        self, first: Record, paths: dict[int, str], parse: Callable[[bytes, int], Any]
    ) -> None:
        self.pid = first.pid
        # The same however the file is named, encoded or prefixed.
        self.fingerprint = ascii(
            (first.pid, first.clock, first.envelope, first.payload[:200].strip())
        )
        self.rank: int | None = None
        self.torch_version: str | None = None
        self.script: str | None = None
        self.latest_ns = 0
        self.is_cut_short = False  # its file ends in the middle of a record
        self.configs = Configs()
        self.feed: Callable[[Event], None] = lambda event: None
        self._paths = paths
        self._parse = parse
        self._lanes = Lanes()
        self._clock = Clock()
        self._held: list[Event] = []
        self._unnamed: PhaseStarted | None = None  # a `dynamo` whose `dynamo_start` is to come
        self._unrecorded: tuple[LanePhase, PhaseEnded] | None = None  # its metrics may follow
        self._unphased: _Unphased | None = None
        self._failures: dict[int, Failure] = {}  # by lane, for the root that ends next there
        self._runtime_lane = 0
        self._early_reasons: tuple[str | None, list[str]] = None, []  # for a root that is to start
        self._last_error: tuple[str | None, str] = None, ""  # a compile's id, and its traceback

    def take(self, record: Record) -> None:
        if record.kind == "chromium_event":
            self._take_event(record)
        elif record.kind == "dynamo_start":
            self._take_start(record)
        elif record.kind == "symbolic_shape_specialization":
            self._take_pin(record)
        elif record.kind == "torch_version":
            self._note_version(self._parse(record.payload, record.line))
        elif record.kind == "fx_graph_cache_hit":
            self._take_cache_entry(record)
        elif "compilation_metrics" in record.kind:
            self._take_metrics(record)
        else:
            self._take_artifact(record)
        waiting = self._unnamed or self._unrecorded or self._unphased
        if not waiting or len(self._held) > MAX_HELD:
            self.release()

    def release(self) -> None:
        for event in self._held:
            self.feed(event)
        self._held.clear()

    def finish(self) -> None:
        """A log may end between a compile's error and its last event. That compile failed."""
        compile_id, traceback = self._last_error
        if (root := self._open_root(compile_id)) and traceback:
            if failure := self._failure(root, fields_of_error(traceback)):
                self._failures.setdefault(root.lane, failure)
            self._end(root.name, self.latest_ns, root.compile_id)
        self.release()

    def _take_event(self, record: Record) -> None:
        event = self._parse(_without_bulk(record.payload), record.line)
        if not isinstance(event, dict):
            raise MalformedRecordError
        name, time_ns, arguments = (
            event.get("name"),
            epoch_ns(event.get("ts"), 1000),
            event.get("args"),
        )
        if not isinstance(name, str) or time_ns is None:
            raise MalformedRecordError
        arguments = arguments if isinstance(arguments, dict) else {}
        stamp = _stamp(record)
        compile_id = compile_id_in(arguments) if "compile_id" in arguments else stamp
        if event.get("ph") not in ("B", "E"):
            if phase := self._lanes.innermost(stamp):
                self._held.append(Instant(phase.lane, time_ns, name, arguments))
            return
        if name in KNOWN_ON_CALL_PATH and compile_id is None:
            return
        self._clock.set(record.clock, time_ns)
        self.latest_ns = max(self.latest_ns, time_ns)
        self._unrecorded = None
        if name != "entire_frame_compile":
            self._unnamed = None
        if self._unphased and not self._unphased.has_phases:
            self._unphased.has_phases = True
            started = self._unphased.started
            started.time_ns = min(time_ns, self._clock.read(self._unphased.header_time))
        if event["ph"] == "B":
            started = self._begin(name, time_ns, compile_id, arguments, stamped=stamp is not None)
            if name == "dynamo" or (started.precompiled and not self._open_root(compile_id)):
                self._unnamed = started
        else:
            self._end(name, time_ns, compile_id, arguments)

    def _begin(
        self, name: str, time_ns: int, compile_id: str | None, metadata: Any, *, stamped: bool
    ) -> PhaseStarted:
        phase = self._lanes.begin(name, compile_id, stamped)
        if not phase.root and not phase.pooled:
            self._runtime_lane = phase.lane
        started = PhaseStarted(phase.lane, time_ns, name, compile_id, metadata)
        self._held.append(started)
        if name == "dynamo" and self._early_reasons[1] and self._early_reasons[0] == compile_id:
            self._held.append(RecompileReported(phase.lane, self._early_reasons[1]))
            self._early_reasons = None, []
        return started

    def _end(self, name: str, time_ns: int, compile_id: str | None, metadata: Any = None) -> None:
        if phase := self._lanes.end(name, compile_id):
            ended = PhaseEnded(phase.lane, time_ns, name, metadata=metadata)
            self._held.append(ended)
            if phase.is_root:
                ended.failure = self._failures.pop(phase.lane, None)
                self._unrecorded = None if phase.has_record else (phase, ended)

    def _take_start(self, record: Record) -> None:
        stack = payloads.read_stack(record.envelope.get("dynamo_start"), self._paths)
        callers = payloads.users_frames(stack)
        if callers and callers[0].function == "<module>" and not self.script:
            self.script = PureWindowsPath(callers[0].file).stem  # it knows both separators
        subject = Subject(
            payloads.compiled_frame(stack), call_site=callers[-1] if callers else None
        )
        if self._unnamed:
            self._unnamed.subject, self._unnamed = subject, None
        elif not self._open_root(_stamp(record)):
            self._begin_unphased(record).started.subject = subject

    def _open_root(self, compile_id: str | None) -> LanePhase | None:
        phase = self._lanes.innermost(compile_id)
        return phase.root if phase else None

    def _begin_unphased(self, record: Record) -> _Unphased:
        if self._unphased:  # it ended without metrics
            started = self._unphased.started
            self._end("dynamo", self._clock.read(record.clock), started.compile_id)
        time_ns = self._clock.read(record.clock)
        self.latest_ns = max(self.latest_ns, time_ns)
        started = self._begin("dynamo", time_ns, _stamp(record), {}, stamped=True)
        self._unphased = _Unphased(started, record.clock)
        return self._unphased

    def _take_metrics(self, record: Record) -> None:
        fields = record.envelope.get(record.kind)
        if not isinstance(fields, dict):
            raise MalformedRecordError
        self._note_version(fields)
        backward, runtime = record.kind.startswith("bwd_"), record.kind.endswith("_runtime")
        compile_id = _stamp(record)
        # Older records say what they are only by their name.
        fields["is_forward"], fields["is_runtime"] = not backward, runtime
        if compile_id is not None and "compile_id" in fields:
            fields["compile_id"] = compile_id
        recorded = MetricsRecorded(self._runtime_lane, fields, self.configs.read(fields))
        ended, self._unrecorded, self._unnamed = self._unrecorded, None, None
        root = None if runtime else self._open_root(compile_id)
        if runtime:
            self._held.append(recorded)
        elif root and (root.name == BACKWARD) == backward:
            self._record_inside(root, recorded, record)
        elif ended and (ended[0].name == BACKWARD) == backward:
            recorded.thread, ended[1].failure = ended[0].lane, self._failure(ended[0], fields)
            self._held.append(recorded)
        elif backward and "duration_us" not in fields:
            self._add_unphased_backward(recorded, record)
        elif backward:  # another thread's event came between the backward's end and its record
            recorded.thread = self._lanes.last_backward_lane
            self._held.append(recorded)
        elif isinstance(fields.get("co_name"), str) and compile_id is not None:
            self._begin_unphased(record)
            self._take_metrics(record)

    def _record_inside(self, root: LanePhase, recorded: MetricsRecorded, record: Record) -> None:
        recorded.thread, root.has_record = root.lane, True
        if failure := self._failure(root, recorded.fields):
            self._failures[root.lane] = failure
        unphased, self._unphased = self._unphased, None
        if unphased is None:
            self._held.append(recorded)
            return
        started = unphased.started
        lengths = {} if unphased.has_phases else clock.recorded_lengths(recorded.fields)
        start_ns = epoch_ns(recorded.fields.get("start_time"), 10**9)
        if start_ns and not unphased.has_phases:
            started.time_ns = start_ns
            self._clock.set(unphased.header_time, start_ns)
        end_ns = self._clock.read(record.clock)
        if "entire_frame_compile" in lengths:
            end_ns = started.time_ns + lengths["entire_frame_compile"]
        if not root.has_graph_break:
            self._held += clock.graph_breaks(root.lane, started.time_ns, recorded.fields)
        self._held += clock.estimated_phases(
            root.lane, root.compile_id, lengths, started.time_ns, end_ns
        )
        self._held.append(recorded)
        self._end("dynamo", end_ns, root.compile_id)
        self.latest_ns = max(self.latest_ns, end_ns)

    def _add_unphased_backward(self, recorded: MetricsRecorded, record: Record) -> None:
        lengths = clock.recorded_lengths(recorded.fields)
        compile_id, end_ns = _stamp(record), self._clock.read(record.clock)
        start_ns = max(0, end_ns - max(lengths.values(), default=0))
        recorded.thread = self._begin(BACKWARD, start_ns, compile_id, {}, stamped=True).thread
        self._held += clock.estimated_phases(recorded.thread, compile_id, lengths, start_ns, end_ns)
        self._end(BACKWARD, end_ns, compile_id)
        self.latest_ns = max(self.latest_ns, end_ns)
        self._take_metrics(record)

    def _failure(self, root: LanePhase, fields: Any) -> Failure | None:
        failed, traceback = self._last_error
        return failure_in(
            fields,
            users_stack=users_stack_in(traceback) if failed == root.compile_id else "",
            is_forward=root.name == "dynamo",
            has_graph_break=root.has_graph_break,
            torch_version=self.torch_version,
            recompile_limit=self.configs.current.get("dynamo.recompile_limit"),
        )

    def _take_artifact(self, record: Record) -> None:
        phase = self._lanes.innermost(_stamp(record))
        text = record.text()
        if not text.strip():
            raise MalformedRecordError
        if record.kind == "dynamo_error":
            self._last_error = _stamp(record), text
        elif record.kind == "recompile_reasons":
            # It claims to be JSON, but a single reason may be bare text.
            listed = self._parse(record.payload, record.line) if text[0] == "[" else None
            reasons = listed if isinstance(listed, list) else [text]
            texts = [reason for reason in reasons if isinstance(reason, str)]
            if phase is None:  # older versions log them before the compile starts
                self._early_reasons = _stamp(record), texts
            else:
                self._held.append(RecompileReported(phase.lane, texts))
        elif phase is not None:
            (phase.root or phase).has_graph_break = True
            time_ns = self._clock.read(record.clock)
            self._held.append(GraphBreakReported(phase.lane, time_ns, text))

    def _take_pin(self, record: Record) -> None:
        found, phase = record.envelope.get(record.kind), self._lanes.innermost(_stamp(record))
        if phase and isinstance(found, dict) and isinstance(sources := found.get("sources"), list):
            stack = payloads.read_stack({"stack": found.get("user_stack")}, self._paths)
            self._held.append(SizePinned(phase.lane, list(map(str, sources)), stack))

    def _take_cache_entry(self, record: Record) -> None:
        phase = self._lanes.innermost(_stamp(record))
        if phase is not None and phase.name == CACHE_HIT:  # elsewhere an instant repeats it
            found = self._parse(record.payload, record.line)
            if not isinstance(found, dict):
                raise MalformedRecordError
            time_ns, key = self._clock.read(record.clock), found.get("key")
            self._held.append(CacheEntryRead(phase.lane, time_ns, key, found.get("components")))

    def _note_version(self, fields: Any) -> None:
        if isinstance(fields, dict) and isinstance(version := fields.get("pytorch_version"), str):
            self.torch_version = version


def _without_bulk(event: bytes) -> bytes:
    """An end's `args` repeat the whole cache key or the metrics. Only its id is needed."""
    if _CHOICES in event:
        return event
    if len(event) > 1000 and (end := event.rfind(_END_MARK, -200)) >= 0:
        start = event.find(_ARGUMENTS)
        named = event.find(_COMPILE_ID, start, end)
        if 0 <= start < named:
            id_line = event[named : event.find(b"\n", named + 1)].rstrip(b",")
            return event[:start] + _ARGUMENTS + id_line + event[end:]
    return event


def _stamp(record: Record) -> str | None:
    """The id of the compile that the writing thread was in, as PyTorch prints it."""
    envelope = record.envelope
    frame, autograd = envelope.get("frame_id"), envelope.get("compiled_autograd_id")
    own = f"{frame}/{envelope.get('frame_compile_id')}" if isinstance(frame, int) else None
    if not isinstance(autograd, int):
        return own
    return f"!{autograd}/{own}" if own else f"!{autograd}"
