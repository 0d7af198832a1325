"""Compiles and loads that failed, and the exception that ended a job."""

import re
from collections.abc import Iterator

from otel_pt2.shared.diagnose import settings
from otel_pt2.shared.diagnose.break_rule import cure_for, rule_for
from otel_pt2.shared.diagnose.change_rule import WaveRule
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.diagnose.messages import (
    CURES,
    OF_AUTOGRAD,
    OF_THE_WRAPPER,
    cause_of,
    explanation_in,
    key_of,
)
from otel_pt2.shared.diagnose.rule import Cure, Rule
from otel_pt2.shared.diagnose.trouble import Break, Trouble, TroubleRule
from otel_pt2.shared.facts.break_kinds import id_of
from otel_pt2.shared.facts.failure import (
    BuiltForOtherCpu,
    FailedAt,
    FailedInLibrary,
    FailedInSplit,
    Fallback,
    JobFailed,
    Raised,
    kind_of_error,
)
from otel_pt2.shared.facts.graph_break import GraphBreak, kind_of, link_in
from otel_pt2.shared.facts.load import Load, RefusedCall
from otel_pt2.shared.facts.recompile import LimitHit, Recompile
from otel_pt2.shared.model.code import NOWHERE, Place, SourceLine, file_name, is_users
from otel_pt2.shared.model.compiles import Compile, Phase
from otel_pt2.shared.model.findings import JOB_FAILURE, Finding, Urgency
from otel_pt2.shared.model.spans import clean_text

FOR_THIS_CPU = Cure(
    "Make the cache on the type of CPU that will use it, with the same ATEN_CPU_CAPABILITY, and "
    "keep one for each type. With an empty TORCHINDUCTOR_CACHE_DIR, this job compiles it anew."
)


class OtherCpu(TroubleRule):
    """A cache entry was made on a CPU with other vector instructions, and does not build here.

    Inductor's key does not say which instructions a graph's C++ uses. So a folder from another type
    of machine hits, and then the C++ compiler fails. `ATEN_CPU_CAPABILITY` has the same effect.
    """

    KIND = "error"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Trouble) -> Iterator[Finding]:
        for each in case.compiles:
            if each.outcome == "error" and each.kind != "load" and each.one(BuiltForOtherCpu):
                # PyTorch reports the failure as a bypass too.
                case.bypasses = [pair for pair in case.bypasses if pair[0] is not each]
                yield self.finding(
                    each,
                    f"{each.label} failed on a cache entry from another CPU",
                    case.compiled_at,
                    FOR_THIS_CPU,
                    subject="Its C++ uses vector instructions that this process does not have.",
                    costs={each.ids: each.seconds},
                    urgency=Urgency.ENDED_THE_JOB,
                )


_MAKE_AGAIN = Cure(
    "Make it again from this source, with the same versions and on the same type of machine, and "
    "ship that."
)
_IN_ENGINES = Cure(
    "The engine has saved a new one in its place. If you ship the cache, make it again with the "
    "same source and versions. If each start is rejected alike, the fault is the engine's own."
)


class LoadRejected(TroubleRule):
    """What an earlier process had compiled could not be loaded.

    The file may be damaged, or made for another version of Python or PyTorch, another GPU, or
    source that has changed since. vLLM and `load_cache_artifacts` only log a warning and compile
    again. PyTorch's other loaders raise an exception.
    """

    KIND = "load"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Trouble) -> Iterator[Finding]:
        each = case.entry
        if (load := each.one(Load)) and load.result == "rejected":
            has_raised = each.outcome == "error"
            costs, cure, effect = (
                {each.ids: each.seconds},
                _MAKE_AGAIN,
                "The job went on without it.",
            )
            if again := case.job.caching.replacements.get(each.ids):
                costs[again.ids] = again.seconds
                cure, effect = _IN_ENGINES, "It was compiled again."
            yield self.finding(
                each,
                f"The {each.label.replace('load ', 'load of ', 1)} was rejected",
                load.line,
                FOR_THIS_CPU if each.one(BuiltForOtherCpu) else cure,
                subject=load.reason,
                effect="" if has_raised else effect,
                costs=costs,
                urgency=Urgency.ENDED_THE_JOB if has_raised else Urgency.SLOWS_COMPILING,
            )


_FOR_THESE_INPUTS = Cure(
    "Compile it again for these inputs too. If a size varies, mark it with "
    "torch._dynamo.mark_dynamic on the example input before aot_compile()."
)


class CallRefused(TroubleRule):
    """A function that was compiled ahead of time was called with inputs that it was not made for.

    Such a function holds one version and cannot recompile, so the call raises `RuntimeError`. A
    server that catches the exception fails those requests, and nothing else shows it.
    """

    KIND = "error"

    def check(self, case: Trouble) -> Iterator[Finding]:
        each = case.entry
        for refused in each.all(RefusedCall)[:1]:
            yield self.finding(
                each,
                f"A call of {each.label.removeprefix('runtime ')} failed its guards, and raised",
                refused.line,
                _FOR_THESE_INPUTS,
                subject=refused.guard,
                urgency=Urgency.ENDED_THE_JOB,
            )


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


class CompileError(TroubleRule):
    """An exception came out of a compile, of compiled code, of its backward or of a recomputation.

    One that ended the job is the first finding, with your innermost line and any recompile just
    before. Some kinds are known by PyTorch's wording, and get a cure. In a compile, an error of
    shapes or types would be raised without `torch.compile` too. Under `fullgraph=True` a graph
    break is an error, and gets the fix for that kind of break.
    """

    KIND = "error"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Trouble) -> Iterator[Finding]:
        for each in case.compiles:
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
                known
                or (_IN_EAGER_TOO if operator else _cure_for_error(each, kind, message, case)),
                key=(file_name(line.file), each.label, kind) if at else key_of(message),
                subject=clean_text(operator[1], 400) if operator else cause_of(message),
                reason=message,
                origin=inside.line.place if (inside := each.one(FailedInLibrary)) else Place(),
                costs={each.ids: each.seconds},
                urgency=Urgency.ENDED_THE_JOB,
            )

    def check_job(self, job: Job) -> Iterator[Finding]:
        for marker, fact in job.marked(JobFailed):
            yield from filter(None, [_job_failure(self, marker, fact, job)])


def _cure_for_error(each: Compile, kind: str, message: str, case: Trouble) -> Cure:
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


JUST_BEFORE = 5.0  # seconds between a recompile's end and the exit

_WHERE = {
    "compile": "in torch.compile",
    "compiled code": "in compiled code",
    "backward": "in the backward of compiled code",
    "recomputation": "in a checkpoint's recomputation",
}
_UNKNOWN = Cure(
    "The cause is not recognised. If the job also fails with TORCH_COMPILE_DISABLE=1, compiling is "
    "not the cause, and that traceback names your line. If it does not, compile with "
    "backend='eager', and then 'aot_eager', to see which layer fails."
)


def _job_failure(rule: Rule, marker: Phase, failed: JobFailed, job: Job) -> Finding | None:
    may_be_ours = failed.kind in OF_THE_WRAPPER or (failed.kind in OF_AUTOGRAD and job.last_forward)
    if not (failed.through or may_be_ours) or (failed.through == "compile" and job.has_error):
        return None
    kind, line = failed.type.rpartition(".")[2], failed.line
    forward = job.last_forward.function if job.last_forward else None
    effects = [_recompile_before(marker, job)]
    # A backward is compiled where it first runs, and that is where the gradient was taken.
    if failed.kind == "second_derivative" and (first := job.first_backward_at) != NOWHERE.place:
        effects.append(f"It was raised at {line.place.short}.")
        line = line if first == line.place else SourceLine("", *first)
    elif failed.through in ("backward", "recomputation") and forward and forward.call_site.line:
        effects.append(f"The last forward to be compiled was called at {forward.call_site.short}.")
    return rule.finding(
        None,
        " ".join(filter(None, ["The job failed", _WHERE.get(failed.through)])) + f": {kind}",
        line,
        CURES.get(failed.kind, _UNKNOWN)._replace(hints=explanation_in(failed.message)[:2]),
        key=(file_name(failed.line.file), failed.line.function, kind),
        kind=JOB_FAILURE,
        subject=cause_of(failed.message),
        reason=failed.message,
        effect=" ".join(filter(None, effects)),
        urgency=Urgency.ENDED_THE_JOB,
        root=marker.ids,
        time_ns=marker.end_ns,
    )


def _recompile_before(marker: Phase, job: Job) -> str:
    last = job.last_forward
    if not (last and last.is_recompile and marker.end_ns - last.root.end_ns < JUST_BEFORE * 1e9):
        return ""
    what = "hit the recompile limit" if last.one(LimitHit) else "was recompiled"
    guard = (last.one(Recompile) or Recompile()).failed_guard.partition("  #")[0]
    return f"Just before, {last.label} {what}{f': {guard}' * bool(guard)}".rstrip(".") + "."


_SUPPRESSED = "The cause is not recognised. Turn suppress_errors off to get the whole error."
_GIVEN_UP = "The cause is not recognised. Compile with fullgraph=True to get the whole error."


class SuppressedError(TroubleRule):
    """A compile failed, and the function runs eagerly without a word.

    With `suppress_errors`, and for a few errors always, Dynamo gives up on a function and goes on.
    The finding has the error. Without the setting, or with `fullgraph=True`, it is raised with its
    stack.
    """

    KIND = "fallback"

    def check(self, case: Trouble) -> Iterator[Finding]:
        for piece in case.pieces:
            each, at = piece.compile, piece.compile.one(FailedAt)
            if (found := each.one(Fallback)) and not piece.breaks and not each.one(LimitHit):
                own = is_users(each.function.file) or each is case.entry
                line = at.line if at else case.compiled_at
                yield self.finding(
                    each,
                    f"{each.label} runs eagerly: it could not be compiled",
                    line,
                    Cure(_SUPPRESSED if found.is_suppressed else _GIVEN_UP, hints=found.hints),
                    key=None if at else key_of(found.reason),
                    subject=cause_of(found.reason),
                    reason=found.reason,
                    costs={each.ids: each.seconds},
                    urgency=Urgency.RUNS_EAGERLY if own else Urgency.SLOWS_COMPILING,
                )


class LimitPerThread(WaveRule):
    """The recompile limit was raised in another thread.

    From PyTorch 2.12 on, a setting of `torch._dynamo.config` holds only in the thread that made it.
    A worker thread still has the default limit. Set it in that thread too.
    """

    def check(self, case: Trouble) -> Iterator[Finding]:
        for last in filter(None, [wave.hit_limit for wave in case.waves]):
            hit = last.one(LimitHit) or LimitHit()
            if hit.elsewhere > hit.limit > 0 and case.waves:
                cure = Cure(
                    "Set torch._dynamo.config.recompile_limit in the thread that makes the call, "
                    "as in a pool's initializer. Each further version then adds its compile time.",
                    is_known=False,
                )
                title = (
                    f"The recompile limit of {hit.elsewhere} does not reach {last.label}'s thread"
                )
                finding = self.report(case, case.waves, title, case.compiled_at, cure)
                finding.subject = (
                    f"recompile_limit is {hit.elsewhere} in the thread that called torch.compile, "
                    f"and {hit.limit} in this one"
                )
                yield finding
