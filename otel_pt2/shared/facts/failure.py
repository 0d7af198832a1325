"""An exception that left a compile or ended the job, or the reason why Dynamo gave up."""

import os
import re

from otel_pt2.shared.facts.break_kinds import hints_in
from otel_pt2.shared.facts.graph_break import OWN_STACK, GraphBreak, callee_in, reason_of
from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.code import NOWHERE, Frame, SourceLine, is_users
from otel_pt2.shared.model.compiles import Fact, Phase
from otel_pt2.shared.model.events import Failure
from otel_pt2.shared.model.messages import frames_in
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import clean_text
from otel_pt2.shared.model.stored import LINE, stored
from otel_pt2.shared.model.words import first_line

_DDP_OPTIMIZER = os.path.join("_dynamo", "backends", "distributed.py")
_NO_VECTORS = re.compile(r"error: .{0,40}(at::vec|member named .vec. in)")  # GCC's, and Clang's
_GIVEN_UP_ANYWAY = ("Unsupported", "UserError")

_WORDINGS = {
    "second_derivative": r"does not (currently )?support double backward",
    "donated_buffer": r"non-empty donated buffers",
    "not_in_graph": r"differentiated Tensors?.{0,40} not have been used in the graph",
    "changed_in_place": r"modified by an in-?place operation|is being modified inplace",
    "recomputation_differs": r"torch\.utils\.checkpoint: (Recomputed values|A different number)",
    "overwritten_output": r"output of CUDAGraphs that has been overwritten",
    "wrong_fake_kernel": r"incorrect fake \(aka meta\) kernel|expected size \d+==\d+, stride",
    "no_fake_kernel": r"no fake impl|not support running with fake tensors|no meta kernel",
    "data_dependent": r"Could not (guard on|extract specialized integer from) data-dependent",
    "no_cpp_compiler": r"No working C\+\+ compiler",
    "wrapper_keys": r"\b_orig_mod\.",
    "wrapper_object": r"OptimizedModule",
}


class Raised(Fact):
    EVENT = "exception"

    type: str = stored("exception.type")
    message: str = stored("exception.message")
    stack: str = stored("exception.stacktrace")


class Fallback(Fact):
    MARKER = "pt2.fallback.reason"

    reason: str = stored(MARKER, always=True)
    is_suppressed: bool = stored("pt2.fallback.suppressed", False)  # by `suppress_errors`
    hints: tuple[str, ...] = stored("pt2.fallback.hints", ())


class FailedInSplit(Fact):
    """The backend failed on a part that DDPOptimizer had cut from the graph."""

    MARKER = "pt2.failure.ddp_split"

    is_so: bool = stored(MARKER, True, always=True)


class BuiltForOtherCpu(Fact):
    """The C++ of a cache entry did not compile, for lack of the vector instructions in it."""

    MARKER = "pt2.failure.other_cpu"

    is_so: bool = stored(MARKER, True, always=True)


class FailedAt(Fact):
    """What a compile that failed or gave up was tracing."""

    MARKER = "pt2.failure.user_line"

    line: SourceLine = stored(MARKER, NOWHERE, LINE, always=True)
    callee: str = stored("pt2.failure.callee")


class FailedInLibrary(Fact):
    """The line that broke a graph which had to be whole, where that is not the user's."""

    MARKER = "pt2.failure.origin"

    line: SourceLine = stored(MARKER, NOWHERE, LINE, always=True)


class FailureParser(Parser):
    def finish(self, draft: Draft) -> None:
        failure, compile = draft.failure, draft.compile
        if failure is None:
            if compile.outcome == "fallback":
                last = draft.all(GraphBreak)[-1]
                draft.facts.append(Fallback(last.reason or last.type))
            return
        raised = raised_in(failure, draft.redactor)
        is_loading = any(f.function.endswith("after_deserialization") for f in failure.stack)
        if is_loading and _NO_VECTORS.search(draft.redactor.cut(failure.message)):
            draft.facts.append(BuiltForOtherCpu())
        report = draft.redactor.cut(failure.message).partition(OWN_STACK)[0]
        if (line := draft.redactor.users_line_in(report)).line:
            draft.facts.append(FailedAt(line, callee_in(report, draft.redactor)))
        elif compile.kind == "export" and draft.subject.call_site:  # its inputs may be at fault
            draft.facts.append(FailedAt(draft.redactor.line(draft.subject.call_site)))
        if compile.outcome == "error":
            mark_as_error(compile.root, raised)
            draft.facts.append(raised)
            traced = frames_in(report) if failure.type.endswith("Unsupported") else []
            if traced and not is_users(traced[-1].file):
                draft.facts.append(FailedInLibrary(draft.redactor.line(traced[-1], "")))
            if any(frame.file.endswith(_DDP_OPTIMIZER) for frame in failure.stack):
                draft.facts.append(FailedInSplit())
        elif compile.outcome == "fallback":
            is_suppressed = not (failure.type.endswith(_GIVEN_UP_ANYWAY) or failure.is_limit_hit)
            hints = hints_in(report, draft.redactor)
            draft.facts.append(Fallback(_gist(raised), is_suppressed, hints))


def raised_in(failure: Failure, redactor: Redactor) -> Raised:
    message = redactor.message(failure.message)
    return Raised(redactor.qualified(failure.type), message, redactor.stack(failure.stack))


def mark_as_error(phase: Phase, raised: Raised) -> None:
    line = first_line(raised.message)
    phase.error_type = raised.type
    phase.status = clean_text(f"{raised.type}: {line}" if line else raised.type, 512)


def _gist(raised: Raised) -> str:
    if "\n  Explanation:" in raised.message:
        return reason_of(raised.message)
    paragraph = raised.message.strip().partition("\n\n")[0]
    return f"{raised.type.rpartition('.')[2]}: {paragraph}" if paragraph else raised.type


class JobFailed(Fact):
    """On a span of its own, at the process's exit."""

    MARKER = "pt2.job_failure.type"

    type: str = stored(MARKER, always=True)
    message: str = stored("pt2.job_failure.message")
    stack: str = stored("pt2.job_failure.stack")
    line: SourceLine = stored("pt2.job_failure.user_line", NOWHERE, LINE)
    # "compile", "compiled code", "backward" or "recomputation", if it came through one.
    through: str = stored("pt2.job_failure.through")
    kind: str = stored("pt2.job_failure.kind")


def kind_of_error(message: str) -> str:
    return next((kind for kind, words in _WORDINGS.items() if re.search(words, message)), "")


def job_failed(failure: Failure, line: Frame | None, through: str, redactor: Redactor) -> JobFailed:
    kind = kind_of_error(redactor.cut(failure.message))
    raised = raised_in(failure, redactor.knowing(failure.strings))
    return JobFailed(raised.type, raised.message, raised.stack, redactor.line(line), through, kind)
