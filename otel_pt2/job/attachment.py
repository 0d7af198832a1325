"""The bridge, attached to an imported PyTorch: its hooks, its session, and the ways to exit."""

from __future__ import annotations

import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from otel_pt2.job.hooks import caches, module_hooks, wrappers
from otel_pt2.job.hooks.failures import job_failure
from otel_pt2.job.hooks.hooks import Hooks
from otel_pt2.job.hooks.patching import Patches, shielded
from otel_pt2.job.hooks.process import has_crashed, is_compile_worker, watch_childs_status
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.identity import has_peers
from otel_pt2.job.options import Options
from otel_pt2.job.server import EngineStartup
from otel_pt2.shared import faults
from otel_pt2.shared.settings import sdk_disabled

if TYPE_CHECKING:
    from otel_pt2.job.session import Session

THREADS_START_AT_EXIT = not (3, 12) <= sys.version_info[:3] < (3, 12, 3)


class Attachment:
    """There is one in a process, for good: fork handlers cannot be taken off."""

    def __init__(self, first_pid: int, end_warmup: Callable[[], object]) -> None:
        self._first_pid = first_pid  # of the Python that started; any other is a fork of it
        self.session: Session | None = None
        self._options: Options | None = None
        self._hooks: Hooks | None = None
        self._exits = Patches()
        self._was_attached = False
        self._has_tried = False  # to start a session in this process
        self._starting = threading.RLock()
        # By thread, since each must release what it acquired: the end of each fork under way.
        self._forks: dict[int, list[Callable[[], None] | None]] = {}
        self._recorder = Recorder(self._find_session)
        self._recorder.startup = EngineStartup(end_warmup, self._find_session)
        if hasattr(os, "register_at_fork"):
            os.register_at_fork(
                before=shielded(self._before_fork, "fork"),
                after_in_parent=shielded(self._after_fork_in_parent, "fork"),
                after_in_child=shielded(self._after_fork_in_child, "fork"),
            )

    def attach(self, options: Options) -> None:
        """Called again if Dynamo is imported after Triton."""
        if options is not self._options or self._hooks is None:
            self.detach()
            self._options, self._hooks = options, Hooks(self._recorder)
            self._was_attached = True
            self._recorder.wanted_artifacts = options.settings.artifacts
        self._hooks.install_due()
        self._exit_before_providers()

    def detach(self) -> None:
        if self._hooks is not None:
            self._hooks.uninstall()
        with self._starting:
            session, self.session, self._hooks, self._options = self.session, None, None, None
            self._has_tried = False
        self._exits.undo()
        if session is not None:
            session.stop()
        # What PyTorch counts while the bridge is off belongs to no later session.
        self._recorder.forget(inherited=self._was_attached)

    def _find_session(self) -> Session | None:
        if not self._has_tried:
            with self._starting:
                if not self._has_tried and self._options is not None:
                    try:
                        with faults.enough_stack():
                            self._start_session(self._options)
                    except ImportError as error:
                        faults.pass_on_if_the_jobs(error)
                        faults.warn_once("import", f"the bridge is off in this process: {error}.")
                    except Exception as error:
                        faults.count_error("start", error)
                    self._has_tried = True
        return self.session

    def _start_session(self, options: Options) -> None:
        if sdk_disabled() or is_compile_worker():
            return
        from otel_pt2.job.session import Session

        self.session = Session(self._recorder, options, self._exit_before_providers)
        self._exit_before_providers()
        # Children end with `os._exit`, which runs no exit hook.
        if (children := sys.modules.get("multiprocessing")) and children.parent_process():
            children.util.Finalize(None, self._at_exit, exitpriority=0)
            watch_childs_status()
        elif os.getpid() != self._first_pid:
            self._exits.set(os, "_exit", _ForkedExit(self._at_exit))

    def _exit_before_providers(self) -> None:
        """Exit hooks run last to first, and an application's providers have just added theirs."""
        atexit.unregister(self._at_exit)
        atexit.register(self._at_exit)

    @faults.never_raises("exit")
    def _note_the_end(self) -> None:
        """A wrapper that never ran is why a process that never compiled may load OpenTelemetry."""
        unused, failure = wrappers.take_never_called(), job_failure()
        undone = [*unused, *caches.take_never_offered()]
        # An interrupted rank still says that it is gone, since its peers may wait.
        has_news = failure or (undone and (has_peers() or not has_crashed()))
        if has_news and unused and THREADS_START_AT_EXIT:
            self._find_session()
        if not (has_news and (session := self.session)):
            return
        if failure:
            session.prepare_for_trouble()
            self._recorder.notes.append(failure)
        elif not has_crashed():  # what a job had not done yet when it was cut short is no mistake
            self._recorder.notes.extend(undone)
        session.root_started()

    def _at_exit(self) -> None:
        self._note_the_end()
        if (session := self.session) is not None:
            # Expected: the user will not wait, and a traceback from here would only confuse.
            with contextlib.suppress(KeyboardInterrupt):
                session.finish()

    def _before_fork(self) -> None:
        resume = session.worker.before_fork() if (session := self.session) else None
        self._forks.setdefault(threading.get_ident(), []).append(resume)

    def _after_fork_in_parent(self) -> None:
        own = self._forks.pop(threading.get_ident(), [None])
        if resume := own.pop():
            resume()
        if own:  # a signal handler forked in the middle of another fork
            self._forks[threading.get_ident()] = own

    def _after_fork_in_child(self) -> None:
        self.session, self._has_tried = None, False
        self._starting, self._forks = threading.RLock(), {}
        self._recorder.forget(inherited=True)
        faults.forget_counts()
        wrappers.forget()
        caches.forget()
        module_hooks.forget()
        self._exits.undo()


class _ForkedExit:
    """Stands for `os._exit` in a bare fork, for which that is the normal way to end.

    Like the built-in function, and unlike a Python one, it does not bind as a class attribute.
    """

    def __init__(self, deliver: Callable[[], None]) -> None:
        self._deliver, self._exit, self.__module__ = deliver, os._exit, "os"

    def __call__(self, status: Any) -> None:
        try:
            # Any other call may be a watchdog's, which must not wait.
            if status == 0 and threading.current_thread() is threading.main_thread():
                self._deliver()
        finally:
            self._exit(status)

    def __reduce__(self) -> str:
        return "_exit"
