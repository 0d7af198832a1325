"""An exception as plain data. Keeping the exception would keep the job's tensors alive."""

import re
import sys
import time
import traceback
from collections.abc import Iterator
from functools import partial
from threading import get_ident
from types import FrameType

from otel_pt2.job.hooks.arguments import strings_in
from otel_pt2.job.hooks.process import last_error
from otel_pt2.job.hooks.stacks import MAX_FRAMES, callers, describe
from otel_pt2.job.hooks.subjects import compile_frame
from otel_pt2.job.hooks.wrappers import compiled_at, note_limit_hit
from otel_pt2.shared.facts.failure import job_failed
from otel_pt2.shared.faults import pass_on_if_the_jobs
from otel_pt2.shared.model import names
from otel_pt2.shared.model.code import is_pythons, users_frame
from otel_pt2.shared.model.engines import ENGINES
from otel_pt2.shared.model.events import Failure, Marked

# By a frame's file and function. The first that any frame matches is the one.
_PASSAGES = {
    "compile": r"_dynamo.convert_frame\.py ",
    "recomputation": r"utils.checkpoint\.py \S*(unpack_hook|recompute_fn|backward)$",
    "backward": r"_aot_autograd.runtime_wrappers\.py \S*backward",
    "compiled code": r"_dynamo.eval_frame\.py \S*compile_wrapper$|_aot_autograd.runtime_wrappers",
}
_IN_DYNAMO = re.compile(r"torch.(_dynamo.eval_frame|_dynamo.decorators)\.py$")


def _classes(*names: str) -> tuple[type, ...]:
    exc = sys.modules.get("torch._dynamo.exc")  # absent where only Triton compiles
    return tuple(getattr(exc, name) for name in names if hasattr(exc, name))


MAX_CAUSES = 16

_COMPILERS = ("torch", "triton", "sympy", "otel_pt2", *ENGINES)
_CONTROL_FLOW = ("RestartAnalysis", "SkipFrame")
_NEVER_SUPPRESSED = (
    "FailOnRecompileLimitHit",
    "UncapturedHigherOrderOpError",
    "ResumePrologueTracingError",
    "CompileOnOneRankUnsupported",
)


def failure_of(error: BaseException) -> Failure | None:
    if isinstance(error, _classes(*_CONTROL_FLOW)):
        return None
    kind = type(error)
    prefix = "" if kind.__module__ in ("builtins", "__main__") else f"{kind.__module__}."
    cause = vars(error).get("inner_exception")  # PyTorch wraps what a backend raises
    trace = cause.__traceback__ if isinstance(cause, BaseException) else None
    lines = list(traceback.walk_tb(trace or error.__traceback__))[-MAX_FRAMES:]
    return Failure(
        type=prefix + kind.__qualname__,
        message=_message_of(error),
        stack=[describe(frame, line) for frame, line in lines],
        interrupt=isinstance(error, (KeyboardInterrupt, SystemExit)),
        strings=[_message_of(each).strip() for each in causes_of(error) if _is_the_jobs(each)],
        names=[name for frame, _ in lines[-1:] for name in frame.f_code.co_names],
    )


def _message_of(error: BaseException) -> str:
    try:
        return str(error)
    except Exception as fault:  # expected: its `__str__` is the job's code
        pass_on_if_the_jobs(fault)
        return ""


def causes_of(error: BaseException | None) -> Iterator[BaseException]:
    """It and those that led to it, whose messages PyTorch copies into its own."""
    for _ in range(MAX_CAUSES):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _is_the_jobs(error: BaseException) -> bool:
    """Whether code other than the compiler's raised it. Its message may then be any text."""
    if type(error).__module__.startswith("torch."):  # a wrapper has the traceback of what it wraps
        return False
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    outside_python = (f for f in reversed(frames) if not is_pythons(f.f_code.co_filename))
    packages = (str(f.f_globals.get("__name__")).partition(".")[0] for f in outside_python)
    return next(packages, "torch") not in _COMPILERS


def exported_strings(frame: FrameType) -> list[str]:
    """Those among the arguments of the `torch.export` under way."""
    variables = next((f.f_locals for f in callers(frame) if f.f_code.co_name == "_export"), {})
    return strings_in({name: variables.get(name) for name in ("args", "kwargs")})


def predict_fate(failure: Failure, error: BaseException, frame: FrameType | None) -> None:
    """Dynamo decides whether to swallow the exception only after the root has ended."""
    from torch._dynamo import config, convert_frame

    found = compile_frame(frame)
    arguments = found.f_locals if found else {}
    failure.strings = [*failure.strings, *strings_in(arguments.get("locals", {}))]
    if failure.is_limit_hit:
        limit_type = arguments.get("limit_type") or "recompile_limit"
        own = getattr(arguments.get("cache_size"), "recompile_limit", None)
        failure.recompile_limit = own or getattr(config, limit_type, None)
        made, _ = compiled_at(found)
        if code := arguments.get("code"):
            note_limit_hit(code)
        if made and made.thread != get_ident() and limit_type == "recompile_limit":
            failure.limit_elsewhere = made.recompile_limit
    box = arguments.get("convert_frame_box")
    if arguments.get("one_graph") or getattr(box, "error_on_graph_break", False):
        return
    # Whether a `UserError` is a soft failure differs by version.
    soft = set(convert_frame.ConvertFrame.__call__.__code__.co_names) & {"UserError"}
    failure.suppressed = not isinstance(error, _classes(*_NEVER_SUPPRESSED)) and (
        isinstance(error, _classes("Unsupported", *soft))
        or (isinstance(error, Exception) and bool(config.suppress_errors))
    )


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
