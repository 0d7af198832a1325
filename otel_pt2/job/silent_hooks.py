"""Notices a hook that is in place but is no longer called, while PyTorch's own counters move."""

from otel_pt2.shared.facts.record import Counters
from otel_pt2.shared.faults import warn_once
from otel_pt2.shared.model.compiles import Compile, Listener
from otel_pt2.shared.model.events import GraphBreakReported, Instant, MetricsRecorded, Traced

# Each feature's event, and the counters that cannot rise in a compile without one.
_WITNESSES = {
    "graph breaks": (GraphBreakReported, "graph_break."),
    "cache lookups": (Instant, "inductor.fxgraph_cache_miss"),
    "compilation metrics": (MetricsRecorded, "stats.unique_graphs"),
    "traced code": (Traced, "stats.unique_graphs"),
}


class SilentHooks(Listener):
    def __init__(self) -> None:
        self.heard: set[type] = set()

    def compile_finished(self, compile: Compile) -> None:
        counters = compile.one(Counters)
        if (compile.kind, compile.outcome) != ("forward", "ok") or compile.outer or not counters:
            return
        for feature, (event, counter) in _WITNESSES.items():
            risen = (name.startswith(counter) for name in counters.rises)
            if event not in self.heard and any(risen):
                message = f"PyTorch no longer calls a hook; not reported: {feature}."
                warn_once(f"hook {feature}", message)
