"""Hands the bridge fixed notes, as its hooks would, and sends what it makes of them."""

import linecache
from contextlib import contextmanager
from functools import partial
from traceback import FrameSummary

import torch._dynamo  # noqa: F401 - the bridge waits for it

import otel_pt2
from otel_pt2.job import bridge
from otel_pt2.shared.facts.cache import cache_folder, not_saved
from otel_pt2.shared.facts.kernels import Kernel, KernelTimed, WorkerPool, kept_copy, tuned
from otel_pt2.shared.facts.wrapper import never_ran
from otel_pt2.shared.model import events, features
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.spans import SpanIds

FILE = "/srv/job/train.py"
SOURCE = """\
import torch
def step(x, tag):
    y = (x @ weight).relu()
    print("a secret", y)
    return y * len(tag)
step = torch.compile(step)
unused = torch.compile(other)
for x in batches:
    step(x, tag).sum().backward()
"""
linecache.cache[FILE] = len(SOURCE), None, SOURCE.splitlines(keepends=True), FILE
CODE = compile(SOURCE, FILE, "exec").co_consts[2]
STACK = f'  File "{FILE}", line 3, in step\n    y = (x @ weight).relu()\n'
BREAK = f"""Graph break in user code at {FILE}:4
Graph Break Reason: Failed to trace builtin operator
  Explanation: Dynamo does not know how to trace builtin operator `print`
User code traceback:
  File "{FILE}", line 4, in step
    print("a secret", y)
"""
KEY = ["[aaaaaaaaaaaaaaaa] gm: graph", "[bbbbbbbbbbbbbbbb] torch_version: <bytes>"]
CALLER = SpanIds(0xCA11, 0xE4, sampled=True, trace_state="vendor=1", is_remote=True)

notes, now_ns = [], 1_750_000_000 * 10**9


def wait(seconds):
    global now_ns
    now_ns += round(seconds * 1e9)


@contextmanager
def phase(name, seconds=0, id="0/0", subject=None, failure=None, thread=1):
    notes.append(events.PhaseStarted(thread, now_ns, name, id, {"compile_id": id}, subject))
    yield
    wait(seconds)
    notes.append(events.PhaseEnded(thread, now_ns, name, failure))


def timed(name, seconds, id="0/0"):
    with phase(name, seconds, id):
        pass


def subject(name="step", **others):
    lines = Frame("<module>", FILE, 9), Frame("<module>", FILE, 6)
    known = {"call_site": lines[0], "compiled_at": lines[1], "features": features.ALL}
    return events.Subject(Frame(name, FILE, 2), "train", **known | others)


def traced(rows):
    read = {"L['x']": [FrameSummary(FILE, 3, "step")]}
    tensors = {"L['x']": ((rows, 4), (4, 1), ())}
    checks = ["L['tag'] == 'a secret'"]
    rest = False, None, 0, "", (), [], False
    notes.append(events.Traced(1, [CODE], checks, read, [], (), tensors, {}, *rest))


def record(id, **fields):
    fields = {"compile_id": id, "co_name": "step", "graph_op_count": 2, **fields}
    config = events.Config("0123456789ab", {"inductor.max_autotune": True})
    notes.append(events.MetricsRecorded(1, fields, config))


def inductor(id, result):
    with phase("backend_compile", 0.01, id), phase("inductor_compile", 1.5, id):
        notes.append(events.Observed(1, now_ns, partial(cache_folder, "/srv/cache", False)))
        notes.append(events.CacheEntryRead(1, now_ns, f"key{id}", KEY, id == "0/0", id == "0/0"))
        found = {"key": f"key{id}", "components": KEY, "cache_bypass_reason": "Cannot pickle"}
        notes.append(events.Instant(1, now_ns, f"fx_graph_cache_{result}", found))
        for _ in range(4):
            timed("pass.post_grad.remove_noop", 0.001, id)
        with phase("async_compile.wait", 0.1, id), phase("compile_file", 0, None, thread=2):
            wait(1.2)
            notes.append(events.CppCompiled(2, 1.2, False))
            notes.append(KernelTimed(2, now_ns, Kernel("compile", "cpp_fused_0", "cpp", "none", 1)))


origin = events.Origin()
with phase("dynamo", 0.05, subject=subject(origin=origin, caller=CALLER)):
    with phase("compile_attempt_0", 0.2):
        notes.append(events.GraphBreakReported(1, now_ns, BREAK, ["a secret"]))
    with phase("compile_attempt_1"):
        with phase("bytecode_tracing", 0.4):
            notes.append(events.StackSampled(1, Frame("step", "/opt/venv/symbolic.py", 7), 40))
            notes.append(events.TracingSampled(1, Frame("step", FILE, 3), 40))
        layer = {"1": ("L['self'].layer", "torch.nn.Linear")}
        notes.append(events.GraphCaptured(1, [events.Operation("matmul", STACK, layer, 0)] * 2))
        inductor("0/0", "miss")
        notes.append(events.Observed(1, now_ns, partial(kept_copy, "ops.fill", 1, 64, STACK)))
    traced(2)
    notes.append(events.CountersMoved(1, {("stats", "unique_graphs"): 1, ("frames", "ok"): 1}))
    record("0/0", restart_reasons={"Reason: print"}, duration_us=3_000_000, ratio=float("inf"))

wait(0.1)
with phase("entire_backward_compile", 0.3, subject=events.Subject(origin=origin)):
    kernel = Kernel("compile", "triton_poi_fused_0", "inductor", "miss", 0.2)
    notes.append(KernelTimed(1, now_ns, kernel, WorkerPool(8, 16)))
record("0/0", is_forward=False)

wait(0.1)
with phase("CachingAutotuner.benchmark_all_configs", subject=events.Subject()):
    wait(0.5)
    choice = tuned("triton_poi_fused_0", "inductor", "miss", 10**8, 3, "XBLOCK=8", 0.5)
    notes.append(KernelTimed(1, now_ns, choice))
    notes.append(events.CudagraphSkipped(1, now_ns, "skipping cudagraphs due to cpu device"))
record("0/0", is_runtime=True)

wait(200)  # so the warm-up is over
with phase("dynamo", 0.05, "0/1", subject()):
    reason = "0/0: tensor 'x' size mismatch at index 0. expected 2, actual 3"
    notes.append(events.RecompileReported(1, [reason]))
    inductor("0/1", "bypass")
    traced(3)
    record("0/1", recompile_reason=reason)

wait(1)
failure = events.Failure("ValueError", "no 'café' here", [Frame("other", FILE, 5)])
unsampled = subject("other", caller=CALLER._replace(sampled=False))
with phase("dynamo", 0.1, "1/0", unsampled, failure), phase("gc", 0.1, "1/0", failure=failure):
    pass
unused = partial(never_ran, "other", Frame("<module>", FILE, 7), False, [])
notes.append(events.Marked(1, now_ns, unused))
notes.append(events.Marked(1, now_ns, partial(not_saved, "write", "key0/0"), "pt2.not_saved"))

otel_pt2.instrument(max_repeats=2)
bridge._attachment._find_session().root_started()
otel_pt2.flush()  # or the bridge's thread might read only some of the notes at first
bridge._attachment._recorder.notes.extend(notes)
assert otel_pt2.flush(timeout=60)
