"""Reads how a compile failed from its metrics, and predicts whether the user saw it."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import Any

from otel_pt2.model.events import Failure
from otel_pt2.model.messages import cut

# From here on every break that Dynamo survives is logged, so one that is not was `fullgraph`'s.
_LOGS_EVERY_BREAK = (2, 13)

_USERS_STACK = "\nfrom user code:"
_TRACEBACK = "Traceback (most recent call last):"
_RAISED = re.compile(r"\n([\w.]{1,200}): (.*)", re.DOTALL)
_LIMIT_MESSAGE = "Dynamo recompile limit exceeded"
_SURVIVED_LIMITS = ("RecompileLimitExceeded", "CacheLimitExceeded")
# The log drops an exception's module. Redaction needs it to know which messages quote values.
_MODULES = {
    "InductorError": "torch._inductor.exc",
    **dict.fromkeys(
        (
            *_SURVIVED_LIMITS,
            "ArgsMismatchError",
            "BackendCompilerFailed",
            "FailOnRecompileLimitHit",
            "InternalTorchDynamoError",
            "TorchRuntimeError",
            "UncapturedHigherOrderOpError",
            "Unsupported",
            "UserError",
        ),
        "torch._dynamo.exc",
    ),
}


def users_stack_in(traceback: str) -> str:
    """The end of a `dynamo_error`. The message in the metrics was taken before that was added."""
    _, found, stack = cut(traceback).rpartition(_USERS_STACK)
    return found + stack.partition("\n\n")[0] if found else ""


def fields_of_error(traceback: str) -> dict[str, str]:
    """As the metrics would have told of that `dynamo_error`."""
    found = _RAISED.search(cut(traceback.rpartition(_TRACEBACK)[2]))
    return {"fail_type": found[1], "fail_reason": found[2]} if found else {}


def failure_in(
    fields: Mapping[str, Any],
    *,
    users_stack: str,
    is_forward: bool,
    has_graph_break: bool,
    torch_version: str | None,
    recompile_limit: Any,
) -> Failure | None:
    written = fields.get("fail_type")
    if not isinstance(written, str) or not written:
        return None
    written = written.removeprefix("<class '").removesuffix("'>")
    name = written.rpartition(".")[2]
    message = str(fields.get("fail_reason") or "")
    if _USERS_STACK not in message:
        message += f"\n{users_stack or _users_frame(fields)}".rstrip()
    at_limit = name in _SURVIVED_LIMITS or message.startswith(_LIMIT_MESSAGE)
    if not is_forward or name == "FailOnRecompileLimitHit":
        suppressed = False
    elif name in ("Unsupported", "UserError") or at_limit:
        suppressed = at_limit or has_graph_break or _release(torch_version) < _LOGS_EVERY_BREAK
    else:
        suppressed = fields.get("config_suppress_errors") is True
    return Failure(
        f"{_MODULES[written]}.{written}" if written in _MODULES else written,
        message,
        suppressed=suppressed,
        recompile_limit=recompile_limit if type(recompile_limit) is int else None,
    )


def _users_frame(fields: Mapping[str, Any]) -> str:
    """All that an older log has of the stack."""
    file, line = fields.get("fail_user_frame_filename"), fields.get("fail_user_frame_lineno")
    is_known = type(file) is str and type(line) is int
    return f'{_USERS_STACK}\n   File "{file}", line {line}, in ?' if is_known else ""


def _release(version: str | None) -> tuple[int, int]:
    found = re.match(r"(\d{1,4})\.(\d{1,4})", version or "")
    return (int(found[1]), int(found[2])) if found else (0, 0)
