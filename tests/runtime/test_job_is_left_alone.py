"""Each job does the same with the bridge as without it, whatever it does with signals and exits."""

import signal
import textwrap

import pytest

from tests.support import jobs
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow

PRELUDE = """
import faulthandler, os, signal, sys, threading, time
import torch, otel_pt2

def compile_one():
    torch.compile(lambda x: x + 1, backend=lambda graph, _: time.sleep(0.3) or graph)(torch.ones(1))

def terminate():
    import ctypes
    ctypes.CDLL(None).kill(os.getpid(), signal.SIGTERM)  # as if from outside

def say(text):
    print(text, flush=True)
"""

# Each job, what its backend does, and how it ends without the bridge.
CASES = {
    "SIGTERM just before a save": (
        "compile_one(); terminate(); time.sleep(0.05); say('truncated the checkpoint')",
        "hang",
        (-signal.SIGTERM, ""),
    ),
    "faulthandler chains to the default": (
        """
        compile_one()
        faulthandler.register(signal.SIGTERM, open(os.devnull, "w"), chain=True)
        terminate(); time.sleep(1); say("survived")
        """,
        None,
        (-signal.SIGTERM, ""),
    ),
    "SIGTERM just before it is ignored": (
        "compile_one(); terminate(); signal.signal(signal.SIGTERM, signal.SIG_IGN); say('lost')",
        None,
        (-signal.SIGTERM, ""),
    ),
    "SIGPIPE is fatal, and the backend closes idle connections": (
        """
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        compile_one()
        for _ in range(4):
            assert otel_pt2.flush(timeout=60)
            time.sleep(0.1)
        say("done")
        """,
        "closes",
        (0, "done\n"),
    ),
    "SIGTERM is blocked around a save": (
        """
        compile_one()
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])
        terminate(); terminate(); time.sleep(1); say("saved")
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        """,
        None,
        (-signal.SIGTERM, "saved\n"),
    ),
    "a handler raises early in the first compile": (
        """
        class Preempted(Exception): pass

        def handler(*_):
            signal.signal(signal.SIGUSR1, signal.SIG_DFL)
            raise Preempted

        def at_the_first_import_or_else_in_the_backend(event, arguments):
            if event in ("import", "backend") and signal.getsignal(signal.SIGUSR1) is handler:
                if event == "backend" or arguments[0].startswith("opentelemetry"):
                    signal.raise_signal(signal.SIGUSR1)

        signal.signal(signal.SIGUSR1, handler)
        sys.addaudithook(at_the_first_import_or_else_in_the_backend)
        try:
            torch.compile(lambda x: x + 1, backend=lambda *_: sys.audit("backend"))(torch.ones(1))
        except Exception as error:
            say(type(getattr(error, "inner_exception", error)).__name__)
        compile_one()
        """,
        None,
        (0, "Preempted\n"),
    ),
    "a watchdog ends the job while the backend hangs": (
        """
        compile_one()
        threading.Thread(target=lambda: os._exit(3)).start()
        time.sleep(1); say("published")
        """,
        "hang",
        (3, ""),
    ),
    "a watchdog ends a forked child": (
        """
        if os.fork() == 0:
            compile_one()
            threading.Thread(target=lambda: os._exit(0)).start()
            time.sleep(1); say("published")
        say(os.wait()[1])
        """,
        "hang",
        (0, "0\n"),
    ),
    "a decorator leaves a function that wraps itself": (
        """
        import functools
        def shift(x):
            return x + 1
        signal.alarm(60)
        say(torch.compile(functools.wraps(shift)(shift), backend="eager")(torch.ones(1)).item())
        """,
        None,
        (0, "2.0\n"),
    ),
    "Triton's settings are pickled": (
        """
        import pickle, triton
        compile_one()
        stored = pickle.dumps(triton.knobs.compilation)
        say((pickle.loads(stored).listener, b"otel_pt2" in stored))
        """,
        None,
        (0, "(None, False)\n"),
    ),
    "the collector is turned off just as a stack is sampled": (
        """
        import gc
        sys.addaudithook(lambda event, _: event == "sys._current_frames" and gc.disable())
        def backend(graph, inputs):
            while gc.isenabled() and threading.active_count() > 1 and time.monotonic() < end:
                time.sleep(0.05)
            return graph
        end = time.monotonic() + 20
        torch.compile(lambda x: x + 1, backend=backend)(torch.ones(1))
        say(threading.active_count() > 1 and gc.isenabled())
        """,
        None,
        (0, "False\n"),
    ),
    "built-in functions are kept as class attributes": (
        """
        compile_one()
        class Process:
            kill, send, end = os.kill, signal.raise_signal, os._exit
        Process().kill(os.getpid(), 0)
        Process().send(signal.SIGCHLD)
        Process().end(4)
        """,
        None,
        (4, ""),
    ),
}


class ClosingReceiver(HttpReceiver):
    """It is healthy, but closes each connection after a reply without saying that it will."""

    def __init__(self):
        super().__init__()
        handler = self._server.RequestHandlerClass
        handler.handle = handler.handle_one_request


@pytest.mark.parametrize("case", CASES)
@pytest.mark.thorough
def test_the_job_ends_as_it_would_have(case, tmp_path):
    source, backend, expected = CASES[case]
    program = jobs.script(tmp_path, PRELUDE + textwrap.dedent(source))
    with ClosingReceiver() if backend == "closes" else HttpReceiver(lambda _: backend) as receiver:
        env = {**receiver.environment, "OTEL_PT2_CAPTURE": tmp_path / "capture"}
        without, with_it = (jobs.run_python([program], env, bridge=on) for on in (False, True))
    assert (without.returncode, without.stdout) == expected, without.stderr
    assert (with_it.returncode, with_it.stdout, with_it.stderr) == (*expected, without.stderr)


def test_no_handler_is_installed_and_the_bridges_threads_block_every_signal(tmp_path):
    source = """
        def masks(field, task):
            return open(f"/proc/self/task/{task}/status").read().split(field)[1].split()[0]

        def own():
            return [masks(field, os.getpid()) for field in ("SigCgt:", "SigIgn:", "SigBlk:")]

        threading.Thread(target=bool).start()  # the C library has a signal for its own threads
        before = own()
        compile_one()
        ours = [thread for thread in threading.enumerate() if thread.name.startswith("otel-pt2")]
        blocked = {int(masks("SigBlk:", thread.native_id), 16) for thread in ours}
        takes = {n for n in signal.valid_signals() for mask in blocked if not mask >> n - 1 & 1}
        print(own() == before, len(ours), takes == {signal.SIGKILL, signal.SIGSTOP})
    """
    with HttpReceiver() as receiver:
        env = {**receiver.environment, "OTEL_PT2_CAPTURE": tmp_path / "capture"}
        done = jobs.run_python([jobs.script(tmp_path, PRELUDE + textwrap.dedent(source))], env)
    assert (done.stdout, done.stderr) == ("True 4 True\n", "")


def test_a_job_that_compiles_nothing_ends_in_silence(tmp_path):
    """The bridge then starts at exit, when some Pythons start no thread."""
    program = jobs.script(tmp_path, PRELUDE + "torch.compile(lambda x: x, backend='eager')")
    with HttpReceiver() as receiver:
        done = jobs.run_python([program], receiver.environment)
    assert (done.returncode, jobs.bridge_lines(done.stderr)) == (0, [])


def test_a_disk_that_blocks_holds_up_neither_a_fork_nor_the_backend(tmp_path):
    source = """
        import glob
        compile_one()
        assert otel_pt2.flush(timeout=60)
        (path,) = glob.glob("capture/*.traces.jsonl")
        os.remove(path)
        os.mkfifo(path)  # opening it for writing waits for a reader
        for number in range(2):
            torch.compile(eval(f"lambda x: x + {number}"), backend="eager")(torch.ones(1))
            assert not otel_pt2.flush(timeout=1)
        otel_pt2.job.worker.FORK_PATIENCE = 3600  # a fork that waits for the disk never ends
        for _ in range(5):
            if os.fork() == 0:
                os._exit(0)
        say("forked")
    """
    program = jobs.script(tmp_path, PRELUDE + textwrap.dedent(source))
    with HttpReceiver() as receiver:
        env = {**receiver.environment, "OTEL_PT2_CAPTURE": "capture"}
        done = jobs.run_python([program], env, cwd=tmp_path)
    assert (done.returncode, done.stdout) == (0, "forked\n"), done.stderr
    assert len(receiver.telemetry.roots()) == 3
    assert receiver.telemetry.total("pt2.bridge.dropped", item="span", reason="exit") > 0
    (warning,) = jobs.bridge_lines(done.stderr)
    assert "the disk does not answer" in warning
