"""Whether a compile is a recompile, of what, and why.

What reads and compares guards is imported only at the first recompile.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from otel_pt2.shared.facts.guard_history import GuardHistory, version_of
from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.code import NOWHERE, Frame, SourceLine
from otel_pt2.shared.model.compiles import Fact, Function, Measurement, Metric
from otel_pt2.shared.model.events import Event, RecompileReported, SizePinned, Traced
from otel_pt2.shared.model.spans import Link, SpanIds
from otel_pt2.shared.model.stored import LINE, stored

if TYPE_CHECKING:
    from otel_pt2.shared.facts.guard_text.failures import FailedGuard

MAX_FRAMES = 1024  # compiled frames remembered
MAX_VERSIONS = 16  # remembered for each of them
MAX_CHANGES = 24  # of one recompile

CAUSE, REASON = "pt2.recompile.cause", "pt2.recompile.reason"
RECOMPILES = Metric(
    "pt2.recompiles", "{compile}", "Compiles of code compiled before", (CAUSE,), (("shape",),)
)
LIMIT_HITS = Metric(
    "pt2.recompile.limit_hits", "{hit}", "Times that a function hit the recompile limit", (), ((),)
)


class Recompile(Fact):
    MARKER = CAUSE

    cause: str = stored(CAUSE, always=True)
    reason: str = stored(REASON)  # the first failed guard of the nearest version
    reasons: tuple[str, ...] = stored("pt2.recompile.reasons", ())  # and of each version
    call: SourceLine = stored("pt2.recompile.call_line", NOWHERE, LINE)  # the nearest of the user's

    @property
    def failed_guard(self) -> str:
        """Without the id of the version that it guards, or the padding before its comment."""
        return re.sub(r" {3,}", "  ", re.sub(r"^\S{1,30}/\d+: ", "", self.reason))

    def measure(self) -> Iterable[Measurement]:
        return [(RECOMPILES, (self.cause,), 1)]


class LimitHit(Fact):
    EVENT = "pt2.recompile_limit"

    limit: int = stored("pt2.recompile.limit", 0)
    reason: str = stored(REASON)
    # The limit in the thread that called `torch.compile`, if that is another.
    elsewhere: int = stored("pt2.recompile.limit_elsewhere", 0)

    def measure(self) -> Iterable[Measurement]:
        return [(LIMIT_HITS, (), 1)]


@dataclass(slots=True)
class FrameHistory:
    """The earlier compiles of one frame."""

    # The last root for each function that a wrapper's frame stood for, with its name.
    latest: Bounded[str, tuple[SpanIds, str, Function]] = field(
        default_factory=lambda: Bounded(MAX_VERSIONS)
    )
    # For each version, the first check on which it differs from each older one.
    differences: Bounded[str, dict[str, int]] = field(default_factory=lambda: Bounded(MAX_VERSIONS))
    numbers: Bounded[str, list[Any]] = field(default_factory=lambda: Bounded(MAX_CHANGES))


@dataclass(slots=True)
class Heard:
    reasons: Sequence[str] = ()
    guards: list[FailedGuard] = field(default_factory=list)
    traced: Traced | None = None
    pins: dict[str, Sequence[Frame]] = field(default_factory=dict)


def failed_guards(draft: Draft) -> list[FailedGuard]:
    """Of each cached version. Ask at the compile's end, when the keys that it spells are known."""
    heard: Heard = draft.notes.setdefault(RecompileParser, Heard())
    recorded = draft.record.get("recompile_reason")
    reasons = heard.reasons or ([recorded] if isinstance(recorded, str) else [])
    if reasons and not heard.guards:
        from otel_pt2.shared.facts.guard_text.failures import failed_guard

        heard.guards = [failed_guard(reason, draft.redactor) for reason in reasons]
    return heard.guards


class RecompileParser(Parser):
    EVENTS = (RecompileReported, Traced, SizePinned)

    def __init__(self) -> None:
        self._frames: Bounded[str, FrameHistory] = Bounded(MAX_FRAMES)
        self._history = GuardHistory()

    def take(self, event: Event, draft: Draft, phases: Sequence[str]) -> None:
        heard = draft.notes.setdefault(RecompileParser, Heard())
        if isinstance(event, Traced):
            heard.traced = event
            draft.redactor.spelled.add_code(event.code)
        elif isinstance(event, SizePinned):
            heard.pins.update(dict.fromkeys(event.sources, event.stack))
        elif isinstance(event, RecompileReported):
            heard.reasons = event.reasons

    def finish(self, draft: Draft) -> None:
        guards = failed_guards(draft)
        at_limit = draft.failure is not None and draft.failure.is_limit_hit
        if draft.compile.phase_name and draft.compile.kind != "export":
            self._compare(draft, guards, at_limit)
        if draft.failure is not None and at_limit:
            reason = guards[0].reason if guards else ""
            limit, elsewhere = draft.failure.recompile_limit or 0, draft.failure.limit_elsewhere
            draft.facts.append(LimitHit(limit, reason, elsewhere))

    def _compare(self, draft: Draft, guards: list[FailedGuard], at_limit: bool) -> None:
        compile, root = draft.compile, draft.compile.root
        frame_id, _, version = root.compile_id.rpartition("/")
        if not frame_id:
            return
        frame = (version != "0" and self._frames.get(frame_id)) or FrameHistory()
        label = root.name if draft.subject.wraps else ""
        if not compile.function.name and frame.latest:  # nothing names it at the recompile limit
            label, (_, root.name, known) = next(reversed(frame.latest.items()))
            call_site = compile.function.call_site
            compile.function = replace(known, call_site=call_site) if call_site.file else known
        previous, heard = frame.latest.get(label), draft.notes[RecompileParser]
        new = version_of(heard.traced, heard.pins) if heard.traced else None
        if guards:
            from otel_pt2.shared.facts import differences

            # Unrelated models share a wrapper's frame, but the second is no recompile of the first.
            compile.is_recompile = bool(previous or at_limit or not frame.latest)
            if compile.is_recompile:
                differences.explain_recompile(draft, heard, frame, self._history, new)
            if previous:
                compile.links = [*compile.links, Link("previous", previous[0])]
            elif not frame.latest:
                count_dropped("link", "limit")
            frame.differences.put(root.compile_id, differences.first_differences(guards))
        if new:
            self._history.put(root.compile_id, new)
        frame.latest.put(label, (root.ids, root.name, compile.function))
        self._frames.put(frame_id, frame)
