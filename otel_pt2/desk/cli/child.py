"""Running the user's command so that it cannot tell: same streams, signals and exit status."""

import contextlib
import ctypes
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from typing import NoReturn

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2", "SIGALRM")
_FORWARDED = {getattr(signal, name) for name in _NAMES if hasattr(signal, name)}
_SET_PARENT_DEATH_SIGNAL = 1


def become(command: Sequence[str], environment: Mapping[str, str]) -> NoReturn:
    """Replace this process, which leaves nothing between the command and whoever started it."""
    if os.name != "posix":
        sys.exit(run_and_wait(command, environment))
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    sys.stdout.flush()
    os.execvpe(command[0], list(command), environment)


class _Witness:
    """Tells a signal for this process alone from one for the whole job, which the command has too.

    It is a second process in the group that blocks every signal and says which are pending.
    """

    def __init__(self) -> None:
        (questions, self._questions), (self._answers, answers) = os.pipe(), os.pipe()
        self._pid = os.fork()
        if self._pid == 0:
            try:
                for inherited in (self._questions, 0, 1, 2):
                    with contextlib.suppress(OSError):  # expected: it may not be open
                        os.close(inherited)
                while question := os.read(questions, 1):
                    time.sleep(0.02)  # a scheduler signals a job's processes one at a time
                    got_it = question[0] in signal.sigpending()
                    if got_it:
                        signal.sigwait({question[0]})
                    os.write(answers, bytes([got_it]))
            finally:
                os._exit(0)
        os.close(questions)
        os.close(answers)

    def also_got(self, number: int) -> bool:
        try:
            os.write(self._questions, bytes([number]))
            return os.read(self._answers, 1) == b"\x01"
        except OSError:  # expected: the signal has ended that process too
            return False

    def dismiss(self) -> None:
        os.close(self._questions)
        os.waitpid(self._pid, 0)


def run_and_wait(command: Sequence[str], environment: Mapping[str, str]) -> int:
    """The command's exit status, or minus the signal that ended it."""
    if os.name != "posix":
        return subprocess.call(command, env=environment)
    awaited = _FORWARDED | {signal.SIGCHLD}
    signal.signal(signal.SIGCHLD, lambda *_: None)  # an ignored signal might never be pending
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, awaited)
    witness = _Witness()
    try:
        child = subprocess.Popen(
            command, env=environment, close_fds=False, preexec_fn=_child_setup(mask)
        )
        while child.poll() is None:
            number = signal.sigwait(awaited)
            if number == signal.SIGCHLD:
                continue
            if not (witness.also_got(number) and _shares_group(child.pid)):
                child.send_signal(number)
        return child.returncode
    finally:
        witness.dismiss()
        for number in signal.sigpending() & awaited:  # they were meant for the command
            signal.sigwait({number})
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _shares_group(pid: int) -> bool:
    try:
        return os.getpgid(pid) == os.getpgrp()
    except OSError:  # expected: it has just ended
        return True


def _child_setup(mask: set[int | signal.Signals]) -> Callable[[], None]:
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

    def set_up() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if prctl is not None:  # SIGKILL cannot be forwarded, but the kernel can pass it on
            prctl(_SET_PARENT_DEATH_SIGNAL, int(signal.SIGKILL))

    return set_up


def exit_as(status: int) -> int:
    """Die of the signal that the command died of, or return its exit status."""
    if status >= 0:
        return status
    import resource

    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # the command's core is the one that matters
    with contextlib.suppress(OSError, ValueError):  # expected: SIGKILL has no handler to reset
        signal.signal(-status, signal.SIG_DFL)
    os.kill(os.getpid(), -status)
    return 128 - status
