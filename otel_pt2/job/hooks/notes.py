"""The queue between the job's threads and the bridge's, and the reading of it as events."""

import sys
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from otel_pt2.job.hooks.config import ConfigReader
from otel_pt2.shared.faults import never_raises
from otel_pt2.shared.model.events import (
    Config,
    CountersMoved,
    Event,
    MetricsRecorded,
    PhaseEnded,
    PhaseStarted,
    compile_id_in,
)

# Each group's name, its table, and a copy of the table.
Snapshot = list[tuple[Any, dict[Any, Any], dict[Any, Any]]]

Options = Mapping[str, Any] | None  # Inductor's, as they were passed to `torch.compile`


def snapshot() -> Snapshot:
    """Cheap enough for the compiling thread: each copy is one call into C."""
    tables = getattr(sys.modules.get("torch._dynamo.utils"), "counters", {})  # Triton needs none
    return [(group, table, dict.copy(table)) for group, table in list(tables.items())]


class CounterTracker:
    def __init__(self, baseline: Snapshot | None = None) -> None:
        self._last = {group: (table, values) for group, table, values in baseline or ()}

    def rises(self, latest: Snapshot) -> dict[tuple[str, str], int]:
        rises: dict[tuple[str, str], int] = {}
        last, self._last = self._last, {}
        for group, table, values in latest:
            self._last[group] = table, values
            before = last.pop(group)[1] if group in last and last[group][0] is table else {}
            _add_rises(rises, group, before, values)
        # `counters.clear()` only let go of these tables, so they still hold their final values.
        for group, (table, before) in last.items():
            _add_rises(rises, group, before, dict.copy(table))
        return rises


def _add_rises(
    rises: dict[tuple[str, str], int], group: Any, before: dict[Any, Any], after: dict[Any, Any]
) -> None:
    if before != after:
        for key, value in after.items():
            old = before.get(key, 0)
            if type(value) is int and type(old) is int and value > old:
                name = str(group), str(key)
                rises[name] = rises.get(name, 0) + min(value - old, 2**53)


@dataclass(slots=True, eq=False)
class Opened:
    """An open phase that its name alone does not describe."""

    name: str
    handling: int  # the id of the exception that was being handled at its start
    is_root: bool = False
    dropped: bool = False
    options: Options = None
    started: float | None = None  # of a compile, by `time.monotonic()`
    # A compiled autograd capture, under a call of `backward()`. If one fails, it never ends.
    is_capture: bool = False
    has_failed: bool = False
    was_ended: bool = False  # that failure has become an event


class Notes(deque[Any]):
    """A note is an event, a phase's start or end as a tuple, or a `partial` that makes an event."""

    def __init__(self) -> None:
        self._counters = CounterTracker()
        self._config: ConfigReader | None = None

    def forget(self, *, inherited: bool) -> None:
        self.clear()
        self._config = None
        if inherited:
            self._counters = CounterTracker(snapshot())

    def note_counters(self, thread: int = 0) -> None:
        self.append(partial(self._counters_moved, thread, snapshot()))

    def note_record(self, thread: int, fields: Mapping[str, Any], options: Options) -> None:
        self.append(partial(self._metrics_recorded, thread, fields, options))

    def events(self, is_reader: Callable[[], bool] = lambda: True) -> Iterator[Event]:
        """What was noted up to now. A reader that has been stopped leaves it to the next one."""
        for _ in range(len(self)):
            if not (self and is_reader()):
                return
            if event := self._event_of(self.popleft()):
                yield event

    @never_raises("source")
    def _event_of(self, note: Any) -> Event | None:
        if type(note) is tuple:
            thread, time_ns, name, phase, metadata = note
            if phase == "E":
                return PhaseEnded(thread, time_ns, str(name), metadata=metadata)
            return PhaseStarted(thread, time_ns, str(name), compile_id_in(metadata), metadata)
        return note() if type(note) is partial else note  # type: ignore[no-any-return]

    def _counters_moved(self, thread: int, snapshot: Snapshot) -> Event | None:
        rises = self._counters.rises(snapshot)
        return CountersMoved(thread, rises) if rises else None

    def _metrics_recorded(self, thread: int, fields: Mapping[str, Any], options: Options) -> Event:
        return MetricsRecorded(thread, fields, self._config_of(fields, options))

    @never_raises("source")
    def _config_of(self, fields: Mapping[str, Any], options: Options) -> Config | None:
        if fields.get("is_forward") is False or fields.get("is_runtime"):
            return None  # it runs under its forward's settings, which are no longer in force
        self._config = self._config or ConfigReader()
        return self._config.read(fields, options)
