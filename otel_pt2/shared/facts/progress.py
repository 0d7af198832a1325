"""What a compile says while it is under way. If the job is killed, its root never arrives."""

from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Fact
from otel_pt2.shared.model.stored import stored

COMPILING, STALL = "pt2.compiling", "pt2.stall"  # the spans' names
ROOT_NAME = "pt2.compiling.name"


class Progress(Fact):
    """On a root, it means that the root was made up from what its compile left."""

    MARKER = "pt2.compiling.age"

    age: float = stored(MARKER, 0.0, always=True)
    open_phases: tuple[str, ...] = stored("pt2.compiling.open_phases", ())
    root_name: str = stored(ROOT_NAME)
    kind: str = stored("pt2.compiling.kind")
    phase_ages: tuple[str, ...] = stored("pt2.compiling.open_phase_ages", ())  # in seconds


class Stall(Progress):
    MARKER = "pt2.stall.age"

    age: float = stored(MARKER, 0.0, always=True)
    open_phases: tuple[str, ...] = stored("pt2.stall.open_phases", ())
    stack: str = stored(names.CODE_STACKTRACE)
