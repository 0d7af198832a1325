"""Matches each of PyTorch's `CompilationMetrics` to the root that it describes."""

from collections.abc import Mapping
from typing import Any

from otel_pt2.shared.assemble.roots import rename
from otel_pt2.shared.assemble.state import OpenCompile
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.events import MetricsRecorded, Subject
from otel_pt2.shared.model.redaction import Redactor


def owns_record(compile: OpenCompile, event: MetricsRecorded) -> bool:
    fields = event.fields
    if compile.thread != event.thread or (compile.has_record and compile.kind != "runtime"):
        return False
    is_capture = compile.kind == "compiled_autograd" and not compile.root.name
    if compile.kind in ("other", "load") or is_capture:
        return False  # PyTorch keeps no record of these
    runtime = fields.get("is_runtime") is True
    backward = fields.get("is_forward") is False and not runtime
    if (compile.kind == "runtime", compile.kind == "backward") != (runtime, backward):
        return False
    if runtime and compile.id is None:
        return not fields.get("compile_id")
    if compile.id is None:  # an export, whose record names no function
        return fields.get("co_name") is None
    return (fields.get("compile_id") or compile.id) == compile.id


def take_record(compile: OpenCompile, event: MetricsRecorded) -> None:
    draft, compile.has_record, compile.awaits_record = compile.draft, True, False
    draft.record = _summed(draft.record, event.fields) if draft.record else event.fields
    draft.config = event.config
    if event.config is not None and not draft.compile.forward_trace_id:
        draft.compile.config_digest = event.config.digest


def _summed(earlier: Mapping[str, Any], record: Mapping[str, Any]) -> Mapping[str, Any]:
    """The records of several calls, as one."""
    total = dict(record)
    for name, value in earlier.items():
        if name == "start_time_us":
            total[name] = value
        elif name.endswith("_us") and name != "end_time_us" and type(value) is int:
            total[name] = value + (more if type(more := record.get(name)) is int else 0)
    return total


def name_from_record(source: OpenCompile, redactor: Redactor) -> None:
    """For a compile whose start said nothing of its function."""
    compile, record = source.draft.compile, source.draft.record
    name, file, line = (record.get(key) for key in ("co_name", "co_filename", "co_firstlineno"))
    if not compile.function.name and type(name) is type(file) is str and type(line) is int:
        rename(source, Subject(Frame(str(name), str(file), line)), redactor)
