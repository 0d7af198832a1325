"""A trial's temporary folder, the places that a job may write to, and what it changed there."""

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

States = dict[str, tuple[int, int]]

# It waits for its input to end. A job leaves folders without rights, and may still be dying.
_REMOVE = 'cat; for _ in 1 2 3 4 5; do chmod -R u+rwX "$0"; rm -rf "$0" && break; sleep 1; done'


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


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    folder = Path(os.path.realpath(tempfile.mkdtemp(prefix="otel-pt2-try-")))
    with _remover(folder):
        yield folder


def remove(folder: Path) -> None:
    _remover(folder).communicate()


def _remover(folder: Path) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE, folder],
        env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
