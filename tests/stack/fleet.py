"""A small fleet of real jobs, healthy and not, for the tests of the alerts and the costs.

It is played once, on a stack of its own whose rules count seconds where the shipped count minutes.
"""

import contextlib
import dataclasses
import signal
import socket
import threading
import time
from pathlib import Path

from deploy.stack.client import Jaeger, Prometheus, wait_for
from deploy.stack.servers import url
from otel_pt2.desk.backend.cold_starts import STARTS
from otel_pt2.desk.backend.promql import AGE
from otel_pt2.desk.backend.thresholds import Thresholds
from tests.support import jobs
from tests.support.telemetry import Telemetry

JOB = Path(__file__).with_name("fleet_job.py")
LIMITS = dataclasses.replace(
    Thresholds.load(),
    evaluation_interval="1s",
    window="20s",
    longest_gap="10m",
    settle="3s",
    silence="6s",
    slow_compile_seconds=30,
    stuck_compile_seconds=25,
    slow_rank_seconds=10,
    regression_seconds=2,
    always_cold_starts=2,
    always_cold_seconds=0.001,
)
PATIENCE = 120  # seconds, for a busy machine
# Else a forked job spends most of its life collecting PyTorch's objects at exit.
QUICK_EXIT = "import gc; gc.freeze()\n"
HOST = socket.gethostname()
NEW_PYTORCH = "99.0"
ODD_NAME = 'serve "a&b"'


def compile_seconds(telemetry):
    return sum(root.seconds for root in telemetry.roots("forward"))


class Fleet:
    """Each process has a name here. Its team is that name's first word."""

    def __init__(self, ports, state, folder):
        self.prometheus = Prometheus(url(ports.prometheus))
        self.jaeger = Jaeger(url(ports.jaeger_query))
        self.prometheus_log = state / "prometheus.log"
        self.fired = []  # each distinct state of each alert that has fired
        self.killed_age = None  # the least and the most that the killed compile's age can be
        self._endpoint, self._folder = url(ports.collector_http), folder
        self._processes = {}

    def capture(self, name):
        return Telemetry.from_capture(self._folder / name)

    def wait_for(self, promql):
        return wait_for(promql, lambda: self.prometheus.values(promql), PATIENCE)

    @contextlib.contextmanager
    def played(self):
        over = threading.Event()
        watcher = threading.Thread(target=self._watch, args=[over])
        watcher.start()
        try:
            self._play()
            yield self
        finally:
            over.set()
            watcher.join()
            for process in self._processes.values():
                with contextlib.suppress(ProcessLookupError):  # it has ended by itself
                    process.kill()
                process.communicate()

    def _watch(self, over):
        while not over.wait(0.25):
            for alert in self.prometheus.api("alerts")["alerts"]:
                state = alert["labels"] | alert["annotations"]
                if alert["state"] == "firing" and state not in self.fired:
                    self.fired.append(state)

    def _play(self):
        """What has to age comes first."""
        (self._folder / "remote").mkdir()
        self._start_uneven_ranks()
        self._train("primer", "shared")
        self._train("vision local", "shared")
        self._train("vision remote", "empty")
        self._kill_in_a_compile()
        self._restart_replicas()
        self._run("upgraded 1", "--delay", 0.1)
        self._run("upgraded 2", "--delay", 0.3)
        self._start_cold_runs()
        self._repeat_cold_starts()
        self._make_mistakes()
        upgrade = f"import torch; torch.__version__ = type(torch.__version__)({NEW_PYTORCH!r})"
        self._run("upgraded 3", "--delay", 1, prelude=upgrade)
        for name in ("vision cold", "speech cold", "uneven 1"):
            self._finish(name)
        (self._folder / "end").touch()
        self._finish("uneven 0")

    def _start_uneven_ranks(self):
        """Of three ranks, one is quick, one is very slow and one never starts."""
        ranks = {"OTEL_PT2_JOB_ID": "uneven", "WORLD_SIZE": 3, "OTEL_PT2_STALL_SECONDS": 2}
        options = "--sizes", 3, "--mixed", "--until", self._folder / "end"
        self._start("uneven 0", *options, RANK=0, **ranks)
        self._start("uneven 1", "--delay", LIMITS.slow_compile_seconds + 0.5, RANK=1, **ranks)

    def _kill_in_a_compile(self):
        started = time.monotonic()
        process = self._start("killed", "--delay", 3600, RANK=2, WORLD_SIZE=8)
        (age,) = self.wait_for(f'{AGE}{{pt2_job_id="killed"}} > 1')
        process.kill()
        process.communicate()
        self.killed_age = age, time.monotonic() - started

    def _restart_replicas(self):
        """Two servers warm up ten sizes, and are then replaced one by one."""
        for number in range(4):
            options = "--sizes", 10, "--until", self._folder / "never"
            self._start(f"serving {number}", *options, OTEL_PT2_JOB_ID="serving")
            self.wait_for(f'count(pt2_startup_time_seconds{{pt2_job_id="serving"}}) > {number}')
            if number >= 2:
                self._processes[f"serving {number - 2}"].send_signal(signal.SIGTERM)

    def _make_mistakes(self):
        # A service.namespace, an awkward name and no job id: what links and queries trip over.
        resource = "team=late,service.namespace=shop"
        odd = {"OTEL_SERVICE_NAME": ODD_NAME, "OTEL_RESOURCE_ATTRIBUTES": resource}
        self._run("late", "--sizes", 3, "--late", 1, "--late-delay", 1, OTEL_PT2_JOB_ID=None, **odd)
        self._run("storm", "--late", 9)
        self._run("limited", program=jobs.PROGRAMS / "recompile_limit.py")
        self._run("failing", program=jobs.PROGRAMS / "failures.py")
        refuses_spans = f"{self.prometheus.url}/api/v1/write"
        self._run("lossy", OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=refuses_spans)

    def _start_cold_runs(self):
        """Two teams' jobs of one name do the same. Only one of the teams has run it before."""
        (usual,) = self.wait_for('job:pt2_compile_seconds:usual{team="vision"}')
        delay = usual * LIMITS.regression_factor + LIMITS.regression_seconds
        for name in ("vision cold", "speech cold"):
            (cache := self._folder / f"{name} cache").mkdir()
            self._start(name, "--delay", delay, "--remote-cache", cache)

    def _repeat_cold_starts(self):
        """Three starts on empty caches, one on a kept cache, and one there with another setting."""

        def start(name, cache, prelude=""):
            own = {"OTEL_SERVICE_NAME": "replica", "TORCHINDUCTOR_CACHE_DIR": self._folder / cache}
            self._run(f"replica {name}", "--inductor", "--sizes", 2, prelude=prelude, **own)

        start("first", "lost 1")
        self.wait_for(f'{STARTS}{{team="replica"}} offset {LIMITS.settle}')
        start("second", "lost 2")
        start("third", "kept")
        self.wait_for('count_over_time(ALERTS{alertname="PT2AlwaysCold"}[1m]) > 1')
        start("warm", "kept")
        start("changed", "kept", "import torch._inductor.config as c; c.aggressive_fusion = True")

    def _train(self, name, local_cache):
        cache = {"TORCHINDUCTOR_CACHE_DIR": self._folder / local_cache}
        self._run(name, "--remote-cache", self._folder / "remote", **cache)

    def _run(self, name, *arguments, **settings):
        self._start(name, *arguments, **settings)
        self._finish(name)

    def _finish(self, name):
        process = self._processes[name]
        _, stderr = process.communicate(timeout=PATIENCE)
        assert process.returncode == 0, stderr

    def ever_raised(self, team):
        """Pending ones too."""
        found = self.prometheus.query(f'count_over_time(ALERTS{{team="{team}"}}[1h])')
        return {labels["alertname"] for labels, _ in found}

    def _start(self, name, *arguments, program=JOB, prelude="", **settings):
        defaults = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": self._endpoint,
            "OTEL_METRIC_EXPORT_INTERVAL": 1000,
            "OTEL_SERVICE_NAME": "train",
            "OTEL_RESOURCE_ATTRIBUTES": f"team={name.split()[0]},k8s.namespace.name=ml",
            "OTEL_PT2_JOB_ID": name,
            "OTEL_PT2_CAPTURE": self._folder / name,
            "OTEL_PT2_EXIT_TIMEOUT": 30,
            "TORCHINDUCTOR_CACHE_DIR": self._folder / f"{name} inductor",
        }
        command = [program, *arguments]
        self._processes[name] = jobs.start_python(
            command, defaults | settings, prelude=QUICK_EXIT + prelude
        )
        return self._processes[name]
