"""One real Collector, Jaeger and Prometheus for the session, and the jobs sent through them."""

import dataclasses

import pytest

from deploy.prometheus import generate_rules
from deploy.stack import StackError, binaries, servers
from deploy.stack.client import Jaeger, Prometheus
from deploy.stack.servers import Options, Ports, url
from tests.stack import endings, jobs, pager
from tests.stack.fleet import LIMITS, Fleet
from tests.support.jobs import start_python


@pytest.fixture(scope="session")
def built():
    try:
        return {
            program: binaries.find(program) for program in (*binaries.MODULE_OF, "alertmanager")
        }
    except StackError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def ports(built, tmp_path_factory):
    """Of the running stack. Its configs are the shipped ones, but the rules run each second."""
    options = with_rules(tmp_path_factory, generate_rules.Thresholds.load())
    with servers.temporary(options):
        yield options.ports


@pytest.fixture(scope="session")
def fleet(built, tmp_path_factory):
    options, folder = with_rules(tmp_path_factory, LIMITS), tmp_path_factory.mktemp("fleet")
    with (
        servers.temporary(options) as state,
        Fleet(options.ports, state, folder).played() as played,
    ):
        yield played


@pytest.fixture(scope="session")
def ended(built, tmp_path_factory):
    options, folder = with_rules(tmp_path_factory, endings.LIMITS), tmp_path_factory.mktemp("ends")
    with (
        pager.listening(folder, endings.PAGER_SPEED) as (config, sent),
        servers.temporary(dataclasses.replace(options, alertmanager=config)) as state,
        endings.Endings(options.ports, state, folder).played() as played,
    ):
        played.sent = sent
        yield played


def with_rules(tmp_path_factory, limits):
    rules = tmp_path_factory.mktemp("rules") / "rules.yml"
    rules.write_text(generate_rules.render(dataclasses.replace(limits, evaluation_interval="1s")))
    return Options(Ports.free(), rules)


@pytest.fixture(scope="session")
def prometheus(ports):
    return Prometheus(url(ports.prometheus))


@pytest.fixture(scope="session")
def jaeger(ports):
    return Jaeger(url(ports.jaeger_query))


@pytest.fixture(scope="session")
def captures(tmp_path_factory):
    """Holds a capture of each job that went through the Collector, in a folder of its name."""
    return tmp_path_factory.mktemp("captures")


@pytest.fixture(scope="session")
def via_collector(ports, captures):
    def settings(name):
        return {
            "OTEL_EXPORTER_OTLP_ENDPOINT": url(ports.collector_http),
            "OTEL_SERVICE_NAME": name,
            "OTEL_PT2_JOB_ID": "run-1",
            "OTEL_PT2_CAPTURE": str(captures / name),
            "RANK": "0",
            "WORLD_SIZE": "1",
        }

    return settings


@pytest.fixture(scope="session")
def stuck_job(via_collector):
    """Still compiling when the session ends."""
    settings = {"OTEL_METRIC_EXPORT_INTERVAL": "1000", "OTEL_PT2_STALL_SECONDS": "2"}
    settings["OTEL_RESOURCE_ATTRIBUTES"] = "service.namespace=lab"
    job = start_python([jobs.PROGRAMS / "stall.py", "3600"], via_collector("stuck") | settings)
    yield "stuck"
    job.kill()
    job.communicate()


@pytest.fixture(scope="session")
def training_job(via_collector):
    """On Inductor, with one change of batch size: it sends every metric that a panel shows."""
    jobs.run_forked(jobs.TRAINING_JOB, via_collector("train"), "inductor", "2", "3")
    return "train"


@pytest.fixture(scope="session")
def failing_job(via_collector):
    jobs.run_forked(jobs.PROGRAMS / "failures.py", via_collector("failing"))
    return "failing"
