"""Everything that changed at a recompile, and how a capture keeps it."""

from typing import Any, NamedTuple

from otel_pt2.shared.facts.aspects import Aspect, Value, dimensions
from otel_pt2.shared.facts.guard_text.checks import Checked, value_in
from otel_pt2.shared.facts.guard_text.failures import failed_guard
from otel_pt2.shared.facts.guard_text.sources import Source, stored_source
from otel_pt2.shared.model.code import NOWHERE, SourceLine
from otel_pt2.shared.model.compiles import Fact
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.stored import FLAG, Codec, records, stored, to_json


class Change(NamedTuple):
    aspect: Aspect
    source: Source
    before: Value = ""
    after: Value = ""
    dimension: int = -1
    is_pinned: bool = False  # the code depends on this very size or number, though it may vary
    line: SourceLine = NOWHERE  # the user's line that pinned it, or else that read it
    origin: SourceLine = NOWHERE  # the line that pinned or tested it, if that is not the user's
    stays_fixed: bool = False  # PyTorch did not try a dynamic size, as with a module's tensors
    is_parameter: bool = False
    # Of a number that is masked: how many values it has had, and whether each rose by one step.
    values: int = 0
    counts_up: bool = False

    @property
    def is_about_size_one(self) -> bool:
        return self.aspect is Aspect.SIZE_ONE or self.before in (0, 1) or self.after in (0, 1)


def change_of(failed: Checked) -> Change:
    return Change(*failed[:6])


def change_in(reason: str) -> Change:
    """The one change that a stored guard names."""
    return change_of(failed_guard(reason, Redactor("none")).check)


class _StoredChange(NamedTuple):
    aspect: str
    source: str
    before: str
    after: str
    dimension: int
    is_pinned: bool
    line: SourceLine
    origin: SourceLine
    stays_fixed: bool
    is_parameter: bool
    values: int
    counts_up: bool


def _write(changes: tuple[Change, ...]) -> Any:
    return [
        to_json(_StoredChange(c.aspect.word, str(c.source), str(c.before), str(c.after), *c[4:]))
        for c in changes
    ]


def _read(value: Any) -> tuple[Change, ...]:
    return tuple(
        Change(_aspect(c), stored_source(c.source), value_in(c.before), value_in(c.after), *c[4:])
        for c in records(_StoredChange).read(value)
    )


def _aspect(change: _StoredChange) -> Aspect:
    """Where several have one word, the value says which it was."""
    if change.aspect == "type" and change.before.endswith(dimensions("")):
        return Aspect.RANK
    if change.aspect == "type" and change.before in ("absent", "present"):
        return Aspect.PRESENCE
    if change.aspect == "bound" and change_in(change.before).aspect is Aspect.EQUAL_SIZES:
        return Aspect.EQUAL_SIZES
    return Aspect.__members__.get(change.aspect.upper(), Aspect.OTHER)


_CHANGES = Codec(_read, _write)


class Changes(Fact):
    MARKER = "pt2.recompile.changes"

    changes: tuple[Change, ...] = stored(MARKER, (), _CHANGES)
    is_other_instance: bool = stored("pt2.recompile.other_instance", False)  # of the module's class
    is_evaluating: bool = stored("pt2.recompile.evaluating", False)  # that module is in eval mode
    is_static: bool = stored("pt2.recompile.static", False)  # as under `dynamic=False`
    # Whether this version would have served an earlier one's sizes, and the conditions that keep
    # it from serving others. It is None where no two versions could be compared so.
    serves_earlier: bool | None = stored("pt2.recompile.serves_earlier", None, FLAG)
    unmet: tuple[Change, ...] = stored("pt2.recompile.unmet", (), _CHANGES)
    # The frame's names for its module, and for `*args` and `**kwargs`. A log does not have them.
    owner: str = stored("pt2.recompile.owner", "self")
    variadic: tuple[str, ...] = stored("pt2.recompile.variadic", ("args", "kwargs"))
