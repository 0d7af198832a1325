"""Times for what a log does not time: a record, by its header, and an old log's phases."""

from collections.abc import Iterator, Mapping
from datetime import datetime, timezone
from typing import Any

from otel_pt2.shared.model.events import Event, GraphBreakReported, PhaseEnded, PhaseStarted

# Only logs of that year can lack every epoch time. It is a leap year, so any date fits.
_YEAR = 2024
_YEAR_NS = 366 * 86400 * 10**9
_LATEST_NS = 2**62

# Each lies inside the one before. The record has their lengths but not their starts.
_NESTED = ("entire_frame_compile", "backend_compile", "inductor_compile", "code_gen")
_ESTIMATED = {"start_estimated": True}


def epoch_ns(value: Any, unit_ns: int) -> int | None:
    """A time or a duration from the log, or None if it cannot be one."""
    if type(value) not in (int, float) or not 0 <= value < _LATEST_NS / unit_ns:
        return None
    whole = int(value)  # apart, since the product would not fit a float's digits
    return whole * unit_ns + (0 if whole == value else round(float(value - whole) * unit_ns))


class Clock:
    """Counts from the latest record that had both a header and an epoch time."""

    def __init__(self) -> None:
        self._reference: tuple[str, int] | None = None

    def set(self, header_time: str, time_ns: int) -> None:
        self._reference = (header_time, time_ns)

    def read(self, header_time: str) -> int:
        then, then_ns = self._reference or (header_time, _as_utc(header_time) or 0)
        start, end = _as_utc(then), _as_utc(header_time)
        if start is None or end is None:
            return then_ns
        passed = (end - start + _YEAR_NS // 2) % _YEAR_NS - _YEAR_NS // 2  # over New Year too
        return max(0, then_ns + passed)


def _as_utc(header_time: str) -> int | None:
    month, day, rest = header_time[:2], header_time[2:4], header_time[5:]
    try:
        moment = datetime.fromisoformat(f"{_YEAR}-{month}-{day}T{rest}")
    except ValueError:  # expected: then the record has no time of its own
        return None
    return round(moment.replace(tzinfo=timezone.utc).timestamp() * 1e6) * 1000


def recorded_lengths(fields: Mapping[str, Any]) -> dict[str, int]:
    """In nanoseconds, outermost first."""
    lengths = {name: epoch_ns(fields.get(f"{name}_time_s"), 10**9) for name in _NESTED}
    return {name: length for name, length in lengths.items() if length}


def graph_breaks(lane: int, time_ns: int, fields: Mapping[str, Any]) -> Iterator[Event]:
    """Such a log has the reason of each break that made Dynamo restart, but not its line."""
    reasons = fields.get("restart_reasons")
    for reason in reasons if isinstance(reasons, list) else ():
        yield GraphBreakReported(lane, time_ns, f"Reason: {reason}")


def estimated_phases(
    lane: int, compile_id: str | None, lengths: dict[str, int], start_ns: int, end_ns: int
) -> Iterator[Event]:
    """Each phase is placed at the end of its parent, since the stages run in that order."""
    for name, length in lengths.items():
        start_ns = max(start_ns, end_ns - length)
        yield PhaseStarted(lane, start_ns, name, compile_id, _ESTIMATED)
    for name in reversed(lengths):
        yield PhaseEnded(lane, end_ns, name)
