"""What a diagnosis gives: one mistake, in the user's terms, with a fix."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from otel_pt2.shared.model.code import NOWHERE, Place, SourceLine
from otel_pt2.shared.model.spans import SpanIds

TO_ACT_ON = ("fix", "suggested")  # the verdicts that are ranked together
JOB_FAILURE = "job_failure"  # the kind that comes before all others


class Urgency(IntEnum):
    """Findings come in this order, and within each by what their fix may save."""

    ENDED_THE_JOB = 0
    RUNS_EAGERLY = 1
    SLOWS_COMPILING = 2
    SLOWS_EACH_CALL = 3


@dataclass(frozen=True, slots=True)
class Edit:
    """Lines count from 1, and columns in characters from 0. The end is not part of the range."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int
    replacement: str

    @property
    def indent(self) -> str:
        """As its later lines have it, since that may be tabs."""
        second = self.replacement.partition("\n")[2][: self.column]
        return second if second.isspace() else " " * self.column


@dataclass(frozen=True, slots=True)
class Fix:
    """A setting, or code. A fix that is only words has an empty one."""

    env: dict[str, str] = field(default_factory=dict)
    setup: tuple[str, ...] = ()  # Python statements, with their imports, to run before the job
    edit: str = ""  # the text of `edits`, without their indent
    edits: tuple[Edit, ...] = ()

    @property
    def settings(self) -> Fix:
        return Fix(self.env, self.setup)

    @property
    def to_paste(self) -> str:
        """The code with its indent, to go in place of whole lines."""
        indent = self.edits[0].indent if self.edits else ""
        return "\n".join(indent + line for line in self.edit.splitlines())

    def __bool__(self) -> bool:
        return bool(self.env or self.setup or self.edits)


def is_list(variable: str) -> bool:
    """Its value has entries with commas between them, and a fix adds to the user's own."""
    return variable.endswith("_SOURCES")


def joined(fixes: Iterable[Fix]) -> Fix:
    env: dict[str, dict[str, None]] = {}
    setup: dict[str, None] = {}
    edits: dict[tuple[Edit, ...], str] = {}
    for fix in fixes:
        for name, value in fix.env.items():
            if is_list(name) or name not in env:
                entries = value.split(",") if is_list(name) else [value]
                env.setdefault(name, {}).update(dict.fromkeys(entries))
        setup.update(dict.fromkeys(fix.setup))
        edits[fix.edits] = fix.edit
    statements = sorted(setup, key=lambda statement: not statement.startswith("import "))
    lists = {name: ",".join(values) for name, values in env.items()}
    text = "\n".join(filter(None, edits.values()))
    return Fix(lists, tuple(statements), text, tuple(each for some in edits for each in some))


@dataclass
class Finding:
    rule: str
    kind: str
    verdict: str  # "fix", "suggested" (it saves time, but mends no mistake), "expected", "accepted"
    fingerprint: str  # the same across ranks, runs, folders and edits elsewhere in the file
    title: str
    advice: str
    line: SourceLine = NOWHERE  # one that the user can edit
    subject: str = ""  # the culprits, with the values that they had
    reason: str = ""  # PyTorch's own words
    hints: tuple[str, ...] = ()  # PyTorch's own, where no rule knows a cure
    accepted_because: str = ""
    effect: str = ""
    stack: str = ""  # where the job stood, as Python prints it
    origin: Place = field(default_factory=Place)  # a library's line, where the cause lies in one
    call_site: Place = field(default_factory=Place)
    fix: Fix = field(default_factory=Fix)
    candidates: tuple[Fix, ...] = ()  # settings that may help, for a trial to measure
    urgency: Urgency = Urgency.SLOWS_COMPILING
    costs: dict[SpanIds, float] = field(default_factory=dict)  # the seconds that it set off
    saving: float | None = None  # an estimate
    root: SpanIds | None = None  # the span that it is most about
    time_ns: int = 0  # that span's end
    ranks: list[int] = field(default_factory=list)

    @property
    def place(self) -> Place:
        return self.line.place

    @property
    def seconds(self) -> float:
        return math.fsum(self.costs.values())
