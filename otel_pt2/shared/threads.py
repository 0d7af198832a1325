"""The bridge's own threads, which take no signal and write no library's log line."""

import logging
import signal
import threading
from collections.abc import Callable

from otel_pt2.shared.faults import never_raises
from otel_pt2.shared.import_watch import THREAD_PREFIX


def start_thread(role: str, work: Callable[[], object]) -> None:
    """The kernel gives a signal to any thread that does not block it, so this one blocks them all.

    That includes the SIGPIPE of its own sockets. A thread inherits its mask, and setting it
    afterwards would leave a gap.
    """
    thread = threading.Thread(
        target=never_raises("worker")(work), name=f"{THREAD_PREFIX}-{role}", daemon=True
    )
    if not hasattr(signal, "pthread_sigmask"):  # Windows
        thread.start()
        return
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [])
    try:
        signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
        thread.start()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def mute(*loggers: str) -> None:
    """Keep what libraries log on the bridge's threads out of the job's handlers."""
    for name in loggers:
        logging.getLogger(name).addFilter(_is_the_jobs)


def _is_the_jobs(record: logging.LogRecord) -> bool:
    return not threading.current_thread().name.startswith(THREAD_PREFIX)
