"""What kind of root a piece of work gets, what it is called, and what belongs to it."""

from dataclasses import dataclass, replace

from otel_pt2.shared.assemble.state import OpenCompile, OpenPhase
from otel_pt2.shared.facts.graph_break import GraphBreak
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.code import Place, resumed_function
from otel_pt2.shared.model.compiles import Function
from otel_pt2.shared.model.events import PhaseStarted, Subject
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import Link, SpanIds, clean_text
from otel_pt2.shared.model.stages import (
    CACHE_HIT,
    ENGINE_COMPILE,
    FULLGRAPH_CAPTURE,
    ROOT_KINDS,
    TRITON_PHASES,
    Traits,
)

MAX_FORWARDS = 1024  # compile ids remembered
MAX_NAMESAKES = 16  # forwards remembered for each of them
AT_CALL = "at_call"  # stands for a phase, where something happened outside all of them


def opens_root(name: str, parent: OpenPhase | None) -> bool:
    """An engine's compile is one root, though it calls `aot_compile()`."""
    is_engines = parent is not None and parent.name == ENGINE_COMPILE
    return name in ROOT_KINDS and not (is_engines and name == FULLGRAPH_CAPTURE)


def kind_of(event: PhaseStarted, traits: Traits, subject: Subject) -> str:
    kind = ROOT_KINDS.get(event.name)
    if kind in ("forward", None) and subject.exporting:
        return "export"
    if kind == "forward" and (event.compile_id or "").startswith("!"):
        return "compiled_autograd"
    if event.precompiled:
        return "forward"
    if event.name == CACHE_HIT:  # outside a compile, so a loader that has no hook is at work
        return "load"
    at_call = traits.stage in ("autotune", "cudagraphs") or event.name in (*TRITON_PHASES, AT_CALL)
    return kind or ("runtime" if at_call else "other")


def label_of(kind: str, phase: str, *, backward: bool) -> str:
    """For a root that has no function of its own."""
    if kind == "runtime":
        return "Triton kernels" if phase in TRITON_PHASES else "backward" * backward
    return phase if kind == "other" else ""


def root_name(kind: str, label: str) -> str:
    words = ("compile", "" if kind == "forward" else kind, label)
    return clean_text(" ".join(filter(None, words)), 256)


def function_of(subject: Subject, redactor: Redactor) -> tuple[Function, str]:
    """The compiled frame, and a label for its root that its author would recognise."""
    function, label = Function(module=subject.module_class or ""), subject.module_class or ""
    if subject.code is not None:
        label, function.resume_line = resumed_function(subject.code.function)
        module = redactor.text(subject.python_module or "")  # it spells out a path
        function.name = clean_text(f"{module}.{label}" if module else label)
        function.file, function.line = redactor.text(subject.code.file), subject.code.line
    if subject.call_site is not None and (file := redactor.text(subject.call_site.file)):
        function.call_site = Place(file, subject.call_site.line)
    label = subject.wraps or label or redactor.text(subject.load_file)
    return function, label.rpartition("<locals>.")[2]


def rename(source: OpenCompile, subject: Subject, redactor: Redactor) -> None:
    compile, subject.call_site = source.draft.compile, source.subject.call_site
    compile.function, label = function_of(subject, redactor)
    compile.root.name = root_name(source.kind, label)


def gathering_key(
    thread: int, kind: str, compile_id: str | None, name: str, backward: bool
) -> tuple[object, ...] | None:
    """Top-level phases with one key share a root. Otherwise each would be a trace of its own."""
    if name in ROOT_KINDS or kind == "forward":
        return None
    return thread, kind, compile_id, backward, name if kind == "other" else None


def outcome_of(compile: OpenCompile) -> str:
    draft = compile.draft
    if compile.root.interrupted:
        return "interrupted"
    if draft.failure is not None and compile.subject.handles_failure:
        return "rejected"
    if draft.failure is not None:
        return "fallback" if draft.failure.suppressed else "error"
    if compile.root.name != "dynamo":
        return "ok"
    if "graph_op_count" in draft.record:
        compiled = draft.record["graph_op_count"] is not None
    else:  # a compile inside a compile has no record, but only a skipped frame builds no guards
        compiled = any(stage == "guards" for _, stage, _ in compile.self_ns)
    if compiled:
        return "ok"
    # Older versions skip a frame whose graph break cannot be resumed, where newer ones raise.
    return "fallback" if draft.all(GraphBreak) else "skipped"


@dataclass(slots=True)
class _Forward:
    ids: SpanIds
    label: str = ""
    function: Function | None = None
    config_digest: str = ""
    has_backward: bool = False


class Forwards:
    """Links a backward, or work at a first call, to its forward."""

    def __init__(self) -> None:
        self._by_id: Bounded[str, list[_Forward]] = Bounded(MAX_FORWARDS)

    def link(self, source: OpenCompile) -> None:
        """At a compile's start."""
        compile, origin = source.draft.compile, source.subject.origin
        namesakes = self._by_id.get(source.id or "", [])
        if source.kind in ("forward", "compiled_autograd"):
            forward = _Forward(compile.ids)
            if origin is not None:
                origin.forward = forward
            self._by_id.put(source.id or "", [*namesakes, forward][-MAX_NAMESAKES:])
            self.update(source)
        elif source.kind in ("backward", "runtime"):
            # Ids repeat after a reset, so a backward takes the latest forward that lacks one.
            free = [f for f in namesakes if not (f.has_backward and source.kind == "backward")]
            by_id = next(reversed(free or namesakes), None) if source.id else None
            found = origin.forward if origin else by_id
            if found is not None and found.function is not None:
                found.has_backward |= source.kind == "backward"
                call_site = compile.function.call_site
                compile.function = replace(found.function)
                compile.function.call_site = (
                    call_site if call_site.file else found.function.call_site
                )
                direction = "backward " * (source.kind == "runtime" and source.root.backward)
                compile.root.name = root_name(source.kind, direction + found.label)
                compile.links = [Link("forward", found.ids), *compile.links]
                compile.forward_trace_id = f"{found.ids.trace_id:032x}"
                compile.config_digest = found.config_digest

    def update(self, source: OpenCompile) -> None:
        """A forward's name and settings may be known only at its end."""
        compile = source.draft.compile
        for forward in self._by_id.get(source.id or "", [])[-1:]:
            if forward.ids == compile.ids:
                forward.label = compile.root.name.removeprefix(root_name(source.kind, "")).strip()
                forward.function, forward.config_digest = compile.function, compile.config_digest
