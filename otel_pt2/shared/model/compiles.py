"""A finished compile and its phases: the same from a job, from a log and from a capture."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple, TypeVar

from otel_pt2.shared.model import names
from otel_pt2.shared.model.code import Place, is_users
from otel_pt2.shared.model.plain import Plain
from otel_pt2.shared.model.spans import Link, SpanIds
from otel_pt2.shared.model.stored import COUNT, SECONDS, stored, stored_under


class Metric(NamedTuple):
    """A counter."""

    name: str
    unit: str
    description: str
    labels: tuple[str, ...] = ()
    # Alerts compare ranks and watch for first events, so these series exist from the start.
    zeros: tuple[tuple[str, ...], ...] = ()
    limit: int | None = None  # of the open labels' values in a process; later ones are "other"
    open_labels: int = 1  # how many of the first labels are open-ended
    detail: bool = False  # only detail ranks send it


Measurement = tuple[Metric, tuple[str, ...], float]  # with its labels' values and its amount


class Fact(Plain):
    """Something known of a phase or a compile. Each kind has its file in `facts`."""

    MARKER: ClassVar[str] = ""  # kept as the span's own attributes, of which this is always one
    EVENT: ClassVar[str] = ""  # kept as an event of this name
    BOUNDS_ITSELF: ClassVar[bool] = False  # its parser has a limit, in place of the one for all

    time_ns: int = field(default=0, compare=False, kw_only=True)

    def measure(self) -> Iterable[Measurement]:
        return ()

    @property
    def is_routine(self) -> bool:
        """It may come once for each kernel, so a compile keeps a few and counts the rest."""
        return False


_F = TypeVar("_F", bound=Fact)


@dataclass(slots=True)
class Function:
    """The compiled frame. One that resumes after a break has the name of the one it resumes."""

    name: str = stored(names.CODE_FUNCTION)
    file: str = stored(names.CODE_FILE)
    line: int = stored(names.CODE_LINE, 0)
    resume_line: int = stored("pt2.compile.resume_line", 0)
    module: str = stored("pt2.compile.module")
    call_site: Place = stored("pt2.compile.call_site", Place())

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)

    @property
    def users_place(self) -> Place:
        """Where it is, or the user's line that called it if it is a library's."""
        return self.place if is_users(self.file) or not self.call_site.file else self.call_site


@dataclass(slots=True)
class Phase:
    """One timed phase; or a root; or, with `folded`, several phases of one name."""

    name: str
    ids: SpanIds
    parent: SpanIds | None
    start_ns: int
    end_ns: int
    facts: Sequence[Fact] = ()
    status: str | None = None  # set if an exception that reached the user left this phase
    compile_id: str = stored(names.COMPILE_ID)
    error_type: str = stored(names.ERROR_TYPE)
    stage: str = stored(names.PHASE_STAGE)
    self_time: float = stored(names.PHASE_SELF_TIME, 0.0, always=True)
    concurrent: bool = stored("pt2.phase.concurrent", False)
    interrupted: bool = stored("pt2.phase.interrupted", False)
    folded: int = stored("pt2.phase.folded", 0)
    total_time: float | None = stored("pt2.phase.total_time", None, SECONDS)  # of those folded
    handled: str = stored("pt2.phase.exception")  # an exception that did not reach the user
    function: str = stored("pt2.phase.function")
    metadata: Mapping[str, Any] = stored_under("pt2.phase.metadata.")

    @property
    def seconds(self) -> float:
        return (self.end_ns - self.start_ns) / 1e9


@dataclass(slots=True)
class Compile:
    """One root with its phases, in order of start. A compile nested in it is one of its own."""

    root: Phase
    function: Function
    links: Sequence[Link] = ()
    outer: SpanIds | None = None  # the root of the compile that it is nested in
    phases: Sequence[Phase] = ()
    kind: str = stored(names.COMPILE_KIND)
    outcome: str = stored(names.COMPILE_OUTCOME)
    is_recompile: bool = stored("pt2.compile.recompile", False, always=True)
    is_late: bool = stored(names.COMPILE_LATE, False)  # it started after warm-up
    cache: str = stored(names.COMPILE_CACHE)
    cpu_time: float | None = stored("pt2.compile.cpu_time", None, SECONDS)
    # That of the C++ compiler and the compile workers meanwhile.
    tools_cpu_time: float | None = stored("pt2.compile.tools_cpu_time", None, SECONDS)
    idle_time: float = stored("pt2.compile.idle_time", 0.0)  # gaps between gathered phases
    # While a root that had started earlier was at work on another thread. `stages` leaves it out.
    overlap_time: float = stored("pt2.compile.overlap_time", 0.0)
    # The C++ compiler's time: building kernels, which a cache keeps, and Inductor's own header.
    build_time: float = stored("pt2.compile.build_time", 0.0)
    header_time: float = stored("pt2.compile.header_time", 0.0)
    engine: str = stored("pt2.engine")
    restart_time: float = stored("pt2.compile.restart_time", 0.0)  # attempts thrown away
    config_digest: str = stored(names.CONFIG_DIGEST)
    phase_name: str = stored(names.PHASE_NAME)  # where the root is itself a phase of PyTorch's
    forward_trace_id: str = stored("pt2.forward.trace_id")
    # Totals, which count the phases without a span too. They leave out nested compiles.
    stages: Mapping[str, float] = stored_under("pt2.compile.stage_time.", SECONDS)
    passes: Mapping[str, float] = stored_under("pt2.compile.pass_time.", SECONDS)
    lookups: Mapping[str, int] = stored_under("pt2.compile.lookups.", COUNT)  # "<cache>.<result>"
    # For metrics alone, so a capture has neither: the name and seconds of each major phase, with
    # or without a span, and what the compile adds to the counters.
    major: Sequence[tuple[str, float]] = field(default=(), compare=False)
    measurements: Sequence[Measurement] = field(default=(), compare=False)

    def __hash__(self) -> int:
        return hash(self.root.ids)

    @property
    def ids(self) -> SpanIds:
        return self.root.ids

    @property
    def label(self) -> str:
        return self.root.name.removeprefix("compile ")

    @property
    def seconds(self) -> float:
        """Without nested compiles, idle gaps and overlap, so that compiles add up."""
        return math.fsum(self.stages.values())

    @property
    def own_share(self) -> float:
        """The part of its time that no other root has counted."""
        busy = self.root.seconds - self.idle_time
        return max(1 - self.overlap_time / busy, 0) if busy > 0 else 1

    def linked(self, kind: str) -> SpanIds | None:
        return next((link.target for link in self.links if link.kind == kind), None)

    def all(self, kind: type[_F]) -> list[_F]:
        """The facts of that kind, on the root and on the phases."""
        holders = (self.root, *self.phases)
        return [fact for holder in holders for fact in holder.facts if type(fact) is kind]

    def one(self, kind: type[_F]) -> _F | None:
        """The root's fact of that kind."""
        for fact in self.root.facts:
            if type(fact) is kind:
                return fact
        return None


class Listener:
    """What the assembler tells, in values that nobody changes afterwards.

    A parent starts before its children and finishes after them. A phase without children may
    finish without having started.
    """

    def compile_started(self, compile: Compile) -> None: ...

    def phase_started(self, phase: Phase) -> None: ...

    def phase_finished(self, phase: Phase) -> None: ...

    def compile_finished(self, compile: Compile) -> None: ...

    def measured(self, measurements: Iterable[Measurement]) -> None:
        """What was counted between compiles."""

    def marked(self, marker: Phase) -> None:
        """A span of no compile, with one fact: a `torch.compile` was never called, for one."""


class Collector(Listener):
    def __init__(self) -> None:
        self.compiles: list[Compile] = []

    def compile_finished(self, compile: Compile) -> None:
        self.compiles.append(compile)
