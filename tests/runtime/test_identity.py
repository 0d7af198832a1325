"""Which job and rank a process says that it is."""

import os
import socket
import sys
import uuid
from types import SimpleNamespace

import pytest
import torch
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

import otel_pt2
from deploy.stack.ports import free_port
from otel_pt2.desk.offline.load import load_runs
from otel_pt2.job import launch
from otel_pt2.job.identity import process_attributes
from otel_pt2.job.options import RUN_ID
from tests.support import jobs
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.usefixtures("clean_process")

STEP = "import torch; torch.compile(lambda x: x + 1, backend='eager')(torch.ones(1))"


def compile_step():
    torch._dynamo.reset()
    torch.compile(lambda x: x + 1, backend="eager")(torch.ones(1))


def start_afresh(**settings):
    """As another process would."""
    otel_pt2.uninstrument()
    otel_pt2.instrument(**settings)


@pytest.fixture
def identity_with(monkeypatch):
    def identity(variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(name, str(value))
            return process_attributes(None, hide_paths=False)

    return identity


def torchrun(rank=0, nodes=1, folder="a", attempt=0, **others):
    """What torchrun gives each of two workers on a node."""
    return {
        "RANK": rank,
        "WORLD_SIZE": 2 * nodes,
        "LOCAL_WORLD_SIZE": 2,
        "GROUP_WORLD_SIZE": nodes,
        "MASTER_ADDR": "node0",
        "MASTER_PORT": 29500,
        "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_RESTART_COUNT": attempt,
        "TORCHELASTIC_ERROR_FILE": f"/logs/{folder}/attempt_{attempt}/{rank}/error.json",
        **others,
    }


FIXED, SLURM = {"TORCHELASTIC_RUN_ID": "nightly"}, {"SLURM_JOB_ID": 42}
BATCH = SLURM | {"SLURM_NTASKS": 8, "SLURM_PROCID": 0}  # what a batch script has
OPEN_MPI = BATCH | {"OMPI_COMM_WORLD_RANK": 0, "OMPI_COMM_WORLD_SIZE": 2, "PMIX_NAMESPACE": 7}
HYDRA = BATCH | {"PMI_RANK": 0, "PMI_SIZE": 2, "MPI_LOCALNRANKS": 1}
TWO_LAUNCHES = {
    "mpirun twice": [OPEN_MPI | {"PMIX_NAMESPACE": number} for number in (7, 8)],
    "kubernetes": [{"OTEL_RESOURCE_ATTRIBUTES": f"team=a, k8s.job.uid={uid}"} for uid in "12"],
    "ray": [SLURM | {"RAY_JOB_ID": job} for job in ("01000000", "02000000")],
    "slurm steps": [SLURM | {"SLURM_STEP_ID": step} for step in (0, 1)],
    "slurm requeue": [SLURM, SLURM | {"SLURM_RESTART_COUNT": 1}],
    "one batch script": [torchrun(folder=name, **SLURM) for name in "ab"],
    "sagemaker": [{"TRAINING_JOB_NAME": name} for name in "ab"],
    "fixed id, one node": [torchrun(folder=name, **FIXED) for name in "ab"],
    "fixed id, two nodes": [torchrun(nodes=2, MASTER_PORT=port, **FIXED) for port in (4001, 4002)],
    "no id, one node": [torchrun(folder=name) for name in "ab"],
}
ONE_LAUNCH = {
    "Open MPI under Slurm": [OPEN_MPI, OPEN_MPI | {"OMPI_COMM_WORLD_RANK": 1, "SLURM_STEP_ID": 0}],
    "Hydra under Slurm": [HYDRA, HYDRA | {"PMI_RANK": 1, "SLURM_STEP_ID": 0}],
    "attempts": [torchrun(0, **FIXED), torchrun(1, attempt=2, **FIXED)],
    "nodes under run": [torchrun(2 * n, 2, name, **{RUN_ID: name}) for n, name in enumerate("ab")],
    "a step for each node": [
        torchrun(2 * n, 2, SLURM_STEP_ID=n, SLURM_STEP_NUM_NODES=1, **SLURM) for n in (0, 1)
    ],
    "the master's own name": [
        torchrun(0, 2, MASTER_ADDR="localhost", **FIXED),
        torchrun(2, 2, **FIXED),
    ],
}


@pytest.mark.parametrize("case", TWO_LAUNCHES)
def test_two_launches_have_two_ids(identity_with, case):
    assert len({identity_with(each)["pt2.job.id"] for each in TWO_LAUNCHES[case]}) == 2


@pytest.mark.parametrize("case", ONE_LAUNCH)
def test_one_launch_has_one_id(identity_with, case):
    assert len({identity_with(each)["pt2.job.id"] for each in ONE_LAUNCH[case]}) == 1


@pytest.mark.parametrize(
    ("variables", "world"),
    [
        ({}, (None, None)),
        ({"SLURM_STEP_ID": 4294967290}, (None, None)),  # the shell that salloc opens
        ({"SLURM_STEP_ID": 0, "SLURM_PROCID": 3}, (3, 8)),
        ({"SLURM_STEP_ID": 1, "SLURM_STEP_NUM_TASKS": 1}, (None, None)),  # srun -n 1
    ],
)
def test_only_srun_makes_ranks_of_slurms_tasks(identity_with, variables, world):
    found = identity_with(BATCH | variables)
    assert (found.get("pt2.rank"), found.get("pt2.world_size")) == world


def test_an_id_that_is_given_or_random_is_kept_as_it_is(identity_with):
    random = str(uuid.uuid4())
    assert identity_with(torchrun(TORCHELASTIC_RUN_ID=random))["pt2.job.id"] == random
    assert identity_with(torchrun(OTEL_PT2_JOB_ID="mine", **SLURM))["pt2.job.id"] == "mine"


def test_a_master_on_loopback_is_named_by_its_host(identity_with):
    found = identity_with(
        {"RANK": 1, "WORLD_SIZE": 2, "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": 9}
    )
    assert found["pt2.job.id"] == f"{socket.gethostname()}:9"


def test_deepspeeds_launches_on_one_node_differ_by_their_launcher(identity_with, monkeypatch):
    def under(pid, rank):
        monkeypatch.setattr(os, "getppid", lambda: pid)
        return identity_with({"RANK": rank, "WORLD_SIZE": 2, "CROSS_SIZE": 1})["pt2.job.id"]

    assert under(7, rank=0) == under(7, rank=1) != under(8, rank=0)


def test_the_first_jobs_of_two_ray_clusters_differ(identity_with, monkeypatch):
    def in_cluster(name):
        monkeypatch.setattr(sys, "orig_argv", ["python", "w.py", f"--session-name={name}"])
        return identity_with({"RAY_JOB_ID": "01000000"})["pt2.job.id"]

    assert in_cluster("a") == in_cluster("a") != in_cluster("b")


def test_a_ray_worker_that_was_started_before_its_job_asks_ray(identity_with, monkeypatch):
    assert "pt2.job.id" not in identity_with({"RAY_JOB_ID": "ffffffff"})
    context = SimpleNamespace(get_job_id=lambda: "02000000")
    ray = SimpleNamespace(is_initialized=lambda: True, get_runtime_context=lambda: context)
    monkeypatch.setitem(sys.modules, "ray", ray)
    assert identity_with({"RAY_JOB_ID": "ffffffff"})["pt2.job.id"] == "02000000"


@pytest.mark.parametrize(
    ("script", "job_name", "service"),
    [
        ("train.py", "bash", "train"),
        ("train.py", "python3.11", "train"),
        ("train.py", "llama", "llama"),
        ("default_worker.py", "", None),
    ],
)
def test_a_launchers_word_is_no_service_name(identity_with, monkeypatch, script, job_name, service):
    main = type(sys)("__main__")
    main.__file__ = os.path.join("folder", script)
    monkeypatch.setitem(sys.modules, "__main__", main)
    assert identity_with({"SLURM_JOB_NAME": job_name}).get("service.name") == service


def test_torch_distributed_outranks_the_pods_rank(identity_with, monkeypatch):
    from torch.testing._internal.distributed.fake_pg import FakeStore

    torch.distributed.init_process_group("fake", rank=11, world_size=16, store=FakeStore())
    try:
        found = identity_with({"RANK": 1, "WORLD_SIZE": 2})
    finally:
        torch.distributed.destroy_process_group()
    assert (found["pt2.rank"], found["pt2.world_size"]) == (11, 16)
    monkeypatch.setenv("RANK", "5")
    monkeypatch.setenv("WORLD_SIZE", "8")
    assert launch.world_of((0, 1)) == (5, 8)  # a replica with a group of its own


def test_an_id_among_the_resource_attributes_reaches_spans_and_points(bridge, monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "pt2.job.id=run%201")
    monkeypatch.setenv("SLURM_JOB_ID", "42")
    compile_step()
    telemetry = bridge.received()
    (root,) = telemetry.roots()
    holders = [root.attributes, root.resource, *(point.labels for point in telemetry.points)]
    assert {holder["pt2.job.id"] for holder in holders} == {"run 1"}


def test_two_processes_of_a_pod_write_two_series(bridge, monkeypatch):
    monkeypatch.setenv("OTEL_RESOURCE_ATTRIBUTES", "service.instance.id=pod")
    for _ in range(2):
        start_afresh()
        compile_step()
    instances = {point.resource["service.instance.id"] for point in bridge.received().points}
    assert [instance[:4] for instance in instances] == ["pod-"] * 2


def test_the_applications_providers_learn_the_version_the_size_and_the_process(bridge, monkeypatch):
    monkeypatch.setenv("RANK", "1")
    monkeypatch.setenv("WORLD_SIZE", "4")
    tracers, exporter = TracerProvider(shutdown_on_exit=False), InMemorySpanExporter()
    tracers.add_span_processor(SimpleSpanProcessor(exporter))
    meters = MeterProvider([reader := InMemoryMetricReader()], shutdown_on_exit=False)
    bridge.start(tracer_provider=tracers, meter_provider=meters)
    compile_step()
    bridge.received()
    root = next(s for s in exporter.get_finished_spans() if "pt2.compile.kind" in s.attributes)
    version = {"pt2.torch.version": torch.__version__}
    assert {**version, "pt2.world_size": 4}.items() <= dict(root.attributes).items()
    metrics = reader.get_metrics_data().resource_metrics[0].scope_metrics[0].metrics
    ((size,),) = (metric.data.data_points for metric in metrics if metric.name == "pt2.job.size")
    assert size.value == 4
    process = {"pt2.rank": 1, "process.pid": os.getpid(), "host.name": socket.gethostname()}
    assert size.attributes == {**version, **process, "pt2.job.next_rank": 2}


def test_launches_that_come_by_one_address_are_two_runs(bridge, monkeypatch, tmp_path):
    monkeypatch.setenv("WORLD_SIZE", "2")
    monkeypatch.setenv("MASTER_ADDR", "node0")
    for rank in "0101":
        monkeypatch.setenv("RANK", rank)
        start_afresh(capture=tmp_path / "capture")
        compile_step()
    bridge.received()
    assert [list(run.by_rank) for run in load_runs([tmp_path / "capture"]).runs] == [[0, 1]] * 2


@pytest.mark.slow
@pytest.mark.thorough
def test_two_nodes_under_run_are_one_job(tmp_path):
    flags = f"--nnodes 2 --master-addr 127.0.0.1 --master-port {free_port()} --node-rank".split()
    command = [*jobs.CLI, "run", "--", sys.executable, "-m", "torch.distributed.run", *flags]
    with HttpReceiver() as receiver:
        env = {**receiver.environment, "OTEL_PT2_EXIT_TIMEOUT": 30}
        script = jobs.script(tmp_path, STEP)
        nodes = [jobs.start([*command, node, script], env) for node in (0, 1)]
        errors = [node.communicate(timeout=300)[1] for node in nodes]
    assert [node.returncode for node in nodes] == [0, 0], errors
    roots = receiver.telemetry.roots()
    assert sorted(root["pt2.rank"] for root in roots) == [0, 1]
    assert len({root["pt2.job.id"] for root in roots}) == 1
    (top,) = receiver.telemetry.named("pt2.startup.job")
    assert [span.parent_id for span in receiver.telemetry.named("pt2.startup")] == [top.span_id] * 2


@pytest.mark.slow
@pytest.mark.thorough
def test_elastic_attempts_are_one_job_and_are_told_apart(tmp_path):
    source = f"{STEP}\nimport os; raise SystemExit(os.environ['TORCHELASTIC_RESTART_COUNT'] == '0')"
    flags = (
        f"--rdzv-id nightly --max-restarts 1 --master-addr 127.0.0.1 --master-port {free_port()}"
    )
    command = [
        *jobs.CLI,
        "run",
        "--",
        sys.executable,
        "-m",
        "torch.distributed.run",
        *flags.split(),
    ]
    with HttpReceiver() as receiver:
        env = {**receiver.environment, "OTEL_PT2_EXIT_TIMEOUT": 30}
        done = jobs.run([*command, jobs.script(tmp_path, source)], env)
    assert done.returncode == 0, done.stderr
    telemetry = receiver.telemetry
    (job,) = {root["pt2.job.id"] for root in telemetry.roots()}
    assert job.startswith("nightly-")
    assert [root["pt2.job.restart"] for root in telemetry.roots()] == [0, 1]
    assert [telemetry.total("pt2.compile.duration", kind="forward", restart=n) for n in (0, 1)] == [
        1,
        1,
    ]
    assert [span["pt2.job.restart"] for span in telemetry.named("pt2.startup")] == [0, 1]
