"""One rule a file, with its page as the docstring."""

import importlib

from otel_pt2.diagnose.break_rule import BreakRule
from otel_pt2.diagnose.change_rule import ChangeRule
from otel_pt2.diagnose.rule import Rule

# A rule takes the breaks, recompiles and bypasses that it explains, so an earlier one comes first.
ORDER = """
    other-cpu load-rejected call-refused compile-error suppressed-error interrupted limit-per-thread

    training-step recurrent-layer optimizer-breaks submodule-boundary library-break
    break-in-checkpoint break-in-loop shared-breaks
    deliberate-break log-call data-branch data-shape scalar-read opaque-call
    unrecognised-break

    train-and-eval few-choices prefill-and-decode other-module planned-sizes late-size
    varying-type new-object learning-rate layer-index module-counter varying-number
    varying-container varying-value mode-change varying-tensor-kind varying-stride
    parameter-shape pinned-size size-one size-condition varying-shape unrecognised-recompile

    cache-turned-off uncached-function uncached-pass unrecognised-bypass

    cache-key-changed remote-cache-error uncached-tuning one-compile-worker compiled-again
    cudagraph-skip cudagraph-split cudagraph-rerecord cudagraph-sizes kept-copy many-guards
    never-ran late-hook nothing-captured repeated-block unrolled-loop slow-compile engine-helper

    kernels-rebuilt load-probes-cpu warm-tracing cold-cache
""".split()  # noqa: SIM905


def _rule(name: str) -> Rule:
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    (kind,) = (each for each in vars(module).values() if _is_rule_of(each, module.__name__))
    return kind()  # type: ignore[no-any-return]


def _is_rule_of(value: object, module: str) -> bool:
    return isinstance(value, type) and issubclass(value, Rule) and value.__module__ == module


RULES = list(map(_rule, ORDER))
# A finding's fix covers every culprit in it, so these rules ask one another.
BreakRule.ALL += [rule for rule in RULES if isinstance(rule, BreakRule)]
ChangeRule.ALL += [rule for rule in RULES if isinstance(rule, ChangeRule)]
