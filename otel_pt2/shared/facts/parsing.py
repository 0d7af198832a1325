"""How a subject's parser meets the assembler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeVar

from otel_pt2.shared.model.compiles import Compile, Fact
from otel_pt2.shared.model.events import Config, Failure, Subject
from otel_pt2.shared.model.redaction import Redactor

_F = TypeVar("_F", bound=Fact)


@dataclass(slots=True, eq=False)
class Draft:
    """A compile that is being put together. Parsers fill in `compile`, and add to `facts`."""

    compile: Compile
    subject: Subject
    redactor: Redactor  # after a graph break or a failure, it knows the frame's strings too
    facts: list[Fact] = field(default_factory=list)  # the root's
    record: Mapping[str, Any] = field(default_factory=dict)  # PyTorch's CompilationMetrics
    config: Config | None = None
    failure: Failure | None = None
    counters: dict[tuple[str, str], int] = field(default_factory=dict)
    # Seconds of self time, by a phase's family, stage and direction.
    spent: Mapping[tuple[str, str, bool], float] = field(default_factory=dict)
    notes: dict[type[Parser], Any] = field(default_factory=dict)  # each parser's own

    def all(self, kind: type[_F]) -> list[_F]:
        return [fact for fact in self.facts if type(fact) is kind]


class Parser:
    """There is one of each kind for a process, so it can remember earlier compiles.

    It passes all text through the draft's redactor. So a rule sees just what a capture would hold.
    """

    EVENTS: ClassVar[tuple[type, ...]] = ()

    def take(self, event: Any, draft: Draft, phases: Sequence[str]) -> Fact | None:
        """`phases` are the open ones. A fact that is returned goes on the innermost."""
        return None

    def finish(self, draft: Draft) -> None:
        """The compile has ended, and its outcome is known."""
