"""Events as a large job gives them, at sizes and lengths that no test could wait for."""

from otel_pt2.shared.assemble.assembler import Assembler
from otel_pt2.shared.diagnose.acceptance import Acceptance
from otel_pt2.shared.diagnose.diagnosis import Diagnosis
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.facts.kernels import Kernel, KernelTimed, WorkerPool
from otel_pt2.shared.model import events
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.compiles import Collector
from otel_pt2.shared.settings import Settings

SECOND = 10**9
TUNING = "CachingAutotuner.benchmark_all_configs"


class Stream:
    """One thread, with a clock that only its own steps move."""

    def __init__(self):
        self.now, self._collector = SECOND, Collector()
        self.assembler = Assembler([self._collector], Settings())

    def wait(self, seconds):
        self.now += int(seconds * SECOND)
        self.assembler.settle(self.now)

    def start(self, name, compile_id="0/0", code=None, **metadata):
        subject = events.Subject(code, monotonic=self.now / SECOND)
        self.assembler.feed(events.PhaseStarted(0, self.now, name, compile_id, metadata, subject))

    def end(self, name):
        self.assembler.feed(events.PhaseEnded(0, self.now, name))

    def phase(self, name, seconds, **details):
        self.start(name, **details)
        self.wait(seconds)
        self.end(name)

    def forward(self, kernels=0, workers=1, cores=4, cache="miss"):
        """Ten seconds of tracing, and one for each kernel."""
        self.start("dynamo", code=Frame("step", "/job/train.py", 3))
        self.wait(10)
        for number in range(kernels):
            self.wait(1)
            kernel = Kernel("compile", f"triton_{number}", "inductor", cache, 1.0)
            self.assembler.feed(KernelTimed(0, self.now, kernel, WorkerPool(workers, cores)))
        self.end("dynamo")

    def tune(self, seconds, name=TUNING, compile_id="0/0", origin="inductor", cache="miss"):
        self.start(name, compile_id)
        self.wait(seconds)
        kernel = Kernel("tune", "kernel", origin, cache, seconds)
        self.assembler.feed(KernelTimed(0, self.now, kernel))
        self.end(name)

    def call_returns(self, **fields):
        record = {"is_runtime": True, "compile_id": "0/0", **fields}
        self.assembler.feed(events.MetricsRecorded(0, record))

    def compiles(self):
        self.assembler.close(self.now)
        return self._collector.compiles

    def findings(self, rule):
        diagnosis = Diagnosis(1000, Job(), Acceptance(()))
        for each in self.compiles():
            diagnosis.feed(each)
        return [finding for finding in diagnosis.findings() if finding.rule == rule]
