"""Compares a key that missed vLLM's cache with those that are in it, on the bridge's thread.

vLLM writes what each key is made of to `torch_compile_cache/KEY/RANK/PART/cache_key_factors.json`.
Older versions have only the variables there, and a hash of each other part. On a CPU there is none.
"""

import contextlib
import json
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from otel_pt2.shared.faults import count_dropped, warn_once
from otel_pt2.shared.model.engines import COMPILER, CONFIG, VARIABLES
from otel_pt2.shared.model.events import KeyCompared
from otel_pt2.shared.model.words import short_digest

FILE = "cache_key_factors.json"
MAX_KEYS = 64  # the latest

_ROOT = "torch_compile_cache"
_MAX_LISTED = 1024
_SOURCE = "source:"
_THE_JOBS = ("env.", "config.additional")
# Another version has other factors too, which would only hide the cause.
_VERSIONS = {"config.version": "vllm_version", "compiler.inductor": "torch_version"}
_MODEL = {"config.model.model", "config.model.hf_config"}  # if both differ, it is another model
_HASHES = {"config_hash": CONFIG, "code_hash": "the traced source", "compiler_hash": COMPILER}


def parts(hashes: Sequence[str]) -> dict[str, str]:
    """Of the list from which vLLM makes a model's key."""
    found = {VARIABLES: hashes[:1], CONFIG: hashes[1:2], COMPILER: hashes[2:]}
    return {name: short_digest(str(some)) for name, some in found.items() if some}


def look_around(thread: int, time_ns: int, path: str) -> KeyCompared:
    """Whether a model was saved under another key, at `torch_aot_compile/KEY/RANK/model`."""
    own = Path(path)
    saved = own.parents[2].glob(f"*/*/{own.name}")
    has_others = any(other.parents[1] != own.parents[1] for other in islice(saved, _MAX_LISTED))
    return KeyCompared(thread, time_ns, [], was_empty=not has_others, is_unexplained=has_others)


def compare(thread: int, time_ns: int, folder: str) -> KeyCompared | None:
    own = Path(folder, FILE)
    root = next((parent for parent in own.parents if parent.name == _ROOT), None)
    if root is None:  # the user chose the folder
        return None
    if not (ours := _factors(own)):
        count_dropped("cache_key", "unreadable")
        warn_once("cache_key", f"this vLLM's {FILE} cannot be read; not reported: why it missed.")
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
    hashed = [(_HASHES[name], "", "") for name in _HASHES if nearest.pop(name, None)]
    changes = [(name.removeprefix("env."), *values) for name, values in nearest.items()]
    changes += hashed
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
        if "config" not in key:
            return dict(_flat("env", key["env"])) | {name: key[name] for name in _HASHES}
        files = {_SOURCE + file["path"]: file.get("hash") for file in key["code"]["files"]}
        flat = (_flat(part, key[part]) for part in ("env", "config", "compiler"))
        return {name: value for part in flat for name, value in part} | files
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
