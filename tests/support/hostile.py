"""Puts one text in every place where PyTorch or the job gives the bridge text of any length."""

from otel_pt2.shared.assemble.assembler import Assembler
from otel_pt2.shared.diagnose.acceptance import Acceptance
from otel_pt2.shared.diagnose.diagnosis import Diagnosis
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.facts.kernels import kept_copy
from otel_pt2.shared.facts.record import artifact_of
from otel_pt2.shared.model import events
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.compiles import Collector
from otel_pt2.shared.settings import Settings
from otel_pt2.shared.telemetry.conversion import root_span
from otel_pt2.shared.telemetry.reading import compile_from

# Repeated, each is a worst case for some pattern or loop.
FRAGMENTS = [
    *("a", " ", "\n", "'\\", "1.a[", "type(", "L['", "x.size()[0] + "),
    *("It's a line. ", "'a', ", "  # ", ", type=", "tensor 'a' size mismatch ", ": got E('"),
    *('  File "/a.py", line 1, in f\n', "Graph break in user code at ", "\n  Explanation: "),
    *("https://", "torch_dynamo_resume_in_a_at_1", "/site-packages", "\n  Hint: a"),
]


def feed(text):
    """Two compiles of one function, of which the second fails. Returns their findings."""
    assembler = Assembler([seen := Collector()], Settings())
    for number in range(2):
        for event in _events(f"{text}{number}", number):
            assembler.feed(event)
    assembler.close(9)
    diagnosis = Diagnosis(10, Job(), Acceptance(()))
    for each in seen.compiles:
        diagnosis.feed(compile_from(root_span(each, {})))
    return diagnosis.findings()


def _events(text, number):
    frame = Frame(text, text, 1)
    yield events.PhaseStarted(0, 1, "dynamo", f"0/{number}", {}, events.Subject(frame))
    reasons = [f"0/0: {start}{text}" for start in ("", "text == ", "tensor 'd[")]
    yield events.RecompileReported(0, reasons * number)
    yield events.PhaseStarted(0, 2, text, None, {"note": text})
    yield events.GraphBreakReported(0, 3, text, [text[1:]])
    yield events.GraphBreakReported(0, 3, f"Graph break in user code at a.py:2\nReason: {text}")
    yield events.CudagraphSkipped(0, 3, text)
    yield events.Observed(0, 3, lambda redactor: artifact_of("guards", text, redactor))
    yield events.Observed(0, 3, lambda redactor: kept_copy("op", 1, 1, text, redactor))
    lookup = {"cache_bypass_reason": text, "key": text, "components": [f"[a] b: {text}"]}
    yield events.Instant(0, 3, "fx_graph_cache_bypass", lookup)
    yield events.GraphCaptured(0, [events.Operation("add", text, {}, 0)])
    checks, key = (
        [text, f"L['text'] == {text}", f"len(L['d'][{text}]) == 1"],
        f"L['d'][{text[:-1]}]",
    )
    tensors = {key: ((2 + number,), (1,), ())}
    conditions = [f"{key}.size()[0] > {text}", f"{key}.size()[0] > 1  # {text}"]
    module = False, None, 0, text, (text,), [key] * number, False
    yield events.Traced(0, [], checks, {}, conditions, (), tensors, {key: number}, *module)
    yield events.CountersMoved(0, {(group, text): 1 for group in ("graph_break", "aten_mm_info")})
    yield events.PhaseEnded(0, 4, text, metadata={"more": text})
    fields = ("fail_reason", "recompile_reason", "co_filename", text)
    yield events.MetricsRecorded(0, {**dict.fromkeys(fields, text), "restart_reasons": {text}})
    failure = events.Failure("Unsupported", text, [frame]) if number else None
    yield events.PhaseEnded(0, 5, "dynamo", failure)
