"""Compares a key that missed vLLM's cache with those that are in it, on the bridge's thread.

vLLM writes what each key is made of to `torch_compile_cache/KEY/RANK/PART/cache_key_factors.json`.
"""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

from otel_pt2.faults import count_dropped
from otel_pt2.model.events import KeyCompared

FILE = "cache_key_factors.json"
MAX_KEYS = 64  # the latest

_ROOT = "torch_compile_cache"
_MAX_LISTED = 1024
_SOURCE = "source:"
_THE_JOBS = ("env.", "config.additional")
# Another version has other factors too, which would only hide the cause.
_VERSIONS = {"config.version": "vllm_version", "compiler.inductor": "torch_version"}
_MODEL = {"config.model.model", "config.model.hf_config"}  # if both differ, it is another model


def compare(thread: int, time_ns: int, folder: str) -> KeyCompared | None:
    own = Path(folder, FILE)
    root = next((parent for parent in own.parents if parent.name == _ROOT), None)
    if root is None:  # the user chose the folder
        return None
    if not (ours := _factors(own)):
        count_dropped("cache_key", "unreadable")
        return None
    inside = Path(*own.relative_to(root).parts[1:])
    others = []
    for path in (key / inside for key in islice(root.iterdir(), _MAX_LISTED)):
        with contextlib.suppress(OSError):  # expected: that key is another rank's or part's
            others += [(path.stat().st_mtime, path)] if path != own else []
    keys = filter(None, (_factors(path) for _, path in sorted(others, reverse=True)[:MAX_KEYS]))
    differences = [_differences(theirs, ours) for theirs in keys]
    nearest = min((d for d in differences if not d.keys() >= _MODEL), key=len, default=None)
    if nearest is None:
        return KeyCompared(thread, time_ns, [], was_empty=True)
    if versions := [(word, "", "") for name, word in _VERSIONS.items() if name in nearest]:
        return KeyCompared(thread, time_ns, versions)
    sources = {name: nearest.pop(name) for name in list(nearest) if name.startswith(_SOURCE)}
    files = [name.removeprefix(_SOURCE) for name, hashes in sources.items() if all(hashes)]
    changes = [(name.removeprefix("env."), *values) for name, values in nearest.items()]
    if len(files) < len(sources):  # as when the code has moved to another folder
        changes.append(("the list of traced files", "", ""))
    return KeyCompared(thread, time_ns, changes, files, strings_are_the_jobs=True)


def _differences(theirs: dict[str, Any], ours: dict[str, Any]) -> dict[str, tuple[Any, Any]]:
    pairs = {name: (theirs.get(name), ours.get(name)) for name in theirs | ours}
    return {name: (was, now) for name, (was, now) in pairs.items() if was != now}


def _factors(path: Path) -> dict[str, Any]:
    """Nothing for a file that is damaged, or that another process is still writing."""
    # Expected: the caller counts its own key, and others may be half written.
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        key = json.loads(path.read_bytes())
        files = {_SOURCE + file["path"]: file.get("hash") for file in key["code"]["files"]}
        parts = (_flat(part, key[part]) for part in ("env", "config", "compiler"))
        return {name: value for part in parts for name, value in part} | files
    return {}


def _flat(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """vLLM writes a mapping as a list of pairs, and a dataclass as its name and such a list.

    The keys of a mapping in the config or in a variable are the job's, so it stays one value.
    """
    if _is_pairs(value) and name.startswith("compiler"):
        value = dict(value)
    elif isinstance(value, list) and len(value) == 2 and type(value[0]) is str:
        value = dict(value[1]) if _is_pairs(value[1]) else value
    if isinstance(value, dict) and not name.startswith(_THE_JOBS):
        for key, item in value.items():
            yield from _flat(f"{name}.{key}", item)
    elif isinstance(value, list) and name.startswith("compiler") and any(map(_is_pairs, value)):
        for item in value:
            yield from _flat(name, item)
    else:
        yield name, value


def _is_pairs(value: Any) -> bool:
    items = value if isinstance(value, list) else ()
    return bool(items) and all(type(p) is list and len(p) == 2 and type(p[0]) is str for p in items)
