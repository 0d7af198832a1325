"""What PyTorch's caches say as they are asked, and whether each miss is then saved."""

import os
import tempfile
import time
from functools import partial
from threading import get_ident
from typing import Any

from otel_pt2.job.hooks.cache_folder import FolderSearch
from otel_pt2.job.hooks.patching import Ending, Patches, Slot, Steps
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.shared.facts.cache import FOLDER_VARIABLE, NEVER_OFFERED, cache_folder, not_saved
from otel_pt2.shared.model import names
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.events import CacheEntryRead, Instant, Marked, Observed

MAX_SEARCHES = 4  # of the cache's folder, at a process's first misses
MAX_OWN_KEYS = 1024

_CACHE_NAMES = {
    "LocalAutotuneCache": "autotune",
    "RemoteAutotuneCache": "autotune_remote",
    "RemoteBundledAutotuneCache": "autotune_bundle_remote",
    "RemoteFxGraphCache": "fx_graph_remote",
    "RemoteAOTAutogradCache": "aot_autograd_remote",
    "RemoteDynamoPGOCache": "pgo_remote",
}

MAX_UNSAVED = 256

# By key: why it is not saved, if no more is heard of it. Empty once that is settled.
_unsaved: Bounded[str, str] = Bounded(MAX_UNSAVED)


def hook_lookups(patches: Patches, recorder: Recorder, log_instant: Slot) -> None:
    def note(
        _: Any, event_name: str, time_ns: int, metadata: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        if "_cache_" in event_name:
            take = recorder.note_trouble if event_name.endswith("bypass") else recorder.note
            take(Instant(get_ident(), time_ns, event_name, dict(metadata or {})))
        if event_name == "autograd_cache_miss" and type(key := metadata.get("key")) is str:
            note_miss(key)

    patches.observe(log_instant, note)


def _is_the_default(folder: str) -> bool:
    parent, name = os.path.split(folder)
    return name.startswith("torchinductor_") and parent == os.path.abspath(tempfile.gettempdir())


def _holds_no_graph(folder: str) -> bool:
    if not os.path.isdir(folder):
        return True
    with os.scandir(folder) as entries:
        return next(entries, None) is None


def hook_entries(patches: Patches, recorder: Recorder, load: Slot) -> None:
    search, searches_left = FolderSearch(), MAX_SEARCHES
    own_keys: Bounded[str, None] = Bounded(MAX_OWN_KEYS)  # their entries explain no miss

    def observe(key: str, debug_lines: list[str], *args: Any, **kwargs: Any) -> Steps:
        nonlocal searches_left
        # PyTorch has set the variable by now, and is about to read this folder itself.
        thread, root = get_ident(), os.environ.get(FOLDER_VARIABLE, "")
        folder = os.path.join(root, "fxgraph")
        if is_first := not own_keys:
            fact = partial(cache_folder, root, _is_the_default(root))
            recorder.note(Observed(thread, time.time_ns(), fact))
        if was_empty := is_first and _holds_no_graph(folder):
            searches_left = 0
        own_keys.put(key, None)
        recorder.note(CacheEntryRead(thread, time.time_ns(), key, debug_lines, was_empty, is_first))
        found = yield
        if found and found[0] is None and searches_left and recorder.may_read_caches:
            searches_left -= 1
            about = folder, debug_lines, own_keys
            recorder.note_later(partial(search.compare, thread, time.time_ns(), *about))

    patches.surround(load, observe)


def hook_other_caches(patches: Patches, recorder: Recorder, get: Slot, connect: Slot) -> None:
    def note(cache: Any, result: str) -> None:
        if name := _CACHE_NAMES.get(type(cache).__name__.removeprefix("Fb")):
            recorder.note(Instant(get_ident(), time.time_ns(), f"{name}_cache_{result}", {}))

    def note_get(ending: Ending, cache: Any, /, *args: Any, **kwargs: Any) -> None:
        _, returned, value = ending
        # When it cannot connect, the backend drops its client and answers as for a miss.
        is_down = getattr(getattr(cache, "backend", None), "_redis", True) is None
        note(cache, "error" if is_down or not returned else "miss" if value is None else "hit")

    def note_made(ending: Ending, cache: Any, /, *args: Any, **kwargs: Any) -> None:
        if not ending.returned:  # as without the `redis` package; PyTorch goes on without the cache
            note(cache, "error")

    patches.observe_end(get, note_get)
    patches.observe_end(connect, note_made)


def note_miss(key: str) -> None:
    """Older versions tell of a miss only after they have compiled, and may have saved."""
    _unsaved.put(key, _unsaved.get(key, NEVER_OFFERED))


def forget() -> None:
    _unsaved.clear()


def hook_saves(patches: Patches, recorder: Recorder, save: Slot, write: Slot) -> None:
    """For either cache. Each pickles the entry in `save`, and then calls `write`."""

    def note_start(key: str, *args: Any, **kwargs: Any) -> None:
        # Only the FX graph cache has this argument. Without it there is a remote cache alone.
        if kwargs.get("local", next(iter(args[2:3]), True)):
            _unsaved.put(key, "pickle")

    def note_write(ending: Ending, key: str, /, *args: Any, **kwargs: Any) -> None:
        _unsaved.put(key, "" if ending.returned else "write")

    def note_end(ending: Ending, key: str, /, *args: Any, **kwargs: Any) -> None:
        if reason := _unsaved.get(key):
            _unsaved.put(key, "")
            recorder.note_marker(_marked(key, reason))

    patches.observe(save, note_start)
    patches.observe_end(save, note_end)
    patches.observe_end(write, note_write)
    patches.on_undo(forget)


def take_never_offered() -> list[Marked]:
    found = [_marked(key, reason) for key, reason in list(_unsaved.items()) if reason]
    forget()
    return found


def _marked(key: str, reason: str) -> Marked:
    return Marked(get_ident(), time.time_ns(), partial(not_saved, reason, key), names.NOT_SAVED)
