"""The recompiles that one call set off, and the things that changed for them."""

from dataclasses import dataclass, field

from otel_pt2.shared.diagnose.case import users_line
from otel_pt2.shared.diagnose.targets import Piece
from otel_pt2.shared.facts.aspects import (
    BOUNDS,
    CONTENTS,
    MASKED_NUMBERS,
    SHAPES,
    TRAINING,
    Aspect,
    Value,
)
from otel_pt2.shared.facts.changes import Change, Changes
from otel_pt2.shared.facts.guard_text.sources import Source
from otel_pt2.shared.facts.recompile import LimitHit
from otel_pt2.shared.model.code import SourceLine, is_users
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.names import MASK

_UNKNOWN = Changes((Change(Aspect.OTHER, Source()),))  # a limit on attributes may have cost them


@dataclass(eq=False)
class Wave:
    """`changes` and `known` are those of its first recompile."""

    pieces: list[Piece]
    changes: list[Change]
    known: Changes

    @property
    def first(self) -> Compile:
        return self.pieces[0].compile

    @property
    def hit_limit(self) -> Compile | None:
        return next((p.compile for p in self.pieces if p.compile.one(LimitHit)), None)

    @property
    def is_about_sizes(self) -> bool:
        return all(change.aspect in SHAPES for change in self.changes)

    @property
    def is_due(self) -> bool:
        """It needs a graph of its own, whatever else is mended."""
        return not self.hit_limit and any(map(is_flag, self.changes))

    @property
    def is_served_whole(self) -> bool:
        """By the shape guards of all its recompiles, if the sizes were dynamic."""
        again = (p.compile.one(Changes) for p in self.pieces if p.compile.kind == "forward")
        return all(known and known.serves_earlier and not known.unmet for known in again)

    @property
    def is_spared_by_dynamic_sizes(self) -> bool | None:
        """By its shape guards. None where those are not known."""
        found = [known.serves_earlier for p in self.pieces if (known := p.compile.one(Changes))]
        if any(found):
            return True
        return False if False in found or any(c.aspect in BOUNDS for c in self.changes) else None

    @property
    def conditions(self) -> list[Change]:
        """On sizes: those that this call failed, and those of its own that earlier calls fail."""
        return [c for c in (*self.changes, *self.known.unmet) if c.aspect in BOUNDS]

    def has(self, aspect: Aspect, source: Source) -> bool:
        return any(change[:2] == (aspect, source) for change in self.changes)

    def is_attribute(self, source: Source) -> bool:
        """Of the module, or other object, whose method was compiled."""
        return source.variable == self.known.owner and bool(source.steps)

    def is_variadic(self, source: Source) -> bool:
        return source.scope == "L" and source.variable in self.known.variadic


@dataclass(eq=False)
class Culprit:
    """One thing that changes, over all the waves of a target."""

    change: Change  # the first, or one that knows more
    name: str  # as the user knows it
    waves: list[Wave]
    values: list[Value] = field(default_factory=list)
    is_pinned: bool = False
    is_per_instance: bool = False  # it differs between modules, and not from call to call

    @property
    def compile(self) -> Compile:
        return self.waves[0].first

    @property
    def aspect(self) -> Aspect:
        return self.change.aspect

    @property
    def is_attribute(self) -> bool:
        return self.waves[0].is_attribute(self.change.source)

    @property
    def line(self) -> SourceLine:
        return self.change.line if self.change.line.line else users_line(self.compile)

    @property
    def statement(self) -> str:
        """The user's that uses it in compiled code, if there is one. `line` may be the call."""
        return self.change.line.text

    @property
    def line_of_caller(self) -> SourceLine:
        """For what is mended before the call."""
        is_argument = self.change.source.scope == "L" and not self.is_attribute
        is_entry = not self.compile.function.resume_line
        return users_line(self.compile) if is_argument and is_entry else self.line

    def __str__(self) -> str:
        what = f"the {self.aspect.word} of {self.name}" if self.aspect in CONTENTS else self.name
        if self.change.dimension >= 0:
            what = f"dimension {self.change.dimension} of {self.name}"
        if self.values and self.values[0] in MASKED_NUMBERS.values():
            return f"{what} ({self._numbers_in_words()})"
        shown = ", ".join(map(str, self.values[:6])) + (", ..." if self.values[6:] else "")
        return f"{what} ({shown})" if shown else what

    def _numbers_in_words(self) -> str:
        own = (c for wave in self.waves for c in wave.changes if c[:2] == self.change[:2])
        last = max(own, key=lambda change: change.values)
        return f"{last.values:,} values{', counting up' * last.counts_up}: {MASK}"


def wave_of(pieces: list[Piece]) -> Wave:
    first = pieces[0].compile
    return Wave(pieces, changes_of(first), first.one(Changes) or _UNKNOWN)


def is_training_flag(change: Change) -> bool:
    return change.source == TRAINING or change.source.words[-1:] == ("training",)


def is_flag(change: Change) -> bool:
    """It has two values, each with its own path through the code."""
    is_boolean = change.aspect is Aspect.VALUE and type(change.before) is bool
    return is_boolean or is_training_flag(change)


def changes_of(compile: Compile) -> list[Change]:
    changes = (compile.one(Changes) or _UNKNOWN).changes
    # An enum's value is a part of the choice, and no number that varies.
    enums = {change.source for change in changes if change.aspect is Aspect.CHOICE}
    return [
        change._replace(aspect=Aspect.CHOICE) if change.source.up_to(-1) in enums else change
        for change in changes
    ]


def users_name(source: Source, wave: Wave, model: str) -> str:
    """PyTorch's and a library's wrappers have their own names for the user's model and inputs."""
    function, first = wave.first.function, source.steps[:1]
    rest = source._replace(steps=source.steps[1:])
    if source.variable.startswith("___stack"):
        source = source._replace(variable="the value from before the break")
    elif wave.is_variadic(source) and first and first[0].kind == "key":
        source = rest._replace(
            variable=first[0].word if first[0].word.isidentifier() else "a keyword"
        )
    elif is_users(function.file):
        pass
    elif wave.is_variadic(source) and first and first[0].word.isdecimal():
        source = rest._replace(variable=f"argument {int(first[0].word[:9]) + 1}")
    elif source.variable == "fn" and function.file.endswith("external_utils.py"):
        source = source._replace(variable=model or function.module or wave.first.label)
    return source.name or "an input"
