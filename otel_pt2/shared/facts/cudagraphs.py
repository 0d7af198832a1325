"""CUDA graphs: one that is given up though it was asked for, and each recording of one."""

import re
from collections.abc import Iterable, Mapping, Sequence

from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.code import NOWHERE, SourceLine
from otel_pt2.shared.model.compiles import Fact, Measurement, Metric
from otel_pt2.shared.model.events import CudagraphSkipped, Subject
from otel_pt2.shared.model.stored import COUNT, LINE, stored, stored_under

REASON = "pt2.cudagraph.reason"
SKIPS = Metric(
    "pt2.cudagraph.skips", "{graph}", "CUDA graphs given up", (REASON, "pt2.compile.late")
)
RECORDS = Metric("pt2.cudagraph.records", "{recording}", "Recordings of CUDA graphs", (REASON,))
MAX_INPUTS = 8

_NO_REASON = "PyTorch gave no reason. It gives none for a graph that is not on a GPU."
SKIP_KINDS = {
    "rerecord_limit": r"re-recording (limit|threshold)",
    "mutated_input": r"mutated inputs|input storage mutation",
    "cpu_tensor": r"cpu device",
    "multiple_devices": r"multiple devices",
    "dynamic_shape": r"symbolic shapes",
    "incompatible_op": r"incompatible op|not compatible with CUDA graphs|control flow operator",
    "no_gpu": r"no GPU ops|PyTorch gave no reason",
}
CAUSES = {
    "static_input": r"static input data pointer changed",
    "graph_output": r"cudagraph managed tensor data pointer changed",
    "live_output": r"expected dead indices",
}
_STACK_START = re.compile(r'(?<=\S) {1,8}(?=File ")')
_INPUT = re.compile(r"^input name: (\w+)\.", re.MULTILINE)


class CudagraphSkip(Fact):
    """Its metric needs to know of the warm-up, so the metrics' writer counts it."""

    EVENT = "pt2.cudagraph.skip"

    reason: str = stored("pt2.cudagraph.skip.reason")
    kind: str = stored(REASON)
    line: SourceLine = stored("pt2.cudagraph.user_line", NOWHERE, LINE)


class Recordings(Fact):
    """All of a root's, with the inputs whose address moved and a line that uses one."""

    EVENT = "pt2.cudagraph.records"

    counts: Mapping[str, int] = stored_under("pt2.cudagraph.records.", COUNT)  # by cause
    inputs: tuple[str, ...] = stored("pt2.cudagraph.inputs", ())
    sizes: int = stored("pt2.cudagraph.sizes", 0)  # for which the graph has been recorded so far
    line: SourceLine = stored("pt2.cudagraph.user_line", NOWHERE, LINE)

    def measure(self) -> Iterable[Measurement]:
        return [(RECORDS, (cause,), count) for cause, count in self.counts.items()]


class Partitions(Fact):
    """Inductor cut the graph around what it cannot record. PyTorch logs no skip for that."""

    MARKER = "pt2.cudagraph.partitions"

    count: int = stored(MARKER, 0, always=True)


class CudagraphParser(Parser):
    EVENTS = (CudagraphSkipped,)

    def take(self, event: CudagraphSkipped, draft: Draft, phases: Sequence[str]) -> Fact:
        draft.notes[CudagraphParser] = draft.notes.get(CudagraphParser, 0) + 1
        return _skip(event.reason, event.time_ns, draft)

    def finish(self, draft: Draft) -> None:
        if parts := draft.counters.get(("inductor", "cudagraph_partitions"), 0):
            draft.facts.append(Partitions(parts))
        counted = draft.counters.get(("inductor", "cudagraph_skips"), 0)
        reason = draft.record.get("cudagraph_skip_reason")  # all that a log has
        if max(counted, bool(reason)) > draft.notes.get(CudagraphParser, 0):
            draft.facts.append(_skip(str(reason or _NO_REASON), 0, draft))


def _skip(reason: str, time_ns: int, draft: Draft) -> CudagraphSkip:
    text, redactor = _readable(reason, draft), draft.redactor
    about = redactor.message(text), _kind(text, SKIP_KINDS), redactor.users_line_in(text)
    return CudagraphSkip(*about, time_ns=time_ns)


def count_recording(subject: Subject, time_ns: int, draft: Draft) -> None:
    reason = subject.recording_cause
    if not draft.all(Recordings):
        draft.facts.append(Recordings(time_ns=time_ns))
    (found,), text = draft.all(Recordings), _readable(reason or "", draft)
    cause = "unknown" if reason is None else _kind(text, CAUSES) if text else "first"
    found.counts = {**found.counts, cause: found.counts.get(cause, 0) + 1}
    found.sizes = max(found.sizes, subject.recorded_sizes)
    inputs = map(draft.redactor.graph_names, _INPUT.findall(text))
    found.inputs = tuple(dict.fromkeys([*found.inputs, *inputs]))[:MAX_INPUTS]
    if found.line == NOWHERE:
        found.line = draft.redactor.users_line_in(text)


def _readable(message: str, draft: Draft) -> str:
    """These messages begin a stack in the middle of a line."""
    return _STACK_START.sub("\n  ", draft.redactor.cut(message))


def _kind(text: str, patterns: Mapping[str, str]) -> str:
    return next((kind for kind, pattern in patterns.items() if re.search(pattern, text)), "other")
