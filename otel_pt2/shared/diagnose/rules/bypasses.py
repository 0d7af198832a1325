"""Graphs that a cache would not take."""

import re
from collections.abc import Iterator

from otel_pt2.shared.diagnose import settings, syntax
from otel_pt2.shared.diagnose.rule import Cure
from otel_pt2.shared.diagnose.trouble import Trouble, TroubleRule
from otel_pt2.shared.facts.graph import GraphShape
from otel_pt2.shared.model import features
from otel_pt2.shared.model.code import SourceLine
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.findings import Finding, Fix
from otel_pt2.shared.model.spans import clean_text
from otel_pt2.shared.model.words import first_line, listed, without_temporary_paths

# What a hit in each cache would have skipped, beyond what the next cache in line covers.
_STAGES_SKIPPED = {
    "aot_autograd": ("aot_autograd",),
    "fx_graph": ("inductor", "kernel_compile", "autotune"),
}


class BypassRule(TroubleRule):
    KIND = "cache_bypass"
    REASON: str  # it takes the bypasses whose reason matches this

    def cure(self, match: re.Match[str], case: Trouble) -> tuple[str, Cure]:
        """The culprit's name, and its cure."""
        raise NotImplementedError

    def check(self, case: Trouble) -> Iterator[Finding]:
        for each, lookup in list(case.bypasses):
            if match := re.search(self.REASON, lookup.bypass_reason):
                case.bypasses.remove((each, lookup))
                subject, cure = self.cure(match, case)
                seconds = sum(each.stages.get(s, 0) for s in _STAGES_SKIPPED.get(lookup.cache, ()))
                yield self.finding(
                    each,
                    f"{subject} bypasses the {lookup.cache} cache",
                    self.line(each, case),
                    cure,
                    key=subject,
                    subject=subject,
                    reason=lookup.bypass_reason,
                    effect="Every start repeats this work.",
                    costs={each.ids: seconds},
                    saving=seconds if cure.is_known and self.VERDICT == "fix" else None,
                )

    def line(self, compile: Compile, case: Trouble) -> SourceLine:
        return case.compiled_at


class CacheTurnedOff(BypassRule):
    """A cache is turned off by a setting.

    `force_disable_caches`, `fx_graph_cache = False`, freezing and DDP's splitting of a graph
    (`optimize_ddp`) each keep graphs out of a cache. A rule of `expected`.
    """

    VERDICT = "expected"
    REASON = r"not enabled|force_disable|freezing|frozen constants|fakify_first_call"

    def cure(self, match: re.Match[str], case: Trouble) -> tuple[str, Cure]:
        return "A setting", Cure("The job's settings ask for this, so every start compiles anew.")


class UncachedFunction(BypassRule):
    """A function whose code the key cannot cover bypasses the AOTAutograd cache.

    That is a custom `autograd.Function`, or one of which the graph holds only the name, as with
    `allow_in_graph`. PyTorch cannot tell whether its code has changed, so every start traces it
    again. A setting allows the cache; clear that, or raise the setting's version, when the function
    changes.
    """

    REASON = (
        r"(?s)\A(?=.*(?:FunctionCtx|autograd_function_apply))"
        r"|Unsupported call_function target.*Function module: ([\w.]+),\s*Function name: (\w+)"
    )

    def cure(self, match: re.Match[str], case: Trouble) -> tuple[str, Cure]:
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

    def line(self, compile: Compile, case: Trouble) -> SourceLine:
        graph = compile.one(GraphShape)
        return graph.functions[0] if graph and graph.functions else case.compiled_at


def _marked(name: str, case: Trouble) -> Cure:
    if name.startswith("torch.ops.higher_order."):  # its key would not cover the code in it
        return Cure("This version of PyTorch cannot cache that operator.", is_known=False)
    setup = ("import torch._inductor.config", f'{features.MARKED_CACHEABLE}[{name!r}] = "1"')
    return Cure(
        "Mark it as cacheable. Change the version in the setting whenever its code changes, or "
        "the cache gives the old graph.",
        Fix(setup=setup) if features.MARKED_CACHEABLE in case.job.features else Fix(),
    )


class UncachedPass(BypassRule):
    """A custom pass without a `uuid` bypasses the caches.

    Inductor cannot tell whether a plain function that is set as a pass has changed, so every start
    compiles everything again. Make it a `CustomGraphPass`, whose `uuid` changes with its code.
    """

    REASON = r"Unsupported ((?:pre|post|joint)[\w ]* custom pass)"

    def cure(self, match: re.Match[str], case: Trouble) -> tuple[str, Cure]:
        return f"A {match[1].strip()}", Cure(
            "In place of the function, set an instance of a subclass of CustomGraphPass, from "
            "torch._inductor.custom_graph_pass. Its uuid() must change whenever its code does, as "
            "get_hash_for_files() does, or the cache gives the old graph."
        )


class UnrecognisedBypass(BypassRule):
    """A cache is bypassed for a reason that no rule knows.

    The finding has PyTorch's reason as it stands.
    """

    REASON = r"(?s).*"

    def cure(self, match: re.Match[str], case: Trouble) -> tuple[str, Cure]:
        gist = clean_text(without_temporary_paths(first_line(match[0])), 160)
        cure = Cure("No rule knows a cure.", is_known=False)
        return f"Something that is not recognised ({gist})", cure
