"""Recompiles that are by design, until they meet the limit or come late."""

import math
from collections.abc import Iterator

from otel_pt2.shared.diagnose.case import users_line
from otel_pt2.shared.diagnose.change_rule import ExpectedWaves, WaveRule, higher_limit
from otel_pt2.shared.diagnose.rule import Cure
from otel_pt2.shared.diagnose.trouble import Trouble
from otel_pt2.shared.diagnose.waves import Culprit, Wave, is_training_flag
from otel_pt2.shared.facts.aspects import (
    CONTENTS,
    GRAD_MODE,
    INFERENCE_MODE,
    SHAPES,
    TYPES,
    Aspect,
    is_number,
)
from otel_pt2.shared.facts.changes import Change, Changes
from otel_pt2.shared.model.code import SourceLine, is_users
from otel_pt2.shared.model.findings import Finding
from otel_pt2.shared.model.words import listed


class TrainAndEval(ExpectedWaves):
    """One compile for training and one for evaluation.

    The two differ in dropout, normalisation and whether gradients are kept, so each needs its own
    graph. A rule of `expected`: there is nothing to fix, though a short evaluation may cost less
    uncompiled.
    """

    REASON = (
        "Training and evaluation, or calls with and without gradients, need a graph each. If no "
        "call needs gradients, make them all under no_grad. If evaluation is short, running it "
        "uncompiled spares its compile: do it under torch.compiler.set_stance('force_eager')."
    )

    def is_due(self, wave: Wave, earlier: list[Wave], case: Trouble) -> bool:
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


MOST_WAVES = 2


class FewChoices(ExpectedWaves):
    """One compile for each of a few choices.

    A flag, an enum or a string that takes two or three values picks a path through the code, as a
    trainer's stage does. A rule of `expected`. With more values it is `varying-value`.
    """

    REASON = "Each value takes its own path through the code, and is compiled once."

    def is_due(self, wave: Wave, earlier: list[Wave], case: Trouble) -> bool:
        culprits = case.culprits([wave])
        # What else changed may follow from the choice, unless it changes in other calls too.
        alone = all(_is_choice(each) or len(each.waves) == 1 for each in culprits)
        return alone and any(map(_is_choice, culprits))

    def explains(self, change: Change, wave: Wave) -> bool:
        """Another path may well take other arguments."""
        is_choice = change.aspect is Aspect.VALUE and not is_number(change.before)
        follows = (*SHAPES, *TYPES, *CONTENTS, Aspect.CHOICE, Aspect.REQUIRES_GRAD, Aspect.MODE)
        return is_choice or change.aspect in follows


def _is_choice(culprit: Culprit) -> bool:
    if any(wave.hit_limit for wave in culprit.waves):
        return False
    if culprit.aspect is not Aspect.VALUE:
        return culprit.aspect is Aspect.CHOICE
    value = culprit.change.before
    is_word = isinstance(value, str) and value.startswith(("'", '"'))
    return type(value) is bool or (is_word and len(culprit.waves) <= MOST_WAVES)


class PrefillAndDecode(ExpectedWaves):
    """One compile for each way of calling it.

    Generation calls a model with a whole prompt, and then with one token at a time and often with
    other arguments. A rule of `expected`: each of the two needs a graph. Any further recompile for
    another batch size or prompt length is `varying-shape`.
    """

    REASON = "Prefill and decode, or two sets of arguments, need a graph each."

    def is_due(self, wave: Wave, earlier: list[Wave], case: Trouble) -> bool:
        # After a break, a helper's input may have a dimension of 1 for any reason.
        one_token = not wave.pieces[0].split_by and any(
            c.aspect in SHAPES and c.dimension > 0 and c.after == 1 for c in wave.changes
        )
        return not earlier and (one_token or any(_is_an_argument(c, wave) for c in wave.changes))

    def explains(self, change: Change, wave: Wave) -> bool:
        """A cache is made and filled between the two, and a position moves."""
        return change.aspect in (*SHAPES, *TYPES, *CONTENTS, Aspect.STRIDE, Aspect.VALUE)


def _is_an_argument(change: Change, wave: Wave) -> bool:
    """One that only some calls pass."""
    depth = 0 if change.aspect in CONTENTS else 1 if change.aspect is Aspect.PRESENCE else None
    return wave.is_variadic(change.source) and len(change.source.steps) == depth


_MODULES = (
    "These modules share their code, but differ in their sizes or in their input's need of "
    "gradients. Each is compiled once."
)
_IN_TORCHS_WRAPPER = (
    "PyTorch compiles its own modules and functions through one wrapper, so each is a version of "
    "that. Each is compiled once."
)


class OtherModule(WaveRule):
    """One compile for each size of a module, or for each function behind a decorator.

    Modules of one class share their code, so two with different weights' shapes or different
    submodules are two versions of it. So are functions that a decorator has put into the same
    wrapper. That is `expected`, until there are more of them than the recompile limit allows: then
    the rest run eagerly, and the fix is to raise the limit.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
        yield from self._behind_a_decorator(case)
        waves = [w for w in case.waves if _is_built_otherwise(w) or _is_another_target(w)]
        if not waves:
            return
        others = [wave for wave in case.waves if wave not in waves]
        # At the limit nothing says which module was called. Another cause may have led there.
        waves += others if all(wave.hit_limit for wave in others) else []
        title, reason = f"{waves[0].first.label} is compiled for each size of the module", _MODULES
        if _is_another_target(waves[0]):
            title, reason = "Several compiled things share PyTorch's wrapper", _IN_TORCHS_WRAPPER
        yield self.report_planned(case, waves, title, reason)

    def _behind_a_decorator(self, case: Trouble) -> Iterator[Finding]:
        """This function's first compile found the limit used up by others."""
        frame = case.entry.function
        sharing = list(case.job.sharing.get(frame.place, ()))
        waves = [wave for wave in case.waves if wave.hit_limit is case.entry]
        if waves and sharing[1:] and frame.file:
            cure, name = higher_limit(case.entry), frame.name.rpartition(".")[2]
            advice = f"{cure.advice} Or leave the wrapper out, or put torch.compile beneath it."
            line = SourceLine(name, *frame.place) if is_users(frame.file) else case.compiled_at
            title = f"Different functions share the code of {name}, and so one recompile limit"
            finding = self.report(case, waves, title, line, cure._replace(advice=advice))
            finding.subject, finding.saving = listed(sharing), None
            finding.fingerprint = self.fingerprint(frame.name)
            yield finding


def _is_another_target(wave: Wave) -> bool:
    """A job names what is inside PyTorch's wrapper. A log has only that it is something else."""
    frame = wave.first.function
    is_unnamed = frame.file.endswith("external_utils.py") and frame.name.endswith(wave.first.label)
    return is_unnamed and all(
        (c.source.variable, c.source.steps) == ("fn", ()) and c.aspect in (Aspect.IDENTITY, *TYPES)
        for c in wave.changes
    )


def _is_built_otherwise(wave: Wave) -> bool:
    """Its inputs may differ with it, as the first layer's do in needing no gradient."""
    if not wave.known.is_other_instance:
        return False
    inputs = [c for c in wave.changes if not wave.is_attribute(c.source) and not _is_a_part(c)]
    if any(c.aspect not in (*SHAPES, Aspect.STRIDE, Aspect.REQUIRES_GRAD) for c in inputs):
        return False
    is_first_layer = all(change.aspect is Aspect.REQUIRES_GRAD for change in wave.changes)
    return is_first_layer or any(map(_is_a_part, wave.changes))


def _is_a_part(change: Change) -> bool:
    words = change.source.words
    return ("_parameters" in words and change.aspect in (Aspect.SIZE, *TYPES)) or (
        "_modules" in words and change.aspect in (*TYPES, *CONTENTS)
    )


MOST_UNSAID = 4  # sizes

_OTHERWISE = "If the sizes are not a fixed few, pad to a few, or take dynamic=False away."


class PlannedSizes(WaveRule):
    """Sizes that are compiled one by one, on purpose.

    With `dynamic=False` each size has a graph of its own. Up to four are `expected`, and so are all
    that a job compiles before it calls `otel_pt2.warmup_done()`; a later one is `late-size`. With
    more sizes than the recompile limit allows, the rest run eagerly, and the fix is to raise the
    limit.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
        # At the limit nothing is traced, so only the earlier versions tell.
        is_static = any(wave.known.is_static for wave in case.waves)
        done_ns = case.job.warmup_done_ns or math.inf
        waves = [w for w in case.waves if w.is_about_sizes and w.first.root.start_ns < done_ns]
        waves = [wave for wave in waves if wave.hit_limit or not wave.first.is_late]
        at_limit = any(wave.hit_limit for wave in waves)
        # While the job warms up, it may yet say that they were meant.
        is_meant = case.job.warmup_done_ns or case.job.is_warming_up or len(waves) < MOST_UNSAID
        if not (is_static and waves and (at_limit or is_meant)):
            return
        label, reason = waves[0].first.label, "With dynamic=False each size has its graph."
        title = f"{label}: sizes that are compiled one by one, on purpose"
        if at_limit:
            title = f"{label} has more sizes than the recompile limit, under dynamic=False"
        yield self.report_planned(case, waves, title, reason, _OTHERWISE)


class LateSize(WaveRule):
    """A size that the warm-up did not compile.

    With `dynamic=False` each size has a graph of its own. One that first comes after
    `otel_pt2.warmup_done()` makes that call wait for a compile. Pad it to a size that was warmed
    up, or warm it up too.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
        if (done_ns := case.job.warmup_done_ns) is None:
            return
        # At the limit nothing is traced, so only the earlier versions tell.
        is_static = any((p.compile.one(Changes) or Changes()).is_static for p in case.pieces)
        late = [w for w in case.waves if w.is_about_sizes and w.first.root.start_ns >= done_ns]
        if is_static and late:
            cure = Cure(
                "Add that size to the warm-up, or pad the input to one that is in it. The padding "
                "is computed too, and changes results unless it is masked."
            )
            title = f"{late[0].first.label} met a new size after its warm-up"
            finding = self.report(case, late, title, users_line(late[0].first), cure)
            finding.subject = listed(
                (
                    f"dimension {c.dimension} of {case.name_of(c, wave)} ({c.after})"
                    for wave in late
                    for c in wave.changes
                ),
                "; ",
            )
            yield finding
