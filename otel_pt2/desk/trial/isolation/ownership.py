"""Finds what the user may write but does not own, which is usual on a cluster's shared disks.

Before a write, an overlay copies the file and each folder above it, with their owners. For a user
who is not root it can name no other owner or group, and fails. So those are copied beforehand.
"""

import contextlib
import os
import time
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from otel_pt2.desk.trial.isolation.enter import MOST_COPIED_BYTES

MOST_SECONDS = 3  # of searching
MOST_FOLDERS = MOST_FILES = 5000
_SKIPPED = ("/proc", "/sys", "/dev", "/usr")


def to_make_own(near: Iterable[Path]) -> tuple[list[str], list[str]]:
    """Folders, parents first, and files. The search begins `near`, and takes files only there."""
    if os.geteuid() == 0:
        return [], []
    seeds = [each for each in near if os.path.isdir(each)]
    homes = [Path.home().resolve(), Path("/dev/shm"), Path("/")]
    folders, sizes = {*seeds, *filter(os.path.isdir, homes)}, dict[str, int]()
    for roots in (seeds, homes):
        waiting, deadline = deque(map(str, roots)), time.monotonic() + MOST_SECONDS
        while waiting and time.monotonic() < deadline and len(folders) < MOST_FOLDERS:
            with contextlib.suppress(OSError):  # expected: it is closed to this user, or is gone
                for entry in filter(_is_foreign, os.scandir(waiting.popleft())):
                    is_writable = os.access(entry, os.R_OK | os.W_OK)
                    if entry.is_dir() and entry.path not in _SKIPPED:
                        waiting.append(entry.path)
                        folders.update([Path(entry)] * is_writable)
                    elif entry.is_file() and is_writable and roots is seeds:
                        sizes[entry.path] = entry.stat().st_size
                    if time.monotonic() > deadline:
                        break
    files, room = [], MOST_COPIED_BYTES
    for path in sorted(sizes, key=sizes.__getitem__)[:MOST_FILES]:
        room -= sizes[path]
        files += [path] * (room >= 0)
    return sorted({str(up) for each in folders for up in (each, *each.parents)}), files


def _is_foreign(entry: os.DirEntry[str]) -> bool:
    found = entry.stat(follow_symlinks=False)
    return not entry.is_symlink() and (found.st_uid, found.st_gid) != (os.geteuid(), os.getegid())
