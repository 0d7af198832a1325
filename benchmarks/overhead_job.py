"""The job that `benchmarks.overhead` measures: overhead_job.py ARM, then orders on stdin.

Each order is a JSON list that names a function below and its arguments. Its answer is a JSON line.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import pkgutil
import runpy
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from torch._dynamo import convert_frame, eval_frame, guards, output_graph, symbolic_convert, utils

STARTED_NS = time.process_time_ns()
WORKER = "otel-pt2-worker"
LIBRARIES = ("opentelemetry", "google", "urllib3", "certifi")
HOOKED = [
    (utils.ChromiumEventLogger, "_log_timed_event"),
    (utils.ChromiumEventLogger, "log_instant_event"),
    (utils, "add_compilation_metrics_to_chromium"),
    (symbolic_convert.graph_break_log, "debug"),
    (convert_frame, "get_and_maybe_log_recompilation_reasons"),
    (guards, "strip_local_scope"),
    (eval_frame._TorchDynamoContext, "__call__"),
    (guards.CheckFunctionManager, "__init__"),
    (output_graph.OutputGraph, "__init__"),
    (output_graph.OutputGraph, "call_user_compiler"),
]
# The work of the bridge's thread. What these leave of its time is waking and planning.
PARTS = {
    "job.hooks.sampler:Sampler.look": "samples",
    "job.pipeline:Pipeline.read_notes": "assembling",
    "job.findings:FindingReporter.compile_finished": "findings",
    "job.findings:FindingReporter.report": "findings",
    "shared.telemetry.tracer:TracerSink.begin": "SDK spans",
    "shared.telemetry.tracer:TracerSink.write": "SDK spans",
    "shared.export.outputs:Outputs.send_spans": "encoding",
    "shared.export.capture:Capture.write": "encoding",
    "shared.telemetry.metrics:MetricWriter.compile_finished": "metrics",
    "job.metrics:MetricReporter.send": "metrics",
}
parts_ns: Counter[str] = Counter()  # each without the parts inside it
spent_ns = [0]  # CPU time on the job's threads, between the outer and the inner stopwatches
longest_ns = [0]  # of one hook
imports_ns = [0]  # the part of it up to the first phase's start, where the bridge loads
later_imports_ns = [0]  # at the first break, recompile, failure or bypass; not a part of it
full_collections_ns: Counter[str] = Counter()  # by the name of the thread that they fell on
collecting: list[None] = []  # not empty during one


def note_full_collection(phase: str, info: dict[str, int]) -> None:
    """One walks the job's whole heap, on whichever thread allocates when it is due."""
    if info["generation"] == 2:
        sign = 1 if phase == "stop" else -1
        full_collections_ns[threading.current_thread().name] += sign * time.thread_time_ns()
        collecting[:] = [None] * (phase == "start")


def own_time_ns() -> int:
    """This thread's CPU time, without full collections and the bridge's later imports."""
    thread = threading.current_thread()
    later = later_imports_ns[0] if thread is threading.main_thread() else 0
    return time.thread_time_ns() - full_collections_ns[thread.name] - later


def add_stopwatches(sign: int) -> None:
    """One set goes under the arm's wrappers and one over them; the difference is their time."""

    def timed(original: Callable[..., Any]) -> Callable[..., Any]:
        def call(*args: Any, **kwargs: Any) -> Any:
            started, spent = own_time_ns(), spent_ns[0]
            try:
                return original(*args, **kwargs)
            finally:
                spent_ns[0] += sign * (own_time_ns() - started)
                if sign > 0:
                    longest_ns[0] = max(longest_ns[0], spent_ns[0] - spent)
                if sign > 0 and len(args) == 5 and args[3] == "B" and not imports_ns[0]:
                    imports_ns[0] = spent_ns[0]

        return call

    for owner, name in HOOKED:
        setattr(owner, name, timed(getattr(owner, name)))


def time_part(path: str, part: str) -> None:
    owner_path, _, name = path.rpartition(".")
    owner = pkgutil.resolve_name(f"otel_pt2.{owner_path}")
    original = getattr(owner, name)

    def unclaimed_ns() -> int:
        return own_time_ns() - parts_ns.total()

    def call(*args: Any, **kwargs: Any) -> Any:
        started = unclaimed_ns()
        try:
            return original(*args, **kwargs)
        finally:
            parts_ns[part] += unclaimed_ns() - started

    setattr(owner, name, call)


def time_later_imports() -> None:
    owner = pkgutil.resolve_name("otel_pt2.job.session:Session")
    original = owner.prepare_for_trouble

    def call(session: Any) -> None:
        started = own_time_ns()
        original(session)
        later_imports_ns[0] += own_time_ns() - started

    owner.prepare_for_trouble = call


def start_bridge() -> Callable[[], object]:
    import otel_pt2

    for path, part in PARTS.items():
        if "capture" not in path or "OTEL_PT2_CAPTURE" in os.environ:  # or else it would load it
            time_part(path, part)
    time_later_imports()
    otel_pt2.instrument()
    return lambda: otel_pt2.flush(timeout=120)


def start_plain_wrapper() -> Callable[[], object]:
    """The obvious bridge: one SDK span for each phase, opened and closed inside the hook."""
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    tracer, original = provider.get_tracer("plain"), utils.ChromiumEventLogger._log_timed_event
    stack: list[trace.Span] = []

    def hook(logger: Any, name: str, time_ns: int, phase: str, metadata: Any = None) -> Any:
        if phase == "B":
            parent = trace.set_span_in_context(stack[-1]) if stack else None
            attributes = {"pt2.compile.id": metadata["compile_id"]}
            stack.append(tracer.start_span(name, parent, attributes=attributes, start_time=time_ns))
        else:
            stack.pop().end(time_ns)
        return original(logger, name, time_ns, phase, metadata)

    utils.ChromiumEventLogger._log_timed_event = hook
    return provider.force_flush


def tiny(count: int) -> None:
    for _ in range(count):
        scope: dict[str, Any] = {}
        exec("def step(x):\n    return (x + 1).sin()", scope)
        torch.compile(scope["step"], backend="eager")(torch.ones(4))


def burst(count: int) -> None:
    def backend(graph: Any, inputs: Any) -> Any:
        for _ in range(count):
            with utils.dynamo_timed("burst"):
                pass
        return graph

    torch.compile(lambda x: x + 1, backend=backend)(torch.ones(1))


def hostile(case: str, size: int) -> tuple[float, float]:
    """The longest hook, and the most CPU time that the bridge's thread took without a switch."""
    (worker,) = (thread.ident or 0 for thread in threading.enumerate() if thread.name == WORKER)
    clock, holds, done = time.pthread_getcpuclockid(worker), [0], threading.Event()

    def watch() -> None:
        def worked_ns() -> int:
            return time.clock_gettime_ns(clock) - full_collections_ns[WORKER]

        before = worked_ns()
        while not done.wait(0.001):
            if not collecting:
                before, last = worked_ns(), before
                holds.append(before - last)

    longest_ns[0] = 0
    (watcher := threading.Thread(target=watch)).start()
    sys.path.append(str(Path(__file__).parents[1]))
    pkgutil.resolve_name("benchmarks.hostile:CASES")[case](size)
    flush()
    done.set()
    watcher.join()
    return longest_ns[0] / 1e9, max(holds) / 1e9


def script(*words: str) -> None:
    sys.argv = list(words)
    with contextlib.redirect_stdout(sys.stderr):
        runpy.run_path(words[0], run_name="__main__")


def clocks() -> dict[str, float]:
    flush()
    threads = {
        thread.name: time.clock_gettime_ns(time.pthread_getcpuclockid(thread.ident))
        - full_collections_ns[thread.name]
        for thread in threading.enumerate()
        if thread.name.startswith("otel-pt2") and thread.ident
    }
    worker_ns = threads.pop(WORKER, 0)
    nanoseconds = {
        "process": time.process_time_ns(),
        "full collections": full_collections_ns.total(),
        "imports": imports_ns[0],
        "later imports": later_imports_ns[0],
        "PyTorch's imports": STARTED_NS,
        "hooks": spent_ns[0] - imports_ns[0],
        **{part: parts_ns[part] for part in PARTS.values()},
        "waking": worker_ns - parts_ns.total(),
        "requests": sum(threads.values()),
    }
    return {name: value / 1e9 for name, value in nanoseconds.items()}


def loaded_lines() -> int:
    files = [each.__file__ for name, each in sys.modules.items() if name.startswith("otel_pt2")]
    return sum(len(Path(file or "").read_text().splitlines()) for file in files)


def loaded_libraries() -> list[str]:
    return [name for name in sys.modules if name.partition(".")[0] in LIBRARIES]


def seconds_to_import(names: list[str]) -> float:
    started = own_time_ns()
    for name in names:
        importlib.import_module(name)
    return (own_time_ns() - started) / 1e9


def breaking() -> None:
    torch.compile(lambda x: torch._dynamo.graph_break(), backend="eager")(torch.ones(4))


def logged_seconds() -> tuple[float, float]:
    """By PyTorch's own records: its time writing the log, and its time compiling."""
    records = utils.get_compilation_metrics()
    writing = sum(each.structured_logging_overhead_us or 0 for each in records)
    return writing / 1e6, sum(each.duration_us or 0 for each in records) / 1e6


def collect() -> None:
    flush()
    gc.collect()


def resident_bytes() -> int:
    collect()
    with open("/proc/self/status") as status:
        return int(status.read().split("RssAnon:")[1].split()[0]) * 1024


if __name__ == "__main__":
    arm, with_stopwatches = sys.argv[1], "--stopwatches" in sys.argv
    gc.callbacks.append(note_full_collection)
    if with_stopwatches:
        add_stopwatches(-1)
    began = own_time_ns()
    starts = {"bridge": start_bridge, "capture": start_bridge, "plain wrapper": start_plain_wrapper}
    flush = starts.get(arm, lambda: bool)()
    spent_ns[0] += own_time_ns() - began
    if with_stopwatches:
        add_stopwatches(+1)
    for line in sys.stdin:
        order, *arguments = json.loads(line)
        print(json.dumps(globals()[order](*arguments)), flush=True)
