"""One compile for each size of a module, or for each function behind a decorator.

Modules of one class share their code, so two with different weights' shapes or different
submodules are two versions of it. So are functions that a decorator has put into the same wrapper.
That is `expected`, until there are more of them than the recompile limit allows: then the rest run
eagerly, and the fix is to raise the limit.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.change_rule import WaveRule, higher_limit
from otel_pt2.diagnose.rule import Cure
from otel_pt2.diagnose.waves import Wave
from otel_pt2.facts.aspects import CONTENTS, SHAPES, TYPES, Aspect
from otel_pt2.facts.changes import Change
from otel_pt2.model.code import SourceLine, is_users
from otel_pt2.model.findings import Finding
from otel_pt2.model.words import listed

_MODULES = Cure(
    "These modules share their code, but differ in their sizes or in their input's need of "
    "gradients. Each is compiled once."
)
_IN_TORCHS_WRAPPER = Cure(
    "PyTorch compiles its own modules and functions through one wrapper, so each is a version of "
    "that. Each is compiled once."
)


class OtherModule(WaveRule):
    def check(self, case: Case) -> Iterator[Finding]:
        yield from self._behind_a_decorator(case)
        waves = [w for w in case.waves if _is_built_otherwise(w) or _is_another_target(w)]
        if not waves:
            return
        others = [wave for wave in case.waves if wave not in waves]
        # At the limit nothing says which module was called. Another cause may have led there.
        waves += others if all(wave.hit_limit for wave in others) else []
        last = next(filter(None, (wave.hit_limit for wave in waves)), None)
        title, cure = f"{waves[0].first.label} is compiled for each size of the module", _MODULES
        if _is_another_target(waves[0]):
            title, cure = "Several compiled things share PyTorch's wrapper", _IN_TORCHS_WRAPPER
        cure = higher_limit(last) if last else cure
        finding = self.report(case, waves, title, case.compiled_at, cure)
        finding.verdict, finding.saving = "fix" if last else "expected", None
        yield finding

    def _behind_a_decorator(self, case: Case) -> Iterator[Finding]:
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
