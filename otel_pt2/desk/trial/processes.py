"""One run's processes: started apart from the terminal, watched, and all ended afterwards."""

import contextlib
import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

import psutil

from otel_pt2.desk.trial.measurement import Ending
from otel_pt2.desk.trial.plan import RECORD, STOPPED
from otel_pt2.shared.faults import BadInputError

POLL_SECONDS = 0.2
WAIT_FOR_RANKS_SECONDS = 30  # after the first has made its last step


def run_to_its_end(
    command: Sequence[str],
    environment: Mapping[str, str],
    working_folder: Path,
    *,
    log: Path,
    records: Path,
    most_seconds: float,
    on_poll: Callable[[], None],
) -> Ending:
    """If `on_poll` raises, the job is ended too."""
    with log.open("wb") as output:
        try:
            job = subprocess.Popen(
                command,
                env=environment,
                cwd=working_folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            raise BadInputError(f"cannot run {command[0]!r}: {error.strerror}") from None
    # torchrun gives each worker a session of its own, so the process group is not enough.
    family = {psutil.Process(job.pid)}
    hangs_at, stops_at = time.monotonic() + most_seconds, float("inf")
    try:
        while job.poll() is None:
            family = _with_descendants(family)
            now = time.monotonic()
            if stopped := list(records.glob(f"*{STOPPED}")):
                stops_at = min(stops_at, now + WAIT_FOR_RANKS_SECONDS)
                if now > stops_at or _are_all(stopped):
                    return "stopped"
            elif now > hangs_at:
                return "hung"
            on_poll()
            time.sleep(POLL_SECONDS)
        return "failed" if job.returncode else "finished"
    finally:
        _kill(job, _with_descendants(family))


def _are_all(stopped: list[Path]) -> bool:
    ranks, records = stopped[0].read_text(), stopped[0].parent.glob(f"*{RECORD}")
    is_running = any(
        _is_locked(each) for each in records if each.with_suffix(STOPPED) not in stopped
    )
    return not is_running and len(stopped) >= (int(ranks) if ranks.isdecimal() else 1)


def _is_locked(path: Path) -> bool:
    with path.open() as file:
        try:
            fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError:  # expected: its process lives
            return True
    return False


def _with_descendants(known: set[psutil.Process]) -> set[psutil.Process]:
    found: set[psutil.Process] = set()
    for process in sorted(known, key=psutil.Process.create_time):
        if process not in found:
            with contextlib.suppress(psutil.Error):  # expected: it has just ended
                found |= {*process.children(recursive=True), process}
    return found


def _kill(job: subprocess.Popen[bytes], family: set[psutil.Process]) -> None:
    """All are paused first, or a launcher would restart the workers that it saw die."""
    for number in (signal.SIGSTOP, signal.SIGKILL):
        for process in family:
            with contextlib.suppress(psutil.Error):  # expected: it has just ended
                process.send_signal(number)
        family = _with_descendants(family)
    with contextlib.suppress(OSError):  # expected: the group is empty by now
        os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    # The next run needs their ports and their memory on the GPU.
    deadline = time.monotonic() + 30
    while any(map(_is_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.02)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.Error:  # expected: it is gone
        return False
