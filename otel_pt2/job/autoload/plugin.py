"""The entry point that vLLM calls in each of its processes.

A Ray worker gets the server's variables only after Python has started, too late for `otel_pt2.pth`.
"""

import os

from otel_pt2.job import bridge
from otel_pt2.job.options import ALREADY_SAID


def start() -> None:
    is_enabled = os.environ.get("OTEL_PT2_ENABLED", "").strip().lower() == "true"
    if is_enabled or ALREADY_SAID in os.environ:
        bridge.instrument_unless_the_job_did(os.getpid())
