"""The one vocabulary for what a guard checks, and so for what changed at a recompile."""

from enum import Enum, auto

from otel_pt2.shared.facts.guard_text.sources import Source
from otel_pt2.shared.model.names import MASK

# What a guard expected or found. Text is a name or a few words, or one of the job's strings.
Value = bool | int | float | str
MASKED_NUMBERS = {int: f"{MASK}:int", float: f"{MASK}:float"}


class Aspect(Enum):
    SIZE = auto()
    SIZE_ONE = auto()  # a dynamic size became 0 or 1
    BOUND = auto()  # a condition on a dynamic size
    EQUAL_SIZES = auto()  # two sizes that were taken for one
    RANK = auto()
    STRIDE = auto()
    DTYPE = auto()
    DEVICE = auto()
    REQUIRES_GRAD = auto()
    TYPE = auto()
    PRESENCE = auto()  # of an attribute
    VALUE = auto()
    CONDITION = auto()  # on a dynamic number
    LENGTH = auto()
    KEYS = auto()
    CHOICE = auto()  # the member of an enum
    IDENTITY = auto()
    ALIAS = auto()  # two inputs that were one object, or the reverse
    MODE = auto()  # it holds for a whole call
    OTHER = auto()

    @property
    def word(self) -> str:
        """As `pt2.recompile.changes` has it."""
        return _WORDS.get(self) or self.name.lower()

    @property
    def cause(self) -> str:
        """As `pt2.recompile.cause` has it."""
        return _CAUSES.get(self) or self.name.lower()


BOUNDS = (Aspect.BOUND, Aspect.EQUAL_SIZES)
SHAPES = (Aspect.SIZE, Aspect.SIZE_ONE, *BOUNDS)
TYPES = (Aspect.TYPE, Aspect.RANK, Aspect.PRESENCE)
CONTENTS = (Aspect.LENGTH, Aspect.KEYS)

_WORDS = {
    **dict.fromkeys(BOUNDS, "bound"),
    **dict.fromkeys(TYPES, "type"),
    **dict.fromkeys((Aspect.CONDITION, Aspect.ALIAS), "other"),
}
_CAUSES = {
    **dict.fromkeys((*SHAPES, Aspect.RANK), "shape"),
    **dict.fromkeys((*CONTENTS, Aspect.PRESENCE, Aspect.CONDITION), "value"),
    **dict.fromkeys((Aspect.CHOICE, Aspect.ALIAS), "identity"),
    Aspect.MODE: "global_state",
}

GRAD_MODE, INFERENCE_MODE = Source("grad mode"), Source("inference mode")
AUTOCAST, TRAINING, BACKEND = Source("autocast"), Source("training"), Source("the backend")


def is_number(value: Value) -> bool:
    return type(value) in MASKED_NUMBERS or value in MASKED_NUMBERS.values()


def is_whole(value: Value) -> bool:
    return type(value) is int or value == MASKED_NUMBERS[int]


def dimensions(rank: object) -> str:
    return f"{rank} dimensions"
