"""The bridge's own settings: each an `OTEL_PT2_*` variable and a keyword of `instrument()`."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from otel_pt2.shared.faults import warn_once


@dataclass(frozen=True)
class Ranks:
    """A set of ranks. None stands for all."""

    ranges: tuple[range, ...] | None

    def __contains__(self, rank: object) -> bool:
        """A process without a rank is in every set."""
        if self.ranges is None or not isinstance(rank, int):
            return True
        return any(rank in part for part in self.ranges)

    def __str__(self) -> str:
        if self.ranges is None:
            return "all"
        return ",".join(f"{part.start}-{part.stop - 1}" for part in self.ranges) or "none"


@dataclass(frozen=True)
class Settings:
    capture: str | None = None
    parent: str = "child"
    min_span_ms: float = 0
    max_repeats: int = 50
    detail_ranks: Ranks = Ranks((range(8),))
    sample_hz: float = 10
    stall_seconds: float = 60
    artifacts: tuple[str, ...] = ()
    redact: str = "values"
    exit_timeout: float = 3
    warmup_quiet_seconds: float = 120
    accept: tuple[str, ...] = ()


def _number(most: float, kind: type[float] = float) -> Callable[[Any], float]:
    def parse(value: Any) -> float:
        try:
            number = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError, OverflowError):  # expected: it is refused below
            number = math.nan
        if not 0 <= number <= most or kind(number) != number:
            raise ValueError(f"a {'whole ' if kind is int else ''}number from 0 to {most:,.0f}")
        return kind(number)

    return parse


def _choice(*choices: str) -> Callable[[Any], str]:
    def parse(value: Any) -> str:
        if str(value).lower() not in choices:
            raise ValueError("one of " + ", ".join(choices))
        return str(value).lower()

    return parse


def _words(value: Any) -> list[str]:
    several = isinstance(value, (list, tuple, set, frozenset, range))
    parts = map(str, value) if several else str(value).split(",")
    return [part.strip() for part in parts if part.strip()]


def _ranks(value: Any) -> Ranks:
    words = [word.lower() for word in _words(value)]
    if words in (["all"], ["none"]):
        return Ranks(None if words == ["all"] else ())
    ranges = []
    for word in words:
        match = re.fullmatch(r"(\d+)(?:\s*-\s*(\d+))?", word)
        if not match or int(match[2] or match[1]) < int(match[1]):
            raise ValueError("all, none, or ranks such as 0-7,64")
        ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
    return Ranks(tuple(ranges))


def _artifacts(value: Any) -> tuple[str, ...]:
    if not all(word.isidentifier() for word in _words(value)):
        raise ValueError("TORCH_LOGS artifact names, separated by commas")
    return tuple(_words(value))


def _accepted(value: Any) -> tuple[str, ...]:
    if not all(re.fullmatch(r"[a-z0-9-]+", word) for word in _words(value)):
        raise ValueError("ids of rules or fingerprints, separated by commas")
    return tuple(_words(value))


def _folder(value: Any) -> str:
    if not isinstance(value, (str, os.PathLike)) or not os.fspath(value):
        raise ValueError("the path of a folder")
    try:
        return os.path.abspath(os.path.expanduser(os.fsdecode(value)))  # the job may move
    except OSError:
        raise ValueError("an absolute path, since the working folder is gone") from None


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "capture": _folder,
    "parent": _choice("child", "link"),
    "min_span_ms": _number(1e9),
    "max_repeats": _number(1e9, int),
    "detail_ranks": _ranks,
    "sample_hz": _number(1000),
    "stall_seconds": _number(1e9),
    "artifacts": _artifacts,
    "redact": _choice("values", "all", "none"),
    "exit_timeout": _number(86400),
    "warmup_quiet_seconds": _number(1e9),
    "accept": _accepted,
}


def variable_of(setting: str) -> str:
    return f"OTEL_PT2_{setting.upper()}"


def load_settings(keywords: Mapping[str, Any] | None = None) -> Settings:
    """Keywords win over variables. A bad keyword raises; a bad variable warns and is ignored."""
    values = {}
    for setting, parse in _PARSERS.items():
        given, variable = (keywords or {}).get(setting), variable_of(setting)
        text = os.environ.get(variable, "").strip()
        try:
            if given is not None or text:
                values[setting] = parse(text if given is None else given)
        except ValueError as error:
            if given is not None:
                raise ValueError(f"{setting} must be {error}, not {given!r}") from None
            default = getattr(Settings, setting)
            warn_once(variable, f"{variable} must be {error}, not {text!r}; using {default}.")
    return Settings(**values)


def positive_variable(name: str, default: float) -> float:
    """A standard `OTEL_*` variable that holds a positive number."""
    text = os.environ.get(name, "").strip()
    try:
        if (number := float(text or default)) > 0:
            return min(number, 1e9)
    except ValueError:  # expected: it is said below
        pass
    warn_once(name, f"{name} must be a positive number, not {text!r}; using {default:g}.")
    return default


def sdk_disabled() -> bool:
    return os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
