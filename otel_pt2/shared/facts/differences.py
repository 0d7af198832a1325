"""Explains a recompile: the nearest version, and each change from it with its lines."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice, pairwise

from otel_pt2.shared.facts.aspects import BOUNDS, CONTENTS, MASKED_NUMBERS, SHAPES, Aspect, Value
from otel_pt2.shared.facts.changes import Change, Changes, change_of
from otel_pt2.shared.facts.guard_history import GuardHistory, Pins, Version
from otel_pt2.shared.facts.guard_text.conditions import maker_of
from otel_pt2.shared.facts.guard_text.failures import FailedGuard, failed_guard
from otel_pt2.shared.facts.guard_text.sources import Source
from otel_pt2.shared.facts.parsing import Draft
from otel_pt2.shared.facts.recompile import (
    MAX_CHANGES,
    MAX_VERSIONS,
    FrameHistory,
    Heard,
    Recompile,
)
from otel_pt2.shared.facts.versions import Difference, nearest_version, stays_fixed
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.code import Frame, frames_of, is_users, users_frame
from otel_pt2.shared.model.events import Traced
from otel_pt2.shared.model.messages import frames_in
from otel_pt2.shared.model.names import MASK
from otel_pt2.shared.model.redaction import Redactor

MAX_UNMET = 3
MAX_SOURCE_CHARS = 240
MAX_NUMBERS = 256  # of one source

# The numbers of these say nothing of the job's data.
_SHOWN = (*SHAPES, Aspect.STRIDE, Aspect.LENGTH, Aspect.DEVICE, Aspect.MODE)

Numbers = Bounded[str, list[Value]]  # those that each source of a frame has had, in order


_TENSOR_CHECK = "check_tensor("
_STATIC = '"automatic_dynamic_shapes": false'


def explain_recompile(
    draft: Draft, heard: Heard, frame: FrameHistory, history: GuardHistory, new: Version | None
) -> None:
    guards, traced, redactor = heard.guards, heard.traced, draft.redactor
    found = nearest_version(history, new, traced, guards, redactor) if new and traced else None
    found = found or Difference(_nearest_guard(frame, guards))
    reasons = tuple(filter(None, (guard.reason for guard in guards)))
    recompile = Recompile(found.guard.check.aspect.cause, found.guard.reason, reasons)
    changed = _changes_in(found, traced, heard.pins, frame.numbers, redactor)
    if not traced:  # as in a log, which has `dynamic=False` only among the settings
        changed.is_static = _STATIC in str(draft.record.get("dynamo_config"))
    elif draft.subject.call_site:  # a log's file may have been edited since
        recompile.call = redactor.line(draft.subject.call_site)
    draft.facts += recompile, changed


def first_differences(guards: list[FailedGuard]) -> dict[str, int]:
    return {guard.version: _tested(guard) for guard in guards[:MAX_VERSIONS]}


def _nearest_guard(frame: FrameHistory, guards: list[FailedGuard]) -> FailedGuard:
    """The failed guard of the version that the new call is most like.

    PyTorch reports only the first guard that fails in each version. Two versions agree on every
    check before their first difference, so if just one of them fails there, the other got further.
    """
    best = guards[0]
    for other in guards[1:]:
        difference = frame.differences.get(best.version, {}).get(other.version)
        difference = difference or frame.differences.get(other.version, {}).get(best.version)
        if _tested(best) == difference != _tested(other):
            best = other
    return best


def _tested(guard: FailedGuard) -> int:
    """A hash of what was tested, without the expected value: the same in every version."""
    check = guard.check
    return hash(
        (check.aspect, check.key or check.source.variable or check.expected, check.dimension)
    )


def _changes_in(
    found: Difference, traced: Traced | None, pins: Pins, seen: Numbers, redactor: Redactor
) -> Changes:
    """With the lines that pinned or read them. PyTorch's own word counts if nothing else tells."""
    said, known = change_of(found.guard.check), list(found.changes)
    if not _is_told(said, [change for _, change in known]):
        known.insert(0, (found.guard.check.key, said))
    files = {code.co_filename for code in traced.code} if traced else set()
    changes, parameters = [], _parameters_in(traced) if traced else set()
    for key, change in islice(_collapsed(known), MAX_CHANGES):
        pin = pins.get(f"{key}.size()[{change.dimension}]") or pins.get(key)
        read = frames_of(traced.stacks.get(key, ())) if traced else []
        read = read or (frames_in(redactor.cut(found.guard.text)) if change is said else [])
        line = redactor.line(users_frame(pin or ()) or users_frame(read))
        change = change._replace(is_pinned=change.is_pinned or pin is not None, line=line)
        if pin:
            change = _made_by(pin[-1], change, redactor)
        elif change.aspect in BOUNDS:
            change = _made_by(maker_of(found.guard.text, files), change, redactor)
        change = _as_traced(key, change, traced, parameters) if traced else change
        changes.append(_as_allowed(_counted(key, change, seen), redactor))
    kept = Changes(tuple(changes), found.is_other_instance, serves_earlier=found.serves_earlier)
    for guard in found.unmet[:MAX_UNMET]:
        condition = change_of(failed_guard(guard, redactor).check)
        condition = _made_by(maker_of(guard, files), condition, redactor)
        kept.unmet += (_as_allowed(condition, redactor),)
    if traced:
        kept.is_evaluating, kept.is_static = traced.training is False, traced.is_static
    if traced and not redactor.hides_text:
        kept.owner = traced.owner or kept.owner
        kept.variadic = traced.variadic or ("",)  # an empty list would not be stored
    return kept


def _is_told(said: Change, known: list[Change]) -> bool:
    if said.aspect.word in ("mode", "other"):
        return bool(known)
    holders = (c.source.up_to(-1) for c in known if c.aspect is Aspect.PRESENCE)
    sources = [*(c.source for c in known), *(holders if said.aspect in CONTENTS else ())]
    return said.source.name in {source.name for source in sources}


def _parameters_in(traced: Traced) -> set[str]:
    checks = (each for each in traced.checks if each.startswith(_TENSOR_CHECK))
    parts = (each.removeprefix(_TENSOR_CHECK).partition(", Parameter,") for each in checks)
    return {source for source, is_parameter, _ in parts if is_parameter} & traced.tensors.keys()


def _as_traced(key: str, change: Change, traced: Traced, parameters: set[str]) -> Change:
    if change.aspect is Aspect.IDENTITY and key in traced.enums:
        return change._replace(aspect=Aspect.CHOICE)
    is_fixed = stays_fixed(key, change, traced)
    return change._replace(stays_fixed=is_fixed, is_parameter=key in parameters)


def _made_by(frame: Frame | None, change: Change, redactor: Redactor) -> Change:
    if frame and is_users(frame.file):
        return change._replace(line=redactor.line(frame))
    return change._replace(origin=redactor.line(frame, ""))


def _counted(key: str, change: Change, seen: Numbers) -> Change:
    if change.aspect is not Aspect.VALUE or type(change.before) not in MASKED_NUMBERS:
        return change
    values = list(dict.fromkeys([*seen.get(key, ()), change.before, change.after]))[-MAX_NUMBERS:]
    seen.put(key, [value for value in values if value != ""])  # a log does not say the new one
    steps = {b - a if type(a) is type(b) is int else 0 for a, b in pairwise(seen[key])}
    counts_up = steps == {1} or (len(steps) == 1 and min(steps) > 0 and len(seen[key]) > 2)
    return change._replace(values=len(values), counts_up=counts_up)


def _masked(value: Value, aspect: Aspect) -> Value:
    if type(value) not in MASKED_NUMBERS or aspect in (*_SHOWN, Aspect.MODE):
        return value
    if aspect is Aspect.TYPE:  # it was None in the other version
        return type(value).__name__
    return MASKED_NUMBERS[type(value)] if aspect is Aspect.VALUE else MASK


def _as_allowed(change: Change, redactor: Redactor) -> Change:
    if redactor.masks_values:
        before, after = (_masked(each, change.aspect) for each in (change.before, change.after))
        change = change._replace(before=before, after=after)
    if redactor.hides_text:
        source = change.source if change.aspect is Aspect.MODE else Source()
        return change._replace(source=source, before="", after="")
    if len(str(change.source)) > MAX_SOURCE_CHARS:
        return change._replace(source=Source(f"{change.source.name[:MAX_SOURCE_CHARS]}..."))
    return change


def _collapsed(changes: Iterable[tuple[str, Change]]) -> Iterator[tuple[str, Change]]:
    """The same change in each layer of a model is one."""
    groups: dict[tuple[Source, Aspect, int], list[tuple[str, Change]]] = defaultdict(list)
    for key, change in changes:
        groups[change.source.for_every_index, change.aspect, change.dimension].append((key, change))
    for (source, *_), group in groups.items():
        key, first = group[0]
        yield from group if len(group) <= 2 else [(key, first._replace(source=source))]
