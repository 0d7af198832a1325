"""A warm start still traces the model, since PyTorch's caches begin after Dynamo.

Only compiling ahead of time leaves out the tracing, and PyTorch calls that experimental. The
function must be free of graph breaks, and it cannot recompile: a call with other inputs raises an
exception. So the rule is silent for a function that has breaks or recompiles, and on a PyTorch
without `torch.compiler.load_compiled_function`.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.model.features import LOADS_FUNCTIONS
from otel_pt2.model.findings import Finding

LEAST_SECONDS = 2.0

_CURE = Cure(
    "Compile it ahead of time. When you build the image, call torch.compile(function, "
    "fullgraph=True).aot_compile((args, kwargs)) and save_compiled_function(path) on the result. "
    "At each start, use torch.compiler.load_compiled_function(file). This is experimental in "
    "PyTorch, and a call with inputs that fail the guards then raises an exception. If it cannot "
    "serialize a guard, as with some models of transformers, compile with options="
    "{'guard_filter_fn': torch.compiler.keep_portable_guards_unsafe}. A call then checks only "
    "tensors and modes, so no other argument or attribute may ever change."
)


class WarmTracing(Rule):
    KIND = "warm_start"
    VERDICT = "suggested"

    def check(self, case: Case) -> Iterator[Finding]:
        each = case.entry
        is_simple = all(p.compile.kind != "forward" for p in case.pieces[1:])
        if not (is_simple and LOADS_FUNCTIONS in case.job.features) or case.pieces[0].breaks:
            return
        # A root's own time has imports that a load pays for too.
        seconds = each.stages.get("dynamo", 0) - each.root.self_time
        was_traced = (each.phase_name, each.cache, each.outcome) == ("dynamo", "warm", "ok")
        if was_traced and seconds >= LEAST_SECONDS:
            yield self.finding(
                each,
                f"{each.label} came from the cache, but is still traced at each start",
                case.compiled_at,
                _CURE,
                subject="No cache holds Dynamo's work.",
                costs={each.ids: seconds},
                saving=seconds,
            )
