"""The exception that ended a job, and the errors whose cause is known from PyTorch's wording."""

from __future__ import annotations

import re
from dataclasses import dataclass

from otel_pt2.facts.failure import raised_in
from otel_pt2.model.code import NOWHERE, Frame, SourceLine
from otel_pt2.model.compiles import Fact
from otel_pt2.model.events import Failure
from otel_pt2.model.redaction import Redactor
from otel_pt2.model.stored import LINE, stored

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


@dataclass(slots=True)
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
