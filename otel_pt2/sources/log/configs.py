"""The compiler's configuration, from the dumps in each `CompilationMetrics`."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Mapping
from typing import Any

from otel_pt2.faults import count_dropped
from otel_pt2.model.events import Config
from otel_pt2.sources.volatile import is_volatile

_GROUPS = ("dynamo", "inductor", "functorch", "compiler")
_Setting = str | bool | int | float


class Configs:
    """A log does not hold PyTorch's defaults, so changes count from the process's first dump."""

    def __init__(self) -> None:
        self.first: dict[str, _Setting] = {}
        self.current: dict[str, _Setting] = {}
        self._dumps: dict[str, str] = {}
        self._config: Config | None = None

    def read(self, fields: Mapping[str, Any]) -> Config | None:
        changed = False
        for group in _GROUPS:
            dump = fields.get(f"{group}_config")
            if isinstance(dump, str) and dump != self._dumps.get(group):
                settings = _settings(group, dump)
                if group not in self._dumps:
                    self.first |= settings
                self._dumps[group] = dump
                self.current |= settings
                changed = True
        if changed:
            digest = hashlib.sha256(ascii(sorted(self.current.items())).encode()).hexdigest()[:12]
            moved = {k: v for k, v in self.current.items() if v != self.first.get(k)}
            self._config = Config(digest, moved)
        return self._config


def _settings(group: str, dump: str) -> dict[str, _Setting]:
    try:
        steady = (item for item in json.loads(dump).items() if not is_volatile(item[0]))
        return {f"{group}.{name}": _setting(value) for name, value in steady}
    except (AttributeError, RecursionError, ValueError):
        count_dropped("value", "unreadable")
        return {}


def _setting(value: Any) -> _Setting:
    if isinstance(value, str | bool | int | float):
        return value
    # PyTorch dumps its sets as lists, in an order that differs from one process to the next.
    return str(sorted(value, key=str) if isinstance(value, list) else value)
