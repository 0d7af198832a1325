"""A trial's temporary folder, which goes even if the trial is killed."""

from __future__ import annotations

import contextlib
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

# It waits for its input to end. A job leaves folders without rights, and may still be dying.
_REMOVE = 'cat; for _ in 1 2 3 4 5; do chmod -R u+rwX "$0"; rm -rf "$0" && break; sleep 1; done'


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
