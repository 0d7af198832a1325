"""What the checks share: a network of their own, the backends with a pager, and results."""

import contextlib
import dataclasses
import os
import subprocess
import sys

from deploy.stack import servers
from deploy.stack.servers import Options, Ports
from otel_pt2.desk.backend import rules
from otel_pt2.desk.backend.thresholds import Thresholds, seconds_in
from tests.stack import pager

INSIDE = "OTEL_PT2_CHECK_IN_NAMESPACE"
_TIMES = ("evaluation_interval", "window", "settle", "silence")


def enter_own_network():
    """vLLM and Slurm listen on every address, so they get a network that has only loopback."""
    if INSIDE not in os.environ:
        os.execvpe("unshare", ["unshare", "--net", *sys.orig_argv], {**os.environ, INSIDE: "1"})
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    subprocess.run(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"], check=True)  # for Slurm


@contextlib.contextmanager
def backends(folder, speed):
    """Yields the ports and the notifications. At a `speed` of 1 every time is the shipped one."""
    limits = Thresholds.load()
    times = {name: f"{seconds_in(getattr(limits, name)) // speed}s" for name in _TIMES}
    stuck = limits.stuck_compile_seconds / speed
    limits = dataclasses.replace(limits, **times, stuck_compile_seconds=stuck)
    (folder / "rules.yml").write_text(rules.render(limits))
    with pager.listening(folder, speed) as (config, sent):
        options = Options(Ports.free(), folder / "rules.yml", alertmanager=config)
        servers.start(folder / "stack", options)
        try:
            yield options.ports, sent
        finally:
            servers.stop(folder / "stack")


class Results:
    def __init__(self):
        self.failed = 0

    def check(self, claim, holds, seen=""):
        print(f"{'ok  ' if holds else 'FAIL'}  {claim}{f': {seen}' if seen else ''}", flush=True)
        self.failed += not holds
