"""Reads the exception that ended the job, at exit. No hook is set, so its traceback is its own."""

from __future__ import annotations

import re
import time
import traceback
from functools import partial
from threading import get_ident

from otel_pt2.facts.job_failure import job_failed
from otel_pt2.model import names
from otel_pt2.model.code import users_frame
from otel_pt2.model.events import Marked
from otel_pt2.sources.live.failures import causes_of, failure_of
from otel_pt2.sources.live.process import last_error
from otel_pt2.sources.live.stacks import describe

# By a frame's file and function. The first that any frame matches is the one.
_PASSAGES = {
    "compile": r"_dynamo.convert_frame\.py ",
    "recomputation": r"utils.checkpoint\.py \S*(unpack_hook|recompute_fn|backward)$",
    "backward": r"_aot_autograd.runtime_wrappers\.py \S*backward",
    "compiled code": r"_dynamo.eval_frame\.py \S*compile_wrapper$|_aot_autograd.runtime_wrappers",
}
_IN_DYNAMO = re.compile(r"torch.(_dynamo.eval_frame|_dynamo.decorators)\.py$")


def job_failure() -> Marked | None:
    """An interrupt, or an exit that the job asked for, is none."""
    error = last_error()
    if not isinstance(error, Exception) or not (failure := failure_of(error)):
        return None
    chain = list(causes_of(error))
    stacks = [[describe(*at) for at in traceback.walk_tb(each.__traceback__)] for each in chain]
    places = {f"{frame.file} {frame.function}" for stack in stacks for frame in stack}
    passed = (name for name, at in _PASSAGES.items() if any(re.search(at, p) for p in places))
    # Dynamo takes its own frames out of what it raises, but for the last.
    is_dynamos = any(_IN_DYNAMO.search(frame.file) for frame in stacks[0][-1:]) or any(
        kind.__module__ == "torch._dynamo.exc" for each in chain for kind in type(each).__mro__
    )
    through = "compile" if is_dynamos else next(passed, "")
    fact = partial(job_failed, failure, users_frame(stacks[0]), through)
    return Marked(get_ident(), time.time_ns(), fact, names.JOB_FAILURE)
