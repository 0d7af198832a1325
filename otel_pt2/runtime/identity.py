"""Which job, rank and process this is, as attributes."""

from __future__ import annotations

import os
import socket
import sys

from otel_pt2.model import names
from otel_pt2.model.spans import Attributes, clean_attributes
from otel_pt2.runtime import launch
from otel_pt2.sources.live.process import distributed_identity, torch_version
from otel_pt2.telemetry.resource_names import JOB_ALLOCATION, JOB_ID_SOURCE, JOB_RESTART


def _script_name() -> str | None:
    main = sys.modules.get("__main__")
    if module := getattr(getattr(main, "__spec__", None), "name", None):
        return str(module).removesuffix(".__main__")
    script = os.path.basename(getattr(main, "__file__", None) or "").removesuffix(".py")
    return None if script in ("", "default_worker") else script  # that is every Ray worker's


def process_attributes(*, hide_paths: bool) -> Attributes:
    world = launch.world_of(distributed_identity())
    job = launch.job_id(world)
    return clean_attributes(
        {
            names.SERVICE_NAME: launch.job_name() or (None if hide_paths else _script_name()),
            names.HOST_NAME: socket.gethostname(),
            names.PROCESS_PID: os.getpid(),
            names.TORCH_VERSION: torch_version(),
            names.RANK: world.rank,
            names.WORLD_SIZE: world.size,
            names.JOB_ID: job and job.value,
            JOB_ID_SOURCE: job and job.source,
            JOB_ALLOCATION: launch.allocation(job),
            JOB_RESTART: launch.restart_count(),
        }
    )


def shared_attempt(process: Attributes) -> str | None:
    """What this process has in common with the other ranks of its attempt, if it is one of them."""
    distributed = distributed_identity()
    world = launch.world_of(distributed)
    # A helper, such as a data loader's worker, only inherits its rank's variables.
    children = sys.modules.get("multiprocessing")
    is_helper = not distributed and children is not None and children.parent_process() is not None
    if is_helper or (world.size or 1) == 1 or names.JOB_ID not in process:
        return None
    service = os.environ.get("OTEL_SERVICE_NAME") or launch.resource_attribute(names.SERVICE_NAME)
    key = launch.attempt_key(str(process[names.JOB_ID]), world)
    return f"{service or process.get(names.SERVICE_NAME)} {key}"
