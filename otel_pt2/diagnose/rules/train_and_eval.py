"""One compile for training and one for evaluation.

The two differ in dropout, normalisation and whether gradients are kept, so each needs its own
graph. A rule of `expected`: there is nothing to fix, though a short evaluation may cost less
uncompiled.
"""

from __future__ import annotations

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.change_rule import ExpectedWaves
from otel_pt2.diagnose.waves import Wave, is_training_flag
from otel_pt2.facts.aspects import (
    GRAD_MODE,
    INFERENCE_MODE,
    SHAPES,
    TYPES,
    Aspect,
    is_number,
)
from otel_pt2.facts.changes import Change


class TrainAndEval(ExpectedWaves):
    REASON = (
        "Training and evaluation, or calls with and without gradients, need a graph each. If no "
        "call needs gradients, make them all under no_grad. If evaluation is short, running it "
        "uncompiled spares its compile: do it under torch.compiler.set_stance('force_eager')."
    )

    def is_due(self, wave: Wave, earlier: list[Wave], case: Case) -> bool:
        is_inference = wave.has(Aspect.MODE, INFERENCE_MODE) and wave.known.is_evaluating
        return len(earlier) < 2 and (
            any(map(is_training_flag, wave.changes))
            or (wave.has(Aspect.MODE, GRAD_MODE) and not is_inference)
        )

    def explains(self, change: Change, wave: Wave) -> bool:
        """Evaluation has batches of its own, and often no labels."""
        follows = (*SHAPES, *TYPES, Aspect.KEYS, Aspect.REQUIRES_GRAD, Aspect.MODE)
        is_choice = change.aspect is Aspect.VALUE and not is_number(change.before)
        return is_choice or change.aspect in (*follows, Aspect.CHOICE)
