"""What the assembler holds while a compile is open. Nothing outside this package sees it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from otel_pt2.shared.facts.kernels import Kernel, KernelTimed
from otel_pt2.shared.facts.parsing import Draft
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.compiles import Compile, Fact, Measurement, Phase
from otel_pt2.shared.model.events import CpuClocks, Failure, Subject
from otel_pt2.shared.model.spans import SpanIds
from otel_pt2.shared.model.stages import Traits

MAX_NAMES = 256  # distinct phase names in one compile; further ones count as one name
OTHER_NAMES = "other_phases"
MAX_SAMPLED_FRAMES = 256  # for each phase


class InFlight(NamedTuple):
    compile: Compile  # as it was when it started
    thread: int
    started: float | None  # by `time.monotonic()`, where the source knows
    is_users: bool  # a phase of the user's own, which may go on as long as the job


@dataclass(slots=True)
class TimedKernel:
    kernel: Kernel
    start_ns: int
    end_ns: int


@dataclass(slots=True)
class OpenKernels:
    """A compile's kernels of one step."""

    sent: int = 0
    slowest: list[TimedKernel] = field(default_factory=list)  # of the others
    folds: dict[tuple[str, str], TimedKernel] = field(default_factory=dict)  # by origin and cache


@dataclass(slots=True, eq=False)
class OpenPhase:
    name: str
    traits: Traits
    compile: OpenCompile
    parent: OpenPhase | None
    start_ns: int
    stage: str
    backward: bool
    metadata: Mapping[str, Any]
    concurrent: bool = False
    ids: SpanIds | None = None  # chosen when it, or something under it, is known to need a span
    end_ns: int = 0
    total_ns: int = 0  # the duration, or the sum of the folded durations
    covered_ns: int = 0  # the part of `total_ns` that child spans account for
    hidden_ns: int = 0  # the part that children too short for a span account for
    folded: int = 0
    kept: bool = False  # something refers to its span, so it cannot fold
    failure: Failure | None = None
    failing_child: OpenPhase | None = None  # held back until the fate of its exception is known
    is_error: bool = False  # its failure reached the user
    interrupted: bool = False
    facts: tuple[Fact, ...] = ()
    held_kernels: tuple[KernelTimed, ...] = ()  # of a pool thread's phase, until it ends
    samples: Counter[Frame] | None = None
    folds: dict[tuple[str, bool], OpenPhase] | None = None

    def fail_with(self, failure: Failure | None) -> Failure | None:
        """Returns the failure, unless it was only an interrupt."""
        if failure and failure.interrupt:
            self.interrupted = True
        elif failure:
            self.failure, draft = failure, self.compile.draft
            draft.redactor.spelled.add(names=failure.names)
            if failure.strings:
                draft.redactor = draft.redactor.knowing(failure.strings)
        return self.failure

    def add_sample(self, frame: Frame, weight: int) -> None:
        samples = self.samples = self.samples or Counter()
        if frame in samples or len(samples) < MAX_SAMPLED_FRAMES:
            samples[frame] += weight


@dataclass(slots=True, eq=False)
class OpenCompile:
    """One root, and the exact totals of everything under it, folded or not."""

    kind: str
    id: str | None
    thread: int
    subject: Subject
    root: OpenPhase = field(init=False)
    draft: Draft = field(init=False)
    flight: InFlight = field(init=False)
    has_record: bool = False
    awaits_record: bool = False  # the call that it is part of has not returned
    recordings: int = 0  # of its CUDA graphs, in earlier roots too; 0 if this root has none
    cpu: CpuClocks | None = None
    idle_ns: int = 0
    last_attempt_ns: int = 0
    resumed_ns: int = 0  # when its present top-level phase started
    shadowed_ns: int = 0  # until then, a root that had started earlier was at work too
    overlap_ns: int = 0
    # Of a load's threads: self time as in `self_ns`, and their first start and last end.
    helpers_ns: dict[tuple[str, str, bool], int] = field(default_factory=dict)
    helped: tuple[int, int] | None = None
    phases: list[Phase] = field(default_factory=list)
    measurements: list[Measurement] = field(default_factory=list)
    self_ns: dict[tuple[str, str, bool], int] = field(default_factory=dict)  # family, stage, bwd
    major: list[tuple[str, float]] = field(default_factory=list)
    repeats: dict[str, list[int]] = field(default_factory=dict)  # name: count, total time
    kernels: dict[str, OpenKernels] = field(default_factory=dict)  # by step
    fact_count: int = 0
    routine_count: int = 0
    slow_count: int = 0


@dataclass(slots=True)
class OpenThread:
    stack: list[OpenPhase] = field(default_factory=list)
    now_ns: int = 0
    skew_ns: int = 0
    too_deep: int = 0  # open phases that were dropped for their depth

    def steady(self, time_ns: int) -> int:
        """Carry on from where a clock was when it stepped back, so that phases still nest."""
        time_ns += self.skew_ns
        if time_ns < self.now_ns:
            self.skew_ns += self.now_ns - time_ns
        else:
            self.now_ns = time_ns
        return self.now_ns
