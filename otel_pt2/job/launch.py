"""Which launch of which job this is, by what launchers and schedulers put in the environment.

Ranks never talk to each other about it, so each must reach the same answer by itself.
"""

import os
import re
import socket
import sys
from typing import NamedTuple
from urllib.parse import unquote

from otel_pt2.job.options import RUN_ID
from otel_pt2.shared.faults import never_raises
from otel_pt2.shared.model import names
from otel_pt2.shared.model.names import JOB_ALLOCATION, JOB_ARRAY, JOB_ARRAY_TASK
from otel_pt2.shared.model.spans import clean_text
from otel_pt2.shared.model.words import short_digest

GIVEN_SOURCES = ("OTEL_PT2_JOB_ID", names.JOB_ID)  # of a job id that the user chose
_RANKS = (
    ("RANK", "WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
)
_LOCAL_SIZES = ("LOCAL_WORLD_SIZE", "LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS")
_SCHEDULERS = ("SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID")
_JOB_NAMES = ("SLURM_JOB_NAME", "PBS_JOBNAME", "LSB_JOBNAME")
# What a scheduler calls a job that was given no name: its command, or a word of its own.
_NO_NAME = re.compile(
    r"(.*/)?((ba|z|t?c|k|fi)?sh|python[\d.]*|torchrun|deepspeed|accelerate|otel-pt2|uv|env"
    r"|interactive|wrap|sbatch|STDIN)"
)
_LOOPBACK = re.compile(r"localhost|127\.[\d.]+|0\.0\.0\.0|\[?::1\]?")
_UUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}")


class World(NamedTuple):
    rank: int | None = None
    size: int | None = None


class JobId(NamedTuple):
    value: str
    source: str  # the variable or the resource attribute that it is made from


def _text(variable: str) -> str:
    return clean_text(os.environ.get(variable, "").strip(), 128)


def _number(variable: str) -> int | None:
    text = _text(variable)
    return int(text) if text.isdecimal() and len(text) < 10 else None


def resource_attribute(name: str) -> str:
    """From `OTEL_RESOURCE_ATTRIBUTES`. The SDK reads it too, but may not be loaded."""
    entries = os.environ.get("OTEL_RESOURCE_ATTRIBUTES", "").split(",")
    given = {key.strip(): value for key, _, value in (entry.partition("=") for entry in entries)}
    return clean_text(unquote(given.get(name, "").strip()), 128)


def launchers_world() -> World:
    worlds = (World(_number(rank), _number(size)) for rank, size in _RANKS)
    return next((world for world in worlds if world.rank is not None), World())


def world_of(distributed: tuple[int, int] | None) -> World:
    """The larger world wins: `RANK` may count pods, and `torch.distributed` a part of the job."""
    launched = launchers_world()
    if distributed and distributed[1] >= (launched.size or 0):
        return World(*distributed)
    tasks = _number("SLURM_STEP_NUM_TASKS") or _number("SLURM_NTASKS") or 0
    # A batch script has these variables too, but it is one process: only srun starts tasks.
    if launched.rank is None and tasks > 1 and _number("SLURM_STEP_ID") is not None:
        return World(_number("SLURM_PROCID"), tasks)
    return launched


def _restarts() -> list[int]:
    """The restart counts of whatever starts the pods, and of torchrun inside them."""
    counts = map(_number, ("OTEL_PT2_JOB_RESTART", "TORCHELASTIC_RESTART_COUNT"))
    return [count for count in counts if count is not None]


def restart_count() -> int | None:
    return sum(counts) if (counts := _restarts()) else None


def scheduled(job: JobId | None) -> dict[str, str]:
    """The scheduler's own ids. Ours differs for each step, launch and requeue within them."""
    if not job or job.source not in _SCHEDULERS:
        return {}
    found = {JOB_ALLOCATION: _text(job.source)}
    if array := _text("SLURM_ARRAY_JOB_ID"):
        found |= {JOB_ARRAY: array, JOB_ARRAY_TASK: f"{array}_{_text('SLURM_ARRAY_TASK_ID')}"}
    return found


def job_name() -> str:
    given = filter(None, map(_text, _JOB_NAMES))
    return next((name for name in given if not _NO_NAME.fullmatch(name)), "")


def job_id(world: World) -> JobId | None:
    """The first that is known. A Ray cluster may run inside any of those below it."""
    candidates = {
        "OTEL_PT2_JOB_ID": _text("OTEL_PT2_JOB_ID"),
        names.JOB_ID: resource_attribute(names.JOB_ID),
        "RAY_JOB_ID": _ray_job(),
        "SLURM_JOB_ID": _in_allocation(_slurm_step()),
        "PBS_JOBID": _in_allocation(_text("PBS_JOBID")),
        "LSB_JOBID": _in_allocation(_text("LSB_JOBID")),
        "TRAINING_JOB_NAME": _text("TRAINING_JOB_NAME"),
        "k8s.job.uid": resource_attribute("k8s.job.uid"),
        "TORCHELASTIC_RUN_ID": _rendezvous(),
        "otel-pt2 run": _text(RUN_ID) if _is_on_one_node(world) else "",
        "the launcher": _local_launch() and f"launch-{_local_launch()}",
        "MASTER_ADDR": _master() if (world.size or 0) > 1 else "",
    }
    return next((JobId(value, source) for source, value in candidates.items() if value), None)


def attempt_key(job: str, world: World) -> str:
    """The same on all ranks of one attempt. Two teams may give their jobs one id."""
    namespace = resource_attribute("service.namespace")
    return repr((namespace, job, world.size, *(_restarts() or [0]), _local_launch()))


@never_raises("identity")
def _ray_job() -> str:
    """Every cluster counts its jobs from 1, so the id needs the cluster's too."""
    job = _text("RAY_JOB_ID")
    if job == "ffffffff":  # this worker was started before it had a job
        ray = sys.modules.get("ray")
        job = ray.get_runtime_context().get_job_id() if ray and ray.is_initialized() else ""
    cluster = [word for word in getattr(sys, "orig_argv", ()) if word.startswith("--session-name=")]
    return f"{job}-{short_digest(cluster[0])[:8]}" if job and cluster else job


def _slurm_step() -> str:
    if not (job := _text("SLURM_JOB_ID")):
        return ""
    # A script may start each node's torchrun as a step of its own.
    is_part = (_number("SLURM_STEP_NUM_NODES") or 1) < (_number("GROUP_WORLD_SIZE") or 1)
    # mpirun starts its daemons as a step, and the ranks on its own node in none.
    is_part = is_part or bool(_text("OMPI_COMM_WORLD_RANK") or _text("MPI_LOCALNRANKS"))
    if (step := _number("SLURM_STEP_ID")) is not None and not is_part:
        job += f".{step}"
    return f"{job}-requeue{count}" if (count := _number("SLURM_RESTART_COUNT")) else job


def _in_allocation(job: str) -> str:
    """One allocation may see many launches."""
    is_open_mpi = _text("OMPI_COMM_WORLD_RANK") and _text("PMIX_NAMESPACE")
    launch = _local_launch() or (is_open_mpi and short_digest(_text("PMIX_NAMESPACE"))[:8])
    return f"{job}-{launch}" if job and launch else job


def _rendezvous() -> str:
    """torchrun's id is "none", or random, or the user's and then the same at every launch."""
    given = _text("TORCHELASTIC_RUN_ID")
    if given in ("", "none"):
        return ""
    # A dynamic rendezvous picks a free port for each launch, and keeps it through restarts.
    launch = _local_launch() or _text("MASTER_PORT")
    return f"{given}-{launch}" if launch and not _UUID.fullmatch(given) else given


def _local_launch() -> str:
    """Tells launches on one node apart: torchrun's by its log folder, DeepSpeed's by its pid."""
    if (_number("GROUP_WORLD_SIZE") or _number("CROSS_SIZE")) != 1:
        return ""
    folder = os.environ.get("TORCHELASTIC_ERROR_FILE", "").rpartition("attempt_")[0]
    return short_digest(f"{socket.gethostname()} {folder or os.getppid()}")[:8]


def _is_on_one_node(world: World) -> bool:
    if (world.size or 1) == 1:
        return True
    if local := next(filter(None, map(_number, _LOCAL_SIZES)), None):
        return local == world.size
    return bool(_LOOPBACK.fullmatch(_text("MASTER_ADDR") or "localhost"))


def _master() -> str:
    host = _text("MASTER_ADDR")
    if _LOOPBACK.fullmatch(host):  # every machine has that one
        host = socket.gethostname()
    return host and f"{host}:{_text('MASTER_PORT')}"
