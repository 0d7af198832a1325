"""Reads what a log's records say of a compile: its function, its settings and its failure."""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any

from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model.code import Frame, is_users
from otel_pt2.shared.model.events import Config, Failure
from otel_pt2.shared.model.features import is_volatile
from otel_pt2.shared.model.messages import cut

MAX_PATHS = 100_000  # in one process's string table

_DYNAMO_ITSELF = ("convert_frame.py", "eval_frame.py")

_GROUPS = ("dynamo", "inductor", "functorch", "compiler")
_Setting = str | bool | int | float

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


def read_stack(start: Any, paths: dict[int, str]) -> list[Frame]:
    """Outermost first. A frame that lacks a field is left out."""
    entries = start.get("stack") if isinstance(start, dict) else None
    frames = []
    for entry in entries if isinstance(entries, list) else ():
        if isinstance(entry, dict):
            name, index, line = entry.get("name"), entry.get("filename"), entry.get("line")
            if isinstance(name, str) and isinstance(index, int) and isinstance(line, int):
                frames.append(Frame(name, paths.get(index, ""), line))
    return frames


def compiled_frame(stack: list[Frame]) -> Frame | None:
    """The earliest logs end the stack inside Dynamo, and name the function only in its metrics."""
    if stack and stack[-1].file and not stack[-1].file.endswith(_DYNAMO_ITSELF):
        return stack[-1]
    return None


def users_frames(stack: list[Frame]) -> list[Frame]:
    """The callers outside installed packages."""
    return [frame for frame in stack[:-1] if is_users(frame.file)]


class Configs:
    """A log does not hold PyTorch's defaults, so changes count from the process's first dump."""

    def __init__(self) -> None:
        self.first: dict[str, _Setting] = {}
        self.current: dict[str, _Setting] = {}
        self._dumps: dict[str, str] = {}
        self._config: Config | None = None

    def read(self, fields: Mapping[str, Any]) -> Config | None:
        changed = False
        for group in _GROUPS:
            dump = fields.get(f"{group}_config")
            if isinstance(dump, str) and dump != self._dumps.get(group):
                settings = _settings(group, dump)
                if group not in self._dumps:
                    self.first |= settings
                self._dumps[group] = dump
                self.current |= settings
                changed = True
        if changed:
            digest = hashlib.sha256(ascii(sorted(self.current.items())).encode()).hexdigest()[:12]
            moved = {k: v for k, v in self.current.items() if v != self.first.get(k)}
            self._config = Config(digest, moved)
        return self._config


def _settings(group: str, dump: str) -> dict[str, _Setting]:
    try:
        steady = (item for item in json.loads(dump).items() if not is_volatile(item[0]))
        return {f"{group}.{name}": _setting(value) for name, value in steady}
    except (AttributeError, RecursionError, ValueError):
        count_dropped("value", "unreadable")
        return {}


def _setting(value: Any) -> _Setting:
    if isinstance(value, str | bool | int | float):
        return value
    # PyTorch dumps its sets as lists, in an order that differs from one process to the next.
    return str(sorted(value, key=str) if isinstance(value, list) else value)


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
