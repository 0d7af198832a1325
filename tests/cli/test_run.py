"""`otel-pt2 run` must be invisible to the command."""

import os
import shlex
import signal
import sys

import pytest

from tests.support import jobs
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow

RUN = [*jobs.CLI, "run"]
# With a summary to print, `run` stays as the parent. Without one, it becomes the command.
both_ways = pytest.mark.parametrize("run", [RUN, [*RUN, "--quiet"]], ids=["parent", "replaced"])


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@both_ways
def test_streams_arguments_and_exit_status_pass_through(run, tmp_path):
    source = "import sys; print(input(), sys.argv[1:]); sys.exit(42)"
    done = jobs.run([*run, jobs.script(tmp_path, source), "--quiet", "--", "a b"], input="typed\n")
    assert (done.returncode, done.stdout) == (42, "typed ['--quiet', '--', 'a b']\n")
    assert os.listdir() == ["job.py"]


@both_ways
def test_signal_dispositions_and_death_by_signal_are_the_commands_own(run):
    command = ["sh", "-c", "grep -E 'SigBlk|SigIgn' /proc/self/status; kill -USR1 $$"]
    plain, wrapped = jobs.run(command), jobs.run([*run, "--", *command])
    assert (wrapped.returncode, wrapped.stdout) == (-signal.SIGUSR1, plain.stdout)


@both_ways
@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_reaches_the_command_exactly_once(run, tmp_path, send, number):
    source = f"""
        import signal, sys
        signal.pthread_sigmask(signal.SIG_BLOCK, [{number:d}])
        print("ready", flush=True)
        signal.sigwait([{number:d}])
        sys.exit(9 if signal.sigtimedwait([{number:d}], 0.5) else 3)
    """
    job = jobs.start([*run, jobs.script(tmp_path, source)], start_new_session=True)
    assert job.stdout.readline() == "ready\n"
    send(job.pid, number)
    job.communicate(timeout=30)
    assert job.returncode == 3


def test_sigkill_takes_the_command_along():
    job = jobs.start([*RUN, "sh", "-c", "echo ready; exec sleep 600"])
    job.stdout.readline()
    job.kill()
    assert job.communicate(timeout=60)[0] == ""  # it returns once no process holds the pipes


def test_the_users_sitecustomize_runs_and_nothing_heavy_is_loaded(tmp_path):
    (tmp_path / "site").mkdir()
    jobs.script(tmp_path / "site", "MINE = True", "sitecustomize.py")
    source = """import sys, sitecustomize, threading
print(sitecustomize.MINE, sys.path, threading.active_count())
print([name for name in sys.modules if name.startswith(("torch", "opentelemetry", "otel"))])"""
    command, env = [sys.executable, "-c", source], {"PYTHONPATH": tmp_path / "site"}
    assert jobs.run([*RUN, *command], env).stdout == jobs.run(command, env).stdout
    assert jobs.run(command, env).stdout.startswith("True")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["run"], "needs a command"),
        (["run", "--"], "needs a command"),
        (["run", "no-such-program"], "'no-such-program' was not found"),
        (["run", "missing.py"], "'missing.py' was not found"),
        (
            ["run", "--capture", "/dev/null/capture", "true"],
            "cannot write the capture in /dev/null",
        ),
        (["run", "--capture"], "expected one argument"),
        (["walk"], "invalid choice"),
    ],
)
def test_bad_usage_gets_one_line(words, cause):
    done = jobs.run([*jobs.CLI, *words])
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", "localhost:4318", "has no scheme"),
        ("OTEL_PT2_CAPTURE", "/dev/null/capture", "cannot write the capture"),
    ],
)
@pytest.mark.thorough
def test_a_bad_variable_gets_one_line_and_the_job_still_runs(variable, value, cause):
    done = jobs.run([*RUN, "--quiet", jobs.PROGRAMS / "recompiles.py"], {variable: value})
    assert (done.returncode, done.stderr.count("\n")) == (0, 1)
    assert cause in done.stderr


def test_with_no_endpoint_it_ends_with_a_summary_and_a_capture(tmp_path):
    done = jobs.run([*RUN, jobs.PROGRAMS / "graph_breaks.py"])
    (capture,) = (tmp_path / "otel-pt2-runs").glob("2*")
    assert (done.returncode, done.stdout) == (0, "")
    for part in ("Time by stage", "graph_breaks.py:18", capture.name):
        assert part in done.stderr
    offered = shlex.split(done.stderr.splitlines()[-1])
    assert offered == ["otel-pt2", "try", str(jobs.PROGRAMS / "graph_breaks.py")]
    assert (capture.parent / ".gitignore").read_text() == "*\n"


def test_it_says_where_spans_go_when_the_job_has_set_a_provider(tmp_path):
    source = """
        import sys, torch
        from opentelemetry import trace
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider, export
        from otel_pt2.desk.doctor.backend import check_backends
        provider = TracerProvider()
        provider.add_span_processor(export.BatchSpanProcessor(OTLPSpanExporter(sys.argv[1])))
        trace.set_tracer_provider(provider)
        torch.compile(torch.sin, backend="eager")(torch.ones(1))
        print(check_backends()[-1].text)
    """
    with HttpReceiver() as own:
        url = f"{own.endpoint}/v1/traces"
        words = [*jobs.CLI, "run", "--quiet", jobs.script(tmp_path, source), f"{url}?key=hunter2"]
        done = jobs.run(words, cwd=tmp_path)
    (said,) = jobs.bridge_lines(done.stderr)
    assert f"through OTLPSpanExporter {url}." in said and f"{url}, and not as above" in done.stdout
    assert "hunter2" not in said + done.stdout
