"""An exception came out of a compile, of compiled code, of its backward or of a recomputation.

One that ended the job is the first finding, with your innermost line and any recompile just before.
Some kinds are known by PyTorch's wording, and get a cure. In a compile, an error of shapes or types
would be raised without `torch.compile` too. Under `fullgraph=True` a graph break is an error, and
gets the fix for that kind of break.
"""

from __future__ import annotations

import re
from collections.abc import Iterator

from otel_pt2.diagnose import settings
from otel_pt2.diagnose.break_rule import cure_for, rule_for
from otel_pt2.diagnose.case import Break, Case
from otel_pt2.diagnose.failures import cause_of, explanation_in, key_of
from otel_pt2.diagnose.job import Job
from otel_pt2.diagnose.job_failure import finding_for
from otel_pt2.diagnose.known_errors import CURES
from otel_pt2.diagnose.rule import Cure, Rule, file_name
from otel_pt2.facts.break_kinds import id_of
from otel_pt2.facts.failure import (
    BuiltForOtherCpu,
    FailedAt,
    FailedInLibrary,
    FailedInSplit,
    Raised,
)
from otel_pt2.facts.graph_break import GraphBreak, kind_of, link_in
from otel_pt2.facts.job_failure import JobFailed, kind_of_error
from otel_pt2.facts.recompile import LimitHit
from otel_pt2.model.code import Place
from otel_pt2.model.compiles import Compile
from otel_pt2.model.findings import Finding, Urgency
from otel_pt2.model.spans import clean_text

_IN_EAGER_TOO = Cure(
    "An operator refused its inputs while this line was traced. Mend what the message names: as a "
    "rule, the line fails without torch.compile too."
)
_EXAMPLE_OF_ONE = Cure(
    "A dimension that was marked dynamic is 0 or 1 in the example input, and PyTorch always takes "
    "those sizes for constants. Use an example of size 2 or more. PyTorch's own suggestion would "
    "make the size fixed."
)
_TIED = Cure(
    "This line ties a size that was marked dynamic to a fixed one. Make the other tensor from the "
    "input's own size, or mark it too if it is an input. maybe_mark_dynamic also ends the error, "
    "but compiles each size anew."
)
_UNDER_DDP = Cure(
    "It failed in a part that DDPOptimizer cut from the graph. Compile the graph whole, which ends "
    "the error if the cut caused it. Gradients are then sent only after the whole backward, which "
    "can make each step slower.",
    settings.config("torch._dynamo.config.optimize_ddp", False),
)
_ON_PURPOSE = Cure(
    "The code asks for this one. Let Dynamo trace what it keeps out, or compile without fullgraph."
)
_IN_BACKEND = " To see which layer fails, compile with backend='eager', and then 'aot_eager'."


class CompileError(Rule):
    KIND = "error"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        for each in (piece.compile for piece in case.pieces):
            is_explained = each.kind == "load" or each.one(LimitHit) or each.one(BuiltForOtherCpu)
            if each.outcome != "error" or is_explained:
                continue
            kind = each.root.error_type.rpartition(".")[2] or "an error"
            message, at = (each.one(Raised) or Raised()).message, each.one(FailedAt)
            line = at.line if at else case.compiled_at
            operator = re.search(r"got \w+\((.*)\)$", message, re.MULTILINE)
            known = None if kind == "Unsupported" else CURES.get(kind_of_error(message))
            case.take_waves([wave for wave in case.waves if wave.first is each])
            yield self.finding(
                each,
                f"{each.label} failed: {kind}",
                line,
                known or (_IN_EAGER_TOO if operator else _cure(each, kind, message, case)),
                key=(file_name(line.file), each.label, kind) if at else key_of(message),
                subject=clean_text(operator[1], 400) if operator else cause_of(message),
                reason=message,
                origin=inside.line.place if (inside := each.one(FailedInLibrary)) else Place(),
                costs={each.ids: each.seconds},
                urgency=Urgency.ENDED_THE_JOB,
            )

    def check_job(self, job: Job) -> Iterator[Finding]:
        for marker, fact in job.marked(JobFailed):
            yield from filter(None, [finding_for(self, marker, fact, job)])


def _cure(each: Compile, kind: str, message: str, case: Case) -> Cure:
    at, hints = each.one(FailedAt) or FailedAt(case.compiled_at), explanation_in(message)
    if kind == "Unsupported":
        fact = GraphBreak(
            kind_of(message),
            cause_of(message),
            callee=at.callee,
            id=id_of(link_in(message), cause_of(message)),
            hints=hints,
        )
        inside = each.one(FailedInLibrary)
        is_all_library = bool(inside) and not each.one(FailedAt)
        found = Break((inside or at).line.place, fact, at.line, is_all_library)
        cure = cure_for([found], case) if rule_for(found).VERDICT == "fix" else _ON_PURPOSE
        advice = f"The graph must be whole here, so a graph break is an error. {cure.advice}"
        return cure._replace(advice=advice)
    if re.search(r"specialized it to be a constant \([01]\)", message):
        return _EXAMPLE_OF_ONE
    if kind == "ConstraintViolationError" and "to be a constant" in message:
        return _TIED
    if each.one(FailedInSplit):
        return _UNDER_DDP
    is_backend = kind in ("BackendCompilerFailed", "InductorError")
    return Cure(f"The cause is not recognised.{_IN_BACKEND * is_backend}", hints=hints)
