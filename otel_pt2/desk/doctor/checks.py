"""The checks of this environment: its variables, its engines, and the job that it would start."""

import importlib.metadata
import os
import re
import sys
from typing import Literal, NamedTuple

from otel_pt2.job import launch
from otel_pt2.job.options import ALREADY_SAID
from otel_pt2.shared.export.endpoints import timeout_seconds
from otel_pt2.shared.model.engines import ENGINES
from otel_pt2.shared.model.names import REPEATING_SOURCES
from otel_pt2.shared.settings import sdk_disabled

ENABLED = "OTEL_PT2_ENABLED"

_IGNORED = {
    r"OTEL_(EXPERIMENTAL_)?CONFIG_FILE": (
        "the bridge reads only variables. The file applies to it only if the application, or "
        "opentelemetry-instrument, builds the global providers from it"
    ),
    r"OTEL_EXPORTER_OTLP_METRICS_DEFAULT_HISTOGRAM_AGGREGATION": (
        "the histograms that the bridge sends have explicit buckets, which its alerts need"
    ),
    r"OTEL_PYTHON_EXPORTER_OTLP_\w*CREDENTIAL_PROVIDER": (
        "the bridge takes credentials from OTEL_EXPORTER_OTLP_HEADERS and _CLIENT_CERTIFICATE"
    ),
}


class Check(NamedTuple):
    level: Literal["ok", "note", "FAIL", ""]  # none on a line that goes on from the last
    text: str


def check_engines() -> list[Check]:
    checks = []
    for engine in ENGINES.values():
        for found in list(importlib.metadata.distributions(name=engine.name))[:1]:
            release = tuple(map(int, re.findall(r"\d+", found.version)[:2]))
            known = "{}.{} to {}.{}".format(*engine.oldest, *engine.newest)
            name = f"{engine.title} {found.version}"
            if release < engine.oldest:
                checks.append(Check("FAIL", f"{name} is too old: the bridge knows {known}"))
            elif release > engine.newest:
                warns = "a job warns of each hook that is missing"
                checks.append(Check("note", f"{name} is newer than {known}, which work; {warns}"))
            else:
                checks.append(Check("ok", name))
            own = f"{engine.title} may set a tracer provider for itself"
            checks.append(
                Check("ok", f"{own}; the bridge sends to the endpoint below all the same")
            )
    return checks


def check_job() -> list[Check]:
    return [_check_switch(), *_check_identity()]


def _check_switch() -> Check:
    value = os.environ.get(ENABLED, "").strip()
    if sdk_disabled():
        return Check("note", "the bridge is off here, whatever turns it on: OTEL_SDK_DISABLED=true")
    if ALREADY_SAID in os.environ:
        return Check("ok", "the bridge is on here: this is under otel-pt2 run")
    if value.lower() in ("", "false"):
        ways = f"set {ENABLED}=true, use otel-pt2 run, or call otel_pt2.instrument()"
        return Check("note", f"the bridge is off here until you {ways}")
    if value.lower() != "true":
        return Check("FAIL", f"the bridge is off here: {ENABLED} must be true, not {value!r}")
    if "otel_pt2.job.autoload.enabled" in sys.modules:  # this Python started as a job's would
        return Check("ok", f"the bridge is on here: {ENABLED}=true")
    return Check(
        "FAIL",
        f"the bridge is off here: {ENABLED}=true, but {sys.executable} did not run otel_pt2.pth. "
        "Install otel-pt2 into its site-packages; a folder on PYTHONPATH is not enough",
    )


def _check_identity() -> list[Check]:
    world = launch.world_of(None)
    job, own_id = launch.job_id(world), "OTEL_PT2_JOB_ID to a new value for each launch"
    if job is None:
        return [
            Check("note", f"no job id here: a launcher or otel-pt2 run gives one, or set {own_id}")
        ]
    checks = [Check("ok", f"job id {job.value}, from {job.source}")]
    if job.source in REPEATING_SOURCES:
        problem = "that id may repeat in a launch with the same master and port"
        checks.append(Check("note", f"{problem}: set {own_id}"))
    if world.rank is not None:
        checks.append(Check("ok", f"rank {world.rank} of {world.size or 'an unknown number'}"))
    return checks


def check_variables() -> list[Check]:
    notes = []
    for name, value in sorted(os.environ.items()):
        if value.strip().lower() in ("", "explicit_bucket_histogram"):
            continue
        for pattern, why in _IGNORED.items():
            if re.fullmatch(pattern, name):
                notes.append(f"{name} is ignored: {why}")
        if re.fullmatch(r"OTEL_EXPORTER_OTLP_((TRACES|METRICS|LOGS)_)?TIMEOUT", name):
            notes.append(
                f"{name}={value} is read as {timeout_seconds(name):g} s. The specification says "
                "milliseconds and Python's exporters read seconds; the bridge reads seconds only "
                "under 100"
            )
    return [Check("note", text) for text in notes]
