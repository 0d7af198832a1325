"""The start of a serving engine, as its hooks report it.

A server's first process describes it in a variable. Its other processes inherit that, and so all
are one run with one start-up trace.
"""

from __future__ import annotations

import json
import os
import socket
import sys
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple

from otel_pt2.job import launch, moments
from otel_pt2.shared.faults import never_raises
from otel_pt2.shared.model import names
from otel_pt2.shared.model.names import JOB_ALLOCATION, JOB_ID_SOURCE
from otel_pt2.shared.model.spans import Attributes, clean_attributes
from otel_pt2.shared.model.words import short_digest

if TYPE_CHECKING:
    from otel_pt2.job.session import Session

VARIABLE = "OTEL_PT2_SERVER"


class Server(NamedTuple):
    model: str
    launch: str  # differs for each start
    start_ns: int
    identity: Attributes
    flags: Mapping[str, str]


@never_raises("identity")
def current() -> Server | None:
    return Server(*json.loads(text)) if (text := os.environ.get(VARIABLE)) else None


class EngineStartup:
    def __init__(self, end_warmup: Callable[[], object], find: Callable[[], Session | None]):
        self.end_warmup, self._find_session = end_warmup, find

    def server_launched(
        self, engine: str, model: str, flags: Mapping[str, str], master: str
    ) -> None:
        """`master` is the address that its nodes share, if each is started on its own."""
        children = sys.modules.get("multiprocessing")
        is_inherited = VARIABLE in os.environ and children and children.parent_process()
        if is_inherited or (launch.launchers_world().size or 1) > 1:  # then it is part of a job
            return
        token = short_digest(master)[:8] if master else os.urandom(4).hex()
        job = launch.job_id(launch.World())
        run = launch.JobId(f"{job.value if job else engine}-{token}", engine)
        if job and job.source in launch.GIVEN_SOURCES:
            run = job
        elif master and not job:
            run = run._replace(source="MASTER_ADDR")
        identity = {
            names.JOB_ID: run.value,
            JOB_ID_SOURCE: run.source,
            # A pod keeps its name when its container restarts, so a loop of restarts is seen.
            JOB_ALLOCATION: None if run is job or master else socket.gethostname(),
            **launch.scheduled(None if run is job else job),
        }
        start_ns = moments.process_start_ns() or time.time_ns()
        server = Server(model, token, start_ns, clean_attributes(identity), flags)
        os.environ[VARIABLE] = json.dumps(server)

    def server_flags(self) -> Mapping[str, str]:
        return server.flags if (server := current()) else {}

    def server_ready(self) -> None:
        if current() and (session := self._find_session()):
            moments.note(moments.WARMUP_DONE)
            session.server_ready()

    def begin_warmup(self) -> None:
        moments.note(moments.ENGINE_WARMING_UP)
