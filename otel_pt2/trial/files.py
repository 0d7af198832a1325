"""The places that a job is likely to write to, and what a run in place changed there."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

States = dict[str, tuple[int, int]]


def places_named_in(command: Sequence[str], working_folder: Path) -> list[Path]:
    """The working folder, where its links lead, and the paths among the command's arguments."""
    links = [each for each in working_folder.iterdir() if each.is_symlink()]
    values = (word.rpartition("=")[2] for word in command[1:])
    named = [working_folder / value for value in values if os.sep in value]
    # An output may not exist yet.
    found = (each if os.path.isdir(each) else each.parent for each in (*links, *named))
    real = (Path(os.path.realpath(each)) for each in (working_folder, *found))
    return [each for each in dict.fromkeys(real) if os.path.isdir(each) and each != each.parent]


def states_in(folders: Iterable[Path], *, without: Sequence[Path]) -> States:
    found: States = {}
    for top, inner, names in (entry for folder in folders for entry in os.walk(folder)):
        inner[:] = [name for name in inner if Path(top, name) not in without]
        for path in (os.path.join(top, name) for name in names):
            with contextlib.suppress(OSError):  # expected: it has just been deleted
                state = os.lstat(path)
                found[path] = state.st_size, state.st_ctime_ns
    return found


def changed(before: States, after: States) -> list[str]:
    return sorted(path for path in before | after if before.get(path) != after.get(path))
