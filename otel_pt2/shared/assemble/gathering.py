"""How long a root waits for more top-level phases, and which of them may still join it.

PyTorch times each kernel's tuning and each recording of a CUDA graph alone, with nothing around
them. Its record of such work comes when the call returns.
"""

from otel_pt2.shared.assemble.state import OpenCompile, OpenPhase
from otel_pt2.shared.facts.cudagraphs import count_recording
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.events import PhaseStarted, Subject

# A root rests this long after its phase, for the record or the like phase that may follow.
REST_NS = 1_000_000_000
REST_IN_CALL_NS = 10_000_000_000  # between two kernels that are tuned, others run
MAX_GATHER_NS = 60_000_000_000  # for work that may recur as long as the job runs
MAX_GRAPHS = 1024
FEW_RECORDINGS = 2  # a graph that has had more may be recorded at each step, however long one is


def rest_ns(compile: OpenCompile) -> int:
    root = compile.root
    if compile.awaits_record:
        return REST_IN_CALL_NS
    if compile.recordings > FEW_RECORDINGS:
        return max(root.start_ns + MAX_GATHER_NS - root.end_ns, REST_NS)
    return REST_NS


def is_unbroken(compile: OpenCompile) -> bool:
    """True if the phases ran back to back, and so count as one compile in flight."""
    if compile.kind == "runtime" and compile.id is None:  # no record will say where it ends
        return not compile.recordings and 2 * compile.idle_ns < compile.root.total_ns
    return compile.awaits_record


def may_join(compile: OpenCompile, time_ns: int) -> bool:
    root = compile.root
    return time_ns >= root.end_ns and (
        is_unbroken(compile) or time_ns - root.start_ns < MAX_GATHER_NS
    )


class RecordingCounter:
    """How often each CUDA graph has been recorded, which decides how long its roots wait."""

    def __init__(self) -> None:
        self._by_graph: Bounded[object, int] = Bounded(MAX_GRAPHS)

    def count(self, event: PhaseStarted, phase: OpenPhase) -> None:
        compile, graph = phase.compile, (event.compile_id, phase.backward)
        self._by_graph.put(graph, self._by_graph.get(graph, 0) + 1)
        if compile.kind == "runtime":
            compile.recordings = self._by_graph[graph]
        count_recording(event.subject or Subject(), event.time_ns, compile.draft)
