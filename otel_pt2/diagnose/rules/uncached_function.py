"""A function whose code the key cannot cover bypasses the AOTAutograd cache.

That is a custom `autograd.Function`, or one of which the graph holds only the name, as with
`allow_in_graph`. PyTorch cannot tell whether its code has changed, so every start traces it again.
A setting allows the cache; clear that, or raise the setting's version, when the function changes.
"""

from __future__ import annotations

import re

from otel_pt2.diagnose import settings, syntax
from otel_pt2.diagnose.bypass_rule import BypassRule
from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.rule import Cure
from otel_pt2.facts.graph import GraphShape
from otel_pt2.model import features
from otel_pt2.model.code import SourceLine
from otel_pt2.model.compiles import Compile
from otel_pt2.model.findings import Fix
from otel_pt2.model.words import listed


class UncachedFunction(BypassRule):
    REASON = (
        r"(?s)\A(?=.*(?:FunctionCtx|autograd_function_apply))"
        r"|Unsupported call_function target.*Function module: ([\w.]+),\s*Function name: (\w+)"
    )

    def cure(self, match: re.Match[str], case: Case) -> tuple[str, Cure]:
        if match[1]:
            return f"The function {match[1]}.{match[2]}", _marked(f"{match[1]}.{match[2]}", case)
        found = (graph.functions for p in case.pieces if (graph := p.compile.one(GraphShape)))
        applied = next(filter(None, found), ())
        called = listed(
            {name: None for line in applied for name in syntax.owners_of("apply", line.text)}
        )
        return f"The autograd.Function {called}" if called else "An autograd.Function", Cure(
            "Let the cache keep graphs with custom autograd functions. Clear the cache when you "
            "change the code of one.",
            settings.variable("TORCHINDUCTOR_AUTOGRAD_CACHE_ALLOW_CUSTOM_AUTOGRAD")
            if features.CACHED_FUNCTIONS in case.job.features
            else Fix(),
        )

    def line(self, compile: Compile, case: Case) -> SourceLine:
        graph = compile.one(GraphShape)
        return graph.functions[0] if graph and graph.functions else case.compiled_at


def _marked(name: str, case: Case) -> Cure:
    if name.startswith("torch.ops.higher_order."):  # its key would not cover the code in it
        return Cure("This version of PyTorch cannot cache that operator.", is_known=False)
    setup = ("import torch._inductor.config", f'{features.MARKED_CACHEABLE}[{name!r}] = "1"')
    return Cure(
        "Mark it as cacheable. Change the version in the setting whenever its code changes, or "
        "the cache gives the old graph.",
        Fix(setup=setup) if features.MARKED_CACHEABLE in case.job.features else Fix(),
    )
