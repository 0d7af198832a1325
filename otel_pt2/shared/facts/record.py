"""What PyTorch records by itself: `CompilationMetrics`, counters, settings and log artifacts."""

import functools
import re
from collections.abc import Mapping
from typing import Any

from otel_pt2.shared.facts.graph_break import kind_of, reason_of
from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.facts.recompile import failed_guards
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Fact, Metric
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import clean_attributes, clean_text
from otel_pt2.shared.model.stored import COUNT, stored, stored_under

MAX_FIELD_CHARS = 1024
MAX_FIELD_ITEMS = 8

# The text fields that hold nothing of the job's but a name.
_PLAIN = re.compile(r"compile_id|frame_key|co_name|\w+_(version|ops|keys|type)|triton_kernel_\w+")
# Dumps, and fields that other facts carry in a safer form.
_OMITTED = re.compile(r"\w+_config|\w*stack_trace")
_NODE = re.compile(r"'\w+'")
_STATIC_SHAPES = re.compile(r"\{(?:(?:, )?'\w+': \[[\d, ]*\])*\}")
_FIGURES = (int, float, bool)

LABELS = ("pt2.counter.group", "pt2.counter.name")
RISES = Metric("pt2.counter", "{event}", "PyTorch's counters", LABELS, (), 96, 2, detail=True)

_MESSAGE_GROUPS = ("graph_break", "unimplemented", "inline_call", "unimplemented_with_reason")
_NAME = re.compile(r"[A-Za-z_][\w.:]{0,79}", re.ASCII)
_SHAPES = re.compile(r"_(?:\d|s\d|u\d|\().*")

MAX_DIGESTS = 256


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
    elif name == "graph_node_shapes" and redactor.masks_values and _STATIC_SHAPES.fullmatch(value):
        value = redactor.text(_NODE.sub(f"'{names.MASK}'", value))  # as below, and much sooner
    elif name == "recompile_reason":
        value = failed_guards(draft)[0].reason
    elif name == "restart_reasons":
        value = redactor.message(reason_of(redactor.cut(value)))
    elif not _PLAIN.fullmatch(name[:116]):
        is_attached = name in ("graph_node_shapes", "recompile_user_contexts")
        value = redactor.message(value, is_attached=is_attached)
    return clean_text(value, MAX_FIELD_CHARS) or None


class Counters(Fact):
    """Counters also move between compiles, so the assembler measures them itself."""

    EVENT = "pt2.counters"

    rises: Mapping[str, int] = stored_under("", COUNT)


class CounterParser(Parser):
    def finish(self, draft: Draft) -> None:
        if draft.counters:
            rises = {clean_text(".".join(kind)): rise for kind, rise in draft.counters.items()}
            draft.facts.append(Counters(rises))


def counter_kind(group: str, key: str) -> tuple[str, str]:
    if group in _MESSAGE_GROUPS:
        return group, kind_of(key)
    if group == "resumes":  # keyed by function
        return group, "total"
    if group == "aten_mm_info":  # keyed by operator and shapes
        key = _SHAPES.sub("", key[:400])
    return _name(group), _name(key)


def _name(text: str) -> str:
    return text if _NAME.fullmatch(text) else "other"


class ChangedSettings(Fact):
    EVENT = "pt2.config"

    # The digest, and such as "inductor.max_autotune" or "env.TORCHINDUCTOR_FREEZING".
    values: Mapping[str, Any] = stored_under("")


def shown_settings(settings: Mapping[str, Any], redactor: Redactor) -> dict[str, Any]:
    def shown(name: str, value: Any) -> Any:
        is_number = not isinstance(value, str) or (name.startswith("env.") and value.isdecimal())
        return value if is_number else redactor.setting(value)

    return {clean_text(name, 128): shown(name, value) for name, value in settings.items()}


class ConfigParser(Parser):
    def __init__(self) -> None:
        self._digests: set[str] = set()

    def finish(self, draft: Draft) -> None:
        if draft.config is None or draft.config.digest in self._digests:
            return
        if len(self._digests) >= MAX_DIGESTS:
            self._digests.clear()
        self._digests.add(draft.config.digest)
        shown = shown_settings(draft.config.settings, draft.redactor)
        values = {names.CONFIG_DIGEST: draft.config.digest, **shown}
        draft.facts.append(ChangedSettings(values, time_ns=draft.compile.root.start_ns))


class Artifact(Fact):
    EVENT = "pt2.artifact"

    name: str = stored("pt2.artifact.name")
    message: str = stored("pt2.artifact.message")


def artifact_of(name: str, message: str, redactor: Redactor) -> Artifact:
    is_about_values = "guard" in name or name.startswith(("recompiles", "graph_breaks"))
    return Artifact(name, redactor.message(message, is_attached=not is_about_values))
