"""The scalar fields and short lists of PyTorch's own `CompilationMetrics`."""

from __future__ import annotations

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from otel_pt2.facts.graph_break import reason_of
from otel_pt2.facts.parsing import Draft, Parser
from otel_pt2.facts.recompile import failed_guards
from otel_pt2.model.compiles import Fact
from otel_pt2.model.spans import clean_attributes, clean_text
from otel_pt2.model.stored import stored_under

MAX_FIELD_CHARS = 1024
MAX_FIELD_ITEMS = 8

# The text fields that hold nothing of the job's but a name.
_PLAIN = re.compile(r"compile_id|frame_key|co_name|\w+_(version|ops|keys|type)|triton_kernel_\w+")
# Dumps, and fields that other facts carry in a safer form.
_OMITTED = re.compile(r"\w+_config|\w*stack_trace")
_FIGURES = (int, float, bool)


@dataclass(slots=True)
class CompilationMetrics(Fact):
    MARKER = "pt2.metrics."

    fields: Mapping[str, Any] = stored_under(MARKER)


@functools.lru_cache(1024)
def _key_of(name: str) -> str:
    return "" if _OMITTED.fullmatch(name[:116]) else clean_text(name, 116)


class RecordParser(Parser):
    def finish(self, draft: Draft) -> None:
        fields = {}
        for name, value in draft.record.items():
            if value is not None and (key := _key_of(name)):
                fields[key] = value if type(value) in _FIGURES else _value(name, value, draft)
        if cleaned := clean_attributes(fields):
            draft.facts.append(CompilationMetrics(cleaned))


def _value(name: str, value: Any, draft: Draft) -> Any:
    redactor = draft.redactor
    if isinstance(value, (set, list)):
        texts = [item for item in value if isinstance(item, str)]
        texts = (
            [_value(name, text, draft) for text in texts] if len(texts) <= MAX_FIELD_ITEMS else []
        )
        return sorted(filter(None, texts)) or None
    if not isinstance(value, str):
        return value
    if name == "graph_node_shapes" and len(value) > MAX_FIELD_CHARS:
        return None  # a part of it would say nothing
    if name.endswith("_filename"):
        value = redactor.text(value)
    elif name == "fail_type" and redactor.hides_text:
        value = redactor.qualified(value.removeprefix("<class '").removesuffix("'>"))
    elif name == "recompile_reason":
        value = failed_guards(draft)[0].reason
    elif name == "restart_reasons":
        value = redactor.message(reason_of(redactor.cut(value)))
    elif not _PLAIN.fullmatch(name[:116]):
        is_attached = name in ("graph_node_shapes", "recompile_user_contexts")
        value = redactor.message(value, is_attached=is_attached)
    return clean_text(value, MAX_FIELD_CHARS) or None
