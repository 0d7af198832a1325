"""Which job, rank and process this is, as attributes."""

import os
import socket
import sys

from otel_pt2.job import launch
from otel_pt2.job.hooks.process import distributed_identity, torch_version
from otel_pt2.job.server import Server
from otel_pt2.shared.model import names
from otel_pt2.shared.model.names import JOB_ID_SOURCE, JOB_RESTART
from otel_pt2.shared.model.spans import Attributes, clean_attributes


def _script_name() -> str | None:
    main = sys.modules.get("__main__")
    if module := getattr(getattr(main, "__spec__", None), "name", None):
        return str(module).removesuffix(".__main__")
    script = os.path.basename(getattr(main, "__file__", None) or "").removesuffix(".py")
    return None if script in ("", "default_worker") else script  # that is every Ray worker's


def process_attributes(server: Server | None, *, hide_paths: bool) -> Attributes:
    distributed = distributed_identity()
    world = launch.World(*distributed or ()) if server else launch.world_of(distributed)
    job = None if server else launch.job_id(world)
    service = launch.job_name() or (None if hide_paths else _script_name())
    return clean_attributes(
        {
            names.SERVICE_NAME: server.model if server and not hide_paths else service,
            names.HOST_NAME: socket.gethostname(),
            names.PROCESS_PID: os.getpid(),
            names.TORCH_VERSION: torch_version(),
            names.RANK: world.rank,
            names.WORLD_SIZE: world.size,
            names.JOB_ID: job and job.value,
            JOB_ID_SOURCE: job and job.source,
            **(server.identity if server else launch.scheduled(job)),
            JOB_RESTART: launch.restart_count(),
        }
    )


def has_peers() -> bool:
    """Whether this is one of several ranks. A data loader's worker only inherits the variables."""
    distributed, children = distributed_identity(), sys.modules.get("multiprocessing")
    is_helper = not distributed and children is not None and children.parent_process() is not None
    return not is_helper and (launch.world_of(distributed).size or 1) > 1


def shared_attempt(process: Attributes, server: Server | None) -> str | None:
    """What this process has in common with the others of its attempt, if there are any."""
    if server:
        return f"{process.get(names.JOB_ID)} {server.launch}"
    if not has_peers() or names.JOB_ID not in process:
        return None
    world = launch.world_of(distributed_identity())
    service = os.environ.get("OTEL_SERVICE_NAME") or launch.resource_attribute(names.SERVICE_NAME)
    key = launch.attempt_key(str(process[names.JOB_ID]), world)
    return f"{service or process.get(names.SERVICE_NAME)} {key}"
