"""Whether a compile is a recompile, of what, and why."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from otel_pt2.facts.differences import MAX_CHANGES, Numbers, changes_in
from otel_pt2.facts.guard_text.failures import FailedGuard, failed_guard
from otel_pt2.facts.parsing import Draft, Parser
from otel_pt2.facts.versions import Difference, GuardHistory, version_of
from otel_pt2.faults import count_dropped
from otel_pt2.model.bounded import Bounded
from otel_pt2.model.code import Frame
from otel_pt2.model.compiles import Fact, Function, Measurement, Metric
from otel_pt2.model.events import Event, RecompileReported, SizePinned, Traced
from otel_pt2.model.spans import Link, SpanIds
from otel_pt2.model.stored import stored

MAX_FRAMES = 1024  # compiled frames remembered
MAX_VERSIONS = 16  # remembered for each of them

CAUSE, REASON = "pt2.recompile.cause", "pt2.recompile.reason"
RECOMPILES = Metric(
    "pt2.recompiles", "{compile}", "Compiles of code compiled before", (CAUSE,), (("shape",),)
)
LIMIT_HITS = Metric(
    "pt2.recompile.limit_hits", "{hit}", "Times that a function hit the recompile limit", (), ((),)
)

_STATIC = '"automatic_dynamic_shapes": false'


@dataclass(slots=True)
class Recompile(Fact):
    MARKER = CAUSE
    METRICS = (RECOMPILES,)

    cause: str = stored(CAUSE, always=True)
    reason: str = stored(REASON)  # the first failed guard of the nearest version
    reasons: tuple[str, ...] = stored("pt2.recompile.reasons", ())  # and of each version

    @property
    def failed_guard(self) -> str:
        """Without the id of the version that it guards, or the padding before its comment."""
        return re.sub(r" {3,}", "  ", re.sub(r"^\S{1,30}/\d+: ", "", self.reason))

    def measure(self) -> Iterable[Measurement]:
        return [(RECOMPILES, (self.cause,), 1)]


@dataclass(slots=True)
class LimitHit(Fact):
    EVENT = "pt2.recompile_limit"
    METRICS = (LIMIT_HITS,)

    limit: int = stored("pt2.recompile.limit", 0)
    reason: str = stored(REASON)
    # The limit in the thread that called `torch.compile`, if that is another.
    elsewhere: int = stored("pt2.recompile.limit_elsewhere", 0)

    def measure(self) -> Iterable[Measurement]:
        return [(LIMIT_HITS, (), 1)]


@dataclass(slots=True)
class _Versions:
    """The earlier compiles of one frame."""

    # The last root for each function that a wrapper's frame stood for, with its name.
    latest: Bounded[str, tuple[SpanIds, str, Function]] = field(
        default_factory=lambda: Bounded(MAX_VERSIONS)
    )
    # For each version, the first check on which it differs from each older one.
    differences: Bounded[str, dict[str, int]] = field(default_factory=lambda: Bounded(MAX_VERSIONS))
    numbers: Numbers = field(default_factory=lambda: Bounded(MAX_CHANGES))

    def nearest(self, guards: list[FailedGuard]) -> FailedGuard:
        """The failed guard of the version that the new call is most like.

        PyTorch reports only the first guard that fails in each version. Two versions agree on
        every check before their first difference, so if just one of them fails there, the other
        got further.
        """
        best = guards[0]
        for other in guards[1:]:
            difference = self.differences.get(best.version, {}).get(other.version)
            difference = difference or self.differences.get(other.version, {}).get(best.version)
            if _tested(best) == difference != _tested(other):
                best = other
        return best


def _tested(guard: FailedGuard) -> int:
    """A hash of what was tested, without the expected value: the same in every version."""
    check = guard.check
    return hash(
        (check.aspect, check.key or check.source.variable or check.expected, check.dimension)
    )


@dataclass(slots=True)
class _Heard:
    reasons: Sequence[str] = ()
    guards: list[FailedGuard] | None = None
    traced: Traced | None = None
    pins: dict[str, Sequence[Frame]] = field(default_factory=dict)


def failed_guards(draft: Draft) -> list[FailedGuard]:
    """Of each cached version. Ask at the compile's end, when the keys that it spells are known."""
    heard = draft.notes.setdefault(RecompileParser, _Heard())
    if heard.guards is None:
        recorded = draft.record.get("recompile_reason")
        reasons = heard.reasons or ([recorded] if isinstance(recorded, str) else [])
        heard.guards = [failed_guard(reason, draft.redactor) for reason in reasons]
    return heard.guards  # type: ignore[no-any-return]


class RecompileParser(Parser):
    EVENTS = (RecompileReported, Traced, SizePinned)

    def __init__(self) -> None:
        self._frames: Bounded[str, _Versions] = Bounded(MAX_FRAMES)
        self._history = GuardHistory()

    def take(self, event: Event, draft: Draft, phases: Sequence[str]) -> None:
        heard = draft.notes.setdefault(RecompileParser, _Heard())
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
        frame = (version != "0" and self._frames.get(frame_id)) or _Versions()
        label = root.name if draft.subject.wraps else ""
        if not compile.function.name and frame.latest:  # nothing names it at the recompile limit
            label, (_, root.name, known) = next(reversed(frame.latest.items()))
            call_site = compile.function.call_site
            compile.function = replace(known, call_site=call_site) if call_site.file else known
        previous, heard = frame.latest.get(label), draft.notes[RecompileParser]
        redactor, compared = draft.redactor, None
        if heard.traced:
            new = version_of(heard.traced, heard.pins)
            compared = self._history.compare(root.compile_id, new, heard.traced, guards, redactor)
        # Unrelated models share a wrapper's frame, but the second is no recompile of the first.
        if guards and (previous or at_limit or not frame.latest):
            compared = compared or Difference(frame.nearest(guards))
            nearest, reasons = compared.guard, tuple(filter(None, (g.reason for g in guards)))
            draft.facts.append(Recompile(nearest.check.aspect.cause, nearest.reason, reasons))
            changed = changes_in(compared, heard.traced, heard.pins, frame.numbers, redactor)
            if heard.traced and draft.subject.call_site:  # a log's file may have been edited since
                changed.call = draft.redactor.line(draft.subject.call_site)
            if not heard.traced:  # as in a log, which has `dynamic=False` only among the settings
                changed.is_static = _STATIC in str(draft.record.get("dynamo_config"))
            draft.facts.append(changed)
            compile.is_recompile = True
            if previous:
                compile.links = [*compile.links, Link("previous", previous[0])]
            elif not frame.latest:
                count_dropped("link", "limit")
        if guards:
            checks = {guard.version: _tested(guard) for guard in guards[:MAX_VERSIONS]}
            frame.differences.put(root.compile_id, checks)
        frame.latest.put(label, (root.ids, root.name, compile.function))
        self._frames.put(frame_id, frame)
