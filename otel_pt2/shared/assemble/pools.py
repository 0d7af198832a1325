"""Which compile a pool thread's phase helps, and which of its phases it goes under."""

from collections.abc import Mapping, Sequence

from otel_pt2.shared.assemble.state import OpenCompile, OpenPhase, OpenThread
from otel_pt2.shared.model.events import PhaseStarted
from otel_pt2.shared.model.stages import LOAD, TRITON_PHASES, Traits

_BUILDING = ("kernel_compile", "autotune", "inductor")


def waiting_compile(
    event: PhaseStarted,
    traits: Traits,
    compiles: Sequence[OpenCompile],
    threads: Mapping[int, OpenThread],
) -> OpenCompile | None:
    """Of the open `compiles`, the one for which a pool thread does this phase, if one does."""
    # A Triton phase is the job's own kernel, on the job's own thread.
    if event.compile_id is not None or event.name in TRITON_PHASES:
        return None
    if traits.stage in ("kernel_compile", "autotune"):
        likely = [each for each in compiles if threads[each.thread].stack[-1].stage in _BUILDING]
        return next(reversed(likely or compiles), None)
    loads = (each for each in reversed(compiles) if each.root.name == LOAD)
    return next(loads, None) if traits.stage == "cache" else None


def choose_parent(phase: OpenPhase, owner: OpenThread) -> None:
    """The innermost phase of its compile that was open all the while."""
    for found in owner.stack if phase.ids is None else ():
        if found.compile is phase.compile and found.start_ns <= phase.start_ns:
            phase.parent = found
    # Its parent must not end before it does, whatever order the threads reported in.
    owner.now_ns = max(owner.now_ns, phase.end_ns)
