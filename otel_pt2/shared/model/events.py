"""What a source saw, as plain data. Every source feeds these to the one assembler.

Times are epoch nanoseconds. A *thread* is any integer under which phases nest: a real thread's
id, or a lane that a source without threads works out.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.names import NEVER_RAN
from otel_pt2.shared.model.plain import Plain
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.model.stages import FRAME_COMPILE

if TYPE_CHECKING:
    from otel_pt2.shared.model.compiles import Fact
    from otel_pt2.shared.model.redaction import Redactor


class Origin:
    """Shared by a forward and its backward, where a source can tell. The assembler fills it."""

    __slots__ = ("forward",)

    def __init__(self) -> None:
        self.forward: Any = None


class CpuClocks(NamedTuple):
    """Seconds of CPU time."""

    thread: float
    tools: float  # the C++ compiler and the compile workers


class Subject(Plain):
    """What a source knows about a piece of work when it starts. Every field may be missing."""

    code: Frame | None = None  # the compiled frame, under the name that Dynamo gave it
    python_module: str | None = None
    module_class: str | None = None
    wraps: str | None = None  # the function behind the frame, where the frame is a wrapper
    call_site: Frame | None = None
    exporting: bool = False
    origin: Origin | None = None
    caller: SpanIds | None = None  # the application's active span
    cpu: CpuClocks | None = None
    monotonic: float | None = None
    compiled_at: Frame | None = None  # the user's `torch.compile`
    compiles_module: bool = False  # that call was on a module, and not on a function or a method
    is_nested: bool = False  # code that runs eagerly under that wrapper called this frame
    features: tuple[str, ...] = ()
    recording_cause: str | None = None  # why no CUDA graph fitted; empty if there was none to try
    recorded_sizes: int = 0  # for which that graph has a CUDA graph by now
    engine: str = ""  # the serving engine that does this work
    load_source: str = ""
    load_file: str = ""  # names a load that has no function
    handles_failure: bool = False  # the loader catches an exception, and goes on without it


class Failure(Plain):
    """An exception that left a phase. A restart or a skipped frame is none."""

    type: str
    message: str
    stack: Sequence[Frame] = ()
    suppressed: bool = False  # Dynamo will swallow it and run the frame eagerly
    interrupt: bool = False  # KeyboardInterrupt or SystemExit
    recompile_limit: int | None = None  # the limit, if this is the recompile limit being hit
    limit_elsewhere: int = 0  # the limit in the thread that called `torch.compile`, if another did
    strings: Sequence[str] = ()  # the job's: its own messages, and those among the arguments
    names: Sequence[str] = ()  # that the code which raised it spells

    @property
    def is_limit_hit(self) -> bool:
        kinds = ("RecompileLimitExceeded", "CacheLimitExceeded", "FailOnRecompileLimitHit")
        return self.type.endswith(kinds) or self.message.startswith(
            "Dynamo recompile limit exceeded"
        )


class Event(Plain):
    thread: int


class TimedEvent(Event):
    time_ns: int


def compile_id_in(metadata: Mapping[str, Any]) -> str | None:
    found = metadata.get("compile_id")
    return found if type(found) is str and found != "None" else None


class PhaseStarted(TimedEvent):
    name: str
    compile_id: str | None
    metadata: Mapping[str, Any]  # the `args` of PyTorch's event
    subject: Subject | None = None  # on a phase that may open a root

    @property
    def precompiled(self) -> Frame | None:
        """The function, if this phase loads one that an earlier run compiled."""
        found = self.metadata.get
        name, file, line = found("co_name"), found("co_filename"), found("co_firstlineno")
        if self.name == FRAME_COMPILE and type(name) is type(file) is str and type(line) is int:
            return Frame(str(name), str(file), line)
        return None


class PhaseEnded(TimedEvent):
    name: str
    failure: Failure | None = None
    cpu: CpuClocks | None = None
    metadata: Mapping[str, Any] | None = None  # the start's, and what PyTorch has added since


class Named(Event):
    """What a root is about, where that is known only once its work is done."""

    subject: Subject


class Config(Plain):
    """The compiler's configuration: a digest, and the settings worth showing."""

    digest: str
    settings: Mapping[str, Any]


class MetricsRecorded(Event):
    """One `CompilationMetrics`. A forward's comes before its root ends, a backward's after."""

    fields: Mapping[str, Any]
    config: Config | None = None


class Instant(TimedEvent):
    """One of PyTorch's instant events, such as `fx_graph_cache_hit`, with its `args`."""

    name: str
    metadata: Mapping[str, Any]


class CacheEntryRead(TimedEvent):
    """The FX graph cache was asked for `key`, whose inputs are `components`."""

    key: Any
    components: Any
    was_empty: bool = False  # the cache's folder held no graph at the process's first lookup
    is_first: bool = False  # of the process


class CppCompiled(Event):
    seconds: float
    is_header: bool


class EngineKeyMade(TimedEvent):
    """An engine looked for a whole compiled model under `key`, and is now loading or compiling."""

    model: str  # any text that tells one model from another
    key: str
    parts: Mapping[str, str]  # a digest of each part of the key
    flags: Mapping[str, str]  # the server's, already masked


class KeyCompared(TimedEvent):
    """A key that missed, against the nearest one in the cache. Each change is name, was, now."""

    changes: Sequence[tuple[str, object, object]]
    files: Sequence[str] = ()  # the source files that differ
    strings_are_the_jobs: bool = False  # to be masked, like the value of a variable
    was_empty: bool = False
    is_unexplained: bool = False  # it has other keys, which could not be compared


class PieceCompiled(TimedEvent):
    engine: str
    index: int
    range: str
    is_reused: bool


class Submodule(NamedTuple):
    name: str
    classes: tuple[str, ...]  # of all the modules in it, its own first
    is_spelled: bool  # its parent's class has the name in its code


class GraphBreakReported(TimedEvent):
    """The text of the `dynamo_graph_break_reason` artifact."""

    text: str
    strings: Sequence[str] = ()  # among the compiled frame's arguments
    submodule: Submodule | None = None  # the one with most of the parameters


class RecompileReported(Event):
    """The `recompile_reasons` artifact: the first failed guard of each cached version."""

    reasons: Sequence[str]


# A tensor's sizes, its strides, and which of its dimensions are dynamic.
TensorSizes = tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...]]


class Traced(Event):
    """What one compile went through and now guards. Keys are sources, as `L['x']`."""

    code: Sequence[CodeType]
    checks: Sequence[str]
    stacks: Mapping[str, Sequence[Any]]  # where each was first read, if this PyTorch keeps that
    conditions: Sequence[str]  # the checks on dynamic sizes, each with a comment on who made it
    enums: Collection[str]
    tensors: Mapping[str, TensorSizes]
    numbers: Mapping[str, float]  # the present values of the dynamic ones
    branches_on_size: bool
    training: bool | None  # of the module, if there is one
    instance: int  # that module's id
    owner: str  # the frame's name for that module
    variadic: tuple[str, ...]  # and for its `*args` and `**kwargs`
    keywords: Sequence[str]  # the sources of what is in the latter
    is_static: bool  # as under `dynamic=False`


class SizePinned(Event):
    """A dynamic size or number was made a constant again."""

    sources: Sequence[str]
    stack: Sequence[Frame]


class Operation(NamedTuple):
    name: str
    stack: str
    modules: Mapping[str, tuple[str, object]]  # the path and class of each, outermost first
    sizes: int | None  # a hash of its result's static sizes, if they were read


class GraphCaptured(Event):
    operations: Sequence[Operation]
    size: int = 0  # with the operations of its subgraphs, and its inputs
    is_dynamic: bool = False


class TracingSampled(Event):
    frame: Frame | None  # the user's line that Dynamo is at, if there is one
    weight: int


class WorkSampled(Event):
    work: str  # `ONE_OFF`, `SYMBOLIC`, or empty for the phase's own
    weight: int


class Observed(TimedEvent):
    """A fact that needs nothing of its compile. It is made once its text can be masked."""

    fact_of: Callable[[Redactor], Fact]


class Marked(Observed):
    """A fact of no compile, which gets a span of its own."""

    span: str = NEVER_RAN


class CudagraphSkipped(TimedEvent):
    reason: str


class OutsidePhases(Event):
    """Something happened in a call of a compiled graph or of a kernel, with no phase open."""

    event: TimedEvent
    compile_id: str | None
    backward: bool
    subject: Subject


class CountersMoved(Event):
    """How far PyTorch's counters rose, by group and key, since the last such event."""

    rises: Mapping[tuple[str, str], int]


class StackSampled(Event):
    frame: Frame
    weight: int = 1  # the hundredths of a second that it stands for
