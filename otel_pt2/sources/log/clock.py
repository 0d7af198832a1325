"""Dates a record by its header, which has no year and no zone."""

from __future__ import annotations

from datetime import datetime, timezone
from typing import Any

# Only logs of that year can lack every epoch time. It is a leap year, so any date fits.
_YEAR = 2024
_YEAR_NS = 366 * 86400 * 10**9
_LATEST_NS = 2**62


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
