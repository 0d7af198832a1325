import json
import logging
import os
import signal
import sys
from dataclasses import dataclass

import pytest
from hypothesis import settings

from deploy.stack.ports import free_port
from otel_pt2.desk.cli.main import main
from otel_pt2.shared import faults
from tests.support import jobs
from tests.support.receiver import HttpReceiver

# A shell starts a background command with SIGINT ignored, and every job would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
pytest.register_assert_rewrite("tests.support.oracle", "tests.support.advice")
settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "scenario" in item.fixturenames:
            item.add_marker(pytest.mark.slow)
        if {"ports", "fleet", "ended"} & {*item.fixturenames}:  # jobs through the real servers
            item.add_marker(pytest.mark.thorough)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_a_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_a_skip_in_ci((yield))


def _fail_a_skip_in_ci(report):
    # Others' files are not part of the project, so no machine can be required to have them.
    optional = "third_party_files" in getattr(report, "keywords", ())
    if report.skipped and os.environ.get("CI") == "true" and not optional:
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    """One folder for all of pytest's workers."""
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session")
def scenario(shared_folder):
    """`scenario("graph_breaks")` is that program's `Recording`. It runs once for all tests."""

    def recording(name, *arguments):
        folder = shared_folder / "scenarios" / "".join([name, *arguments])
        command = [jobs.PROGRAMS / f"{name}.py", *arguments]
        env = {"OTEL_PT2_ARTIFACTS": "cudagraph_static_inputs"} if "cudagraph" in name else {}
        if name == "ddp":
            launcher = "-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1"
            command[:0] = [sys.executable, *launcher.split(), "--master-port", free_port()]
        found = jobs.record_once(folder, command, env)
        assert found.status == 0, found.stderr
        return found

    return recording


@pytest.fixture
def clean_process(monkeypatch):
    """No settings from outside, and no faults or warnings from earlier tests."""
    for name in [name for name in os.environ if name.startswith(jobs.FOREIGN_PREFIXES)]:
        monkeypatch.delenv(name)
    faults.forget_counts()
    faults.said.clear()


class LiveBridge:
    """The bridge in the test's own process, sending to a real receiver."""

    def __init__(self, receiver):
        self.receiver = receiver
        self.expects_errors = False

    def start(self, **settings):
        import otel_pt2

        otel_pt2.instrument(**settings)

    def received(self):
        import otel_pt2

        assert otel_pt2.flush(timeout=60)
        return self.receiver.telemetry


@pytest.fixture
def bridge(clean_process, monkeypatch):
    import torch._dynamo

    import otel_pt2

    # pytest adds its handlers to loggers that do not propagate, and on this one any handler makes
    # PyTorch render all its dumps.
    trace_log = logging.getLogger("torch.__trace")
    monkeypatch.setattr(trace_log, "handlers", [])
    monkeypatch.setattr(trace_log, "propagate", True)
    torch._dynamo.reset()
    torch._dynamo.utils.counters.clear()
    with HttpReceiver() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.endpoint)
        live = LiveBridge(receiver)
        live.start()
        yield live
        otel_pt2.uninstrument()
    assert live.expects_errors or not faults.errors


@dataclass
class Result:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.status != 2, self.stderr
        return json.loads(self.stdout)


@pytest.fixture
def cli(clean_process, capsys, caplog):
    """Runs `otel-pt2 WORDS...` in this process."""

    def run(*words):
        caplog.clear()
        status = main([str(word) for word in words])
        stdout, stderr = capsys.readouterr()
        return Result(status, stdout, stderr + "".join(f"{line}\n" for line in caplog.messages))

    return run


@pytest.fixture
def summary(cli):
    """The `--json` summary of the one run under some paths."""

    def only_run(*paths):
        (run,) = cli("report", "--json", *paths).json["runs"]
        return run

    return only_run
