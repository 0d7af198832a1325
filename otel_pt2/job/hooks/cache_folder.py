"""Looks in the FX graph cache's folder for a graph that missed, stored under another key.

An entry is a pickle, which holds its key's components as lines of text. It is never unpickled,
since that runs code. This is done on the bridge's thread.
"""

import ast
import contextlib
import glob
import os
import pickletools
import re
from collections.abc import Collection, Iterable
from itertools import islice

from otel_pt2.shared.model.events import KeyCompared

MAX_ENTRIES = 256  # that one search looks at
MAX_BYTES = 32 * 2**20  # that all searches of a process read

_LINE = re.compile(r"\[(\w{16,80})\] ([\w.\[\]]{1,200}): (.{0,80})")
_INPUTS = ("example_inputs", "user_defined_triton", "triton_kernel", "cache_key_tag")
_OF_THE_GRAPH = ("gm", "fx_kwargs", "inputs_to_check", "var_to_hint", *_INPUTS)
_VERSION = "torch_version"
_Components = dict[str, tuple[str, str]]  # by name: its hash, and how its value's text starts


class FolderSearch:
    def __init__(self) -> None:
        self._bytes_left = MAX_BYTES

    def compare(
        self, thread: int, time_ns: int, folder: str, lines: list[str], own_keys: Collection[str]
    ) -> KeyCompared | None:
        ours, differences = _components(lines), []
        pattern = os.path.join(glob.escape(folder), "*", "*", "*")
        for path in islice(glob.iglob(pattern), MAX_ENTRIES if "gm" in ours else 0):
            if os.path.basename(os.path.dirname(path)) not in own_keys:
                theirs = self._read(path, ours["gm"][0])
                differences += [_differences(theirs, ours)] if theirs else []
        nearest = min(filter(None, differences), key=len, default=None)
        return KeyCompared(thread, time_ns, nearest) if nearest else None

    def _read(self, path: str, graph_hash: str) -> _Components:
        """Nothing, unless it is an entry of that graph."""
        # Expected: another process may be writing it.
        with contextlib.suppress(OSError, ValueError):
            if (size := os.path.getsize(path)) <= self._bytes_left and os.path.isfile(path):
                self._bytes_left -= size
                with open(path, "rb") as file:
                    entry = file.read()
                if f"[{graph_hash}] gm: ".encode() in entry:
                    values = (value for _, value, _ in pickletools.genops(entry))
                    return _components(value for value in values if type(value) is str)
        return {}


def _components(lines: Iterable[str]) -> _Components:
    return {found[2]: (found[1], found[3]) for found in map(_LINE.match, lines) if found}


def _differences(theirs: _Components, ours: _Components) -> list[tuple[str, object, object]]:
    """Nothing for other inputs, or for another tag, which is set in order to miss."""
    absent = ("", "None")
    pairs = {name: (theirs.get(name, absent), ours.get(name, absent)) for name in theirs | ours}
    changed = {name: (was[1], now[1]) for name, (was, now) in pairs.items() if was[0] != now[0]}
    if _VERSION in changed:  # it is only a hash, and another version has other settings too
        return [] if "cache_key_tag" in changed else [(_VERSION, "", "")]
    if any(name.startswith(_INPUTS) for name in changed):
        return []
    return [
        (name, _value(was), _value(now))
        for name, (was, now) in changed.items()
        if not name.startswith(_OF_THE_GRAPH)
    ]


def _value(text: str) -> object:
    return ast.literal_eval(text) if re.fullmatch(r"True|False|None|0|[1-9][0-9]*", text) else text
