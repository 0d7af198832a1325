"""The compiler's settings that differ from PyTorch's defaults, from a `CompilationMetrics`."""

import json
import os
import re
import sys
from collections.abc import Mapping
from typing import Any

from otel_pt2.shared.model.events import Config
from otel_pt2.shared.model.features import is_volatile
from otel_pt2.shared.model.words import short_digest

_MODULES = {
    "dynamo": "torch._dynamo.config",
    "inductor": "torch._inductor.config",
    "functorch": "torch._functorch.config",
    "compiler": "torch.compiler.config",
}
# Many defaults are read from the environment, so a variable's effect looks like a default.
_VARIABLE = re.compile(r"TORCH(INDUCTOR|DYNAMO)_(?!.*(DIR|URL|HOST|PORT|KEY|TOKEN|PASS|SECRET))\w+")
_SIMPLE_VALUE = re.compile(r"[\w,.-]{0,40}")
_UNKNOWN = object()


class ConfigReader:
    def __init__(self) -> None:
        self._dumps: dict[str, tuple[object, dict[str, Any]]] = {}  # the last of each, parsed
        self._variables = {
            f"env.{name}": value
            for name, value in dict(os.environ).items()
            if _VARIABLE.fullmatch(name) and _SIMPLE_VALUE.fullmatch(value)
        }
        self._last = Config("", {"": None})

    def read(self, record: Mapping[str, Any], options: Mapping[str, Any] | None) -> Config:
        settings: dict[str, Any] = {}
        for prefix in _MODULES:
            dump = record.get(f"{prefix}_config")
            if prefix not in self._dumps or self._dumps[prefix][0] != dump:
                self._dumps[prefix] = dump, _changed(prefix, _parse(dump))
            settings.update(self._dumps[prefix][1])
        if options:
            settings.update(_changed("inductor", options))
        settings.update(self._variables)
        if settings != self._last.settings:
            self._last = Config(short_digest(json.dumps(settings, sort_keys=True)), settings)
        return self._last


def _parse(dump: object) -> Mapping[str, Any]:
    parsed = json.loads(dump) if isinstance(dump, str) and dump.startswith("{") else {}
    return parsed if isinstance(parsed, dict) else {}


def _changed(prefix: str, values: Mapping[str, Any]) -> dict[str, Any]:
    module = sys.modules.get(_MODULES[prefix])
    entries, changed = getattr(module, "_config", {}), {}
    for name, value in values.items():
        entry = entries.get(name)
        if entry is None or getattr(entry, "alias", None):
            continue
        if type(value) is type(entry.default) in (bool, int, type(None)) and value == entry.default:
            continue  # nearly all of them
        default, value = _comparable(entry.default), _comparable(value)
        if default is not _UNKNOWN and value != default and not is_volatile(name):
            if value is _UNKNOWN:
                value = "an object"
            elif not isinstance(value, (bool, int, float, str)):
                value = json.dumps(value)
            changed[f"{prefix}.{name}"] = value
    return changed


def _comparable(value: Any) -> Any:
    """As it would be after a trip through JSON, in which a set becomes a list in any order."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if type(value) in (list, tuple, set, frozenset):
        items = [_comparable(item) for item in value]
        return _UNKNOWN if _UNKNOWN in items else sorted(items, key=repr)
    if type(value) is dict:
        pairs = {str(key): _comparable(item) for key, item in value.items()}
        return _UNKNOWN if _UNKNOWN in pairs.values() else pairs
    return _UNKNOWN
