"""Everything that changed at a recompile.

PyTorch names only the first guard that failed. A job has all the guards of each version, so it
compares those. A log, and a recompile at the limit, have only PyTorch's word.
"""

from __future__ import annotations

import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from otel_pt2.facts.checks import AUTOCAST, INFERENCE_MODE, MODE, name_of, parse_check, source_of
from otel_pt2.facts.graph_break import frames_in
from otel_pt2.facts.guards import Guard
from otel_pt2.model.bounded import Bounded
from otel_pt2.model.code import NOWHERE, Frame, SourceLine, frames_of, users_frame
from otel_pt2.model.compiles import Fact
from otel_pt2.model.events import Traced
from otel_pt2.model.redaction import Redactor
from otel_pt2.model.spans import clean_text
from otel_pt2.model.stored import LINE, records, stored

MAX_KEPT = 512  # versions whose guards are remembered
MAX_CHANGES = 24
LEAST_PACKED = 4096  # characters
DYNAMIC = "~"  # before a size or a number that the version does not depend on
SHAPES = ("size", "size_one", "bound")

_INDEX = re.compile(r"\[(?:\d+|'\d+')\]")
_SIZE_MISMATCH = re.compile(r"'(.*)' size mismatch at index (\d+)\. expected (\d+), actual (\d+)")
_MISMATCH = re.compile(
    r"(?:[Tt]ensor|type of) '(.*?)' (?:[\w ]+ mismatch.*?\. expected|to be) "
    r"(.*?)(?:, actual|, ' but found|$) ?(.*)"
)
_SIZE_OF = re.compile(r"([A-Za-z_][\w.\[\]']*)\.size\(\)\[(\d+)\]")
_LOCAL = re.compile(r"(?<![\w.'\[\"])(?!(?:not|len|hasattr|list|dict|L|G|___\w+)\b)([A-Za-z_]\w*)")


class Change(NamedTuple):
    # size, size_one, bound, stride, dtype, device, requires_grad, type, value, choice (an enum),
    # length, keys, identity, mode or other
    aspect: str
    source: str  # as guards spell it; `[*]` stands for every index
    before: str = ""
    after: str = ""
    dimension: int = -1
    is_pinned: bool = False  # the code depends on this very size or number, though it may vary
    line: SourceLine = NOWHERE  # the user's line that pinned it, or else that read it


@dataclass(slots=True)
class Changes(Fact):
    MARKER = "pt2.recompile.changes"

    changes: tuple[Change, ...] = stored(MARKER, (), records(Change))
    is_other_instance: bool = stored("pt2.recompile.other_instance", False)  # of the module's class
    is_evaluating: bool = stored("pt2.recompile.evaluating", False)  # that module is in eval mode
    call: SourceLine = stored("pt2.recompile.call_line", NOWHERE, LINE)  # the nearest of the user's


Pins = Mapping[str, Sequence[Frame]]  # by source, as `L['x'].size()[0]`


class GuardHistory:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._versions: Bounded[str, str | bytes] = Bounded(MAX_KEPT)

    def compare(
        self, compile_id: str, traced: Traced | None, pins: Pins, failed: Sequence[Guard]
    ) -> tuple[Guard, list[Change]] | None:
        """The failed guard of the version that differs least, and all the differences from it."""
        if traced is None:
            return None
        checks = _checks_of(traced, pins)
        found = []
        for guard in failed:
            if packed := self._versions.get(guard.version):
                text = packed if isinstance(packed, str) else zlib.decompress(packed).decode()
                earlier = set(text.split("\n"))
                found.append((guard, list(_differences(earlier, checks, traced))))
        self._versions.put(compile_id, _packed("\n".join(checks)))
        return min(found, key=lambda pair: _distance(*pair), default=None)

    def fact(self, guard: Guard, found: list[Change], traced: Traced | None, pins: Pins) -> Changes:
        is_other = any(change.aspect == "instance" for change in found)
        said, found = change_in(guard), [each for each in found if each.aspect != "instance"]
        known = {name_of(change.source) for change in found}
        explained = name_of(said.source) in known or (found and said.aspect in (MODE, "other"))
        changes = []
        for change in _collapsed(found if explained else [said, *found])[:MAX_CHANGES]:
            first = change.source.replace("[*]", "[0]")
            pin = pins.get(f"{first}.size()[{change.dimension}]") or pins.get(first)
            read = _stack_of(first, traced) or (frames_in(guard.text) if change is said else ())
            if change.aspect == "identity" and traced and first in traced.enums:
                change = change._replace(aspect="choice")
            change = change._replace(is_pinned=change.is_pinned or pin is not None)
            changes.append(self._redacted(change, users_frame(pin or ()) or users_frame(read)))
        return Changes(tuple(changes), is_other, traced is not None and traced.training is False)

    def _redacted(self, change: Change, frame: Frame | None) -> Change:
        mask, is_mode = self._redactor.values, change.aspect == MODE
        before, after = (clean_text(mask(v.partition("#")[0]), 80) for v in change[2:4])
        source = change.source if is_mode else clean_text(mask(change.source), 240)
        line = self._redactor.line(frame) if frame else NOWHERE
        return change._replace(source=source, before=before, after=after, line=line)


def _packed(text: str) -> str | bytes:
    """zlib gives up the GIL, and getting that back costs more than a short text's memory."""
    return text if len(text) < LEAST_PACKED else zlib.compress(text.encode(errors="replace"), 1)


def _checks_of(traced: Traced, pins: Pins) -> set[str]:
    """The guards, and in the same form what they leave out: the sizes and numbers of this call."""
    checks = {check for check in traced.checks if "'_dynamo_" not in check}
    checks.add(f"___training == {traced.training}")
    checks.add(f"___instance == {traced.instance}")
    checks.add(f"___branches_on_size == {traced.branches_on_size}")
    for source, (sizes, strides) in traced.tensors.items():
        if source.startswith("___") or source.endswith("._base") or len(sizes) != len(strides):
            continue
        shown = (
            DYNAMIC * (dynamic and f"{source}.size()[{index}]" not in pins) + str(size)
            for index, (size, dynamic) in enumerate(sizes)
        )
        checks.add(f"___size({source}) == {','.join(shown)}")
        checks.add(f"___layout({source}) == {_layout(sizes, strides)}")
    for source, value in traced.symbols.items():
        if not source.endswith(("]", ")")) or not re.search(
            r"\.(size|stride|storage_offset)\(", source
        ):
            value = repr(float(value)) if "." in value else value  # SymPy pads with zeros
            checks.add(f"___symbol({source}) == {DYNAMIC * (source not in pins)}{value}")
    return checks


def _layout(sizes: Sequence[tuple[int, bool]], strides: Sequence[tuple[int, bool]]) -> str:
    """How a tensor lies in memory, apart from its sizes."""
    dimensions = [
        (step, n, i)
        for i, ((n, _), (step, _)) in enumerate(zip(sizes, strides, strict=True))
        if n > 1
    ]
    expected = 1
    for step, size, _ in sorted(dimensions):
        if step != expected:
            return "expanded" if step == 0 else "a slice"
        expected *= size
    order = [index for *_, index in sorted(dimensions, reverse=True)]
    return "contiguous" if order == sorted(order) else f"permuted#{order}"


def _by_source(checks: Iterable[str]) -> dict[str, dict[str, str]]:
    found: dict[str, dict[str, str]] = defaultdict(dict)
    for check in sorted(checks):
        for source, aspect, value in parse_check(check):
            # A tensor's class is in two guards; the one without an id comes last.
            found[source][aspect] = value
    return found


def _differences(earlier: set[str], checks: set[str], traced: Traced) -> Iterator[Change]:
    """What only one of the two versions checks lies on a path that the other did not take."""
    old, new = _by_source(earlier - checks), _by_source(checks - earlier)
    branches, modes = "___branches_on_size == True" in earlier, set()
    for source in sorted(old.keys() & new.keys()):
        was, now = old[source], new[source]
        if "None" in (was.get("type"), now.get("type")) and was.get("type") != now.get("type"):
            before, after = (s.get("type") or s.get("value", "an object") for s in (was, now))
            yield Change("type", source, before, after)
            continue
        for aspect in (each for each in was if each in now and was[each] != now[each]):
            before, after = was[aspect], now[aspect]
            if aspect == "size":
                yield from _size_changes(source, before, after, branches)
            elif aspect == "inference":
                modes.add(Change(MODE, INFERENCE_MODE, before, after))
            elif aspect == "type" and before.partition("#")[0] == after.partition("#")[0]:
                if "#" in before and "#" in after:
                    yield Change("identity", source, before, after)  # two classes of one name
            elif not before.startswith(DYNAMIC) and not _is_same(before, after.lstrip(DYNAMIC)):
                yield Change(
                    aspect.replace("layout", "stride"), source, before, after.lstrip(DYNAMIC)
                )
    yield from sorted(modes)[:1]


def _is_same(one: str, other: str) -> bool:
    """A float that has been a symbol comes back with fewer digits."""
    if one.isdecimal() and other.isdecimal():
        return one == other
    try:
        return abs(float(one) - float(other)) <= 1e-12 * abs(float(one))
    except ValueError:
        return one == other


def _size_changes(source: str, before: str, after: str, branches: bool) -> Iterator[Change]:
    was, now = before.split(","), after.replace(DYNAMIC, "").split(",")
    if len(was) != len(now) or "" in (before, after):
        before, after = (f"{len(side) * bool(side[0])} dimensions" for side in (was, now))
        yield Change("type", source, before, after)
        return
    for index, (old, new) in enumerate(zip(was, now, strict=True)):
        if old.startswith(DYNAMIC) and new in ("0", "1"):
            yield Change("size_one", source, old.lstrip(DYNAMIC), new, index, is_pinned=branches)
        elif not old.startswith(DYNAMIC) and old != new:
            yield Change("size", source, old, new, index)


def _distance(guard: Guard, changes: list[Change]) -> tuple[int, int]:
    others = sum(change.aspect not in (*SHAPES, "instance") for change in changes)
    return others + (guard.cause != "shape" and not others), len(changes)


def _collapsed(changes: list[Change]) -> list[Change]:
    """The same change in each layer of a model is one."""
    groups: dict[object, list[Change]] = defaultdict(list)
    for change in changes:
        groups[_INDEX.sub("[*]", change.source), change.aspect, change.dimension].append(change)
    return [
        change._replace(source=_INDEX.sub("[*]", change.source)) if len(group) > 2 else change
        for group in groups.values()
        for change in (group[:1] if len(group) > 2 else group)
    ]


def _stack_of(source: str, traced: Traced | None) -> list[Frame]:
    return frames_of(traced.stacks.get(source, ())) if traced else []


def change_in(guard: Guard) -> Change:
    """The one change that PyTorch's failed guard names."""
    text = guard.expression
    if match := _SIZE_MISMATCH.search(text):
        return Change("size", source_of(match[1]), match[3], match[4], int(match[2]))
    if guard.cause == "global_state":
        what = text.partition("changed: ")[2].split() or ["global state"]
        return Change(MODE, AUTOCAST if "autocast" in text else what[0].replace("_", " "))
    if match := _MISMATCH.search(text):
        source, before, after = match.groups()
        if "dispatch key" in text and guard.cause == "other":
            return Change(
                MODE,
                AUTOCAST if ("Autocast" in before) != ("Autocast" in after) else INFERENCE_MODE,
            )
        return Change(guard.cause.replace("shape", "type"), source_of(source), before, after)
    if guard.cause == "shape" and (size := _SIZE_OF.search(text)):
        source, dimension = source_of(size[1]), int(size[2])
        if text.startswith("2 <= "):
            return Change("size_one", source, dimension=dimension)
        if exact := re.fullmatch(rf"{re.escape(size[0])} == (\d+)", text):
            return Change("size", source, exact[1], "", dimension, is_pinned=True)
        return Change("bound", source, name_of(text), "", dimension)
    if "BACKEND_MATCH" in text or "current_backend" in text:
        return Change("identity", "the backend")
    if missing := re.match(r"(?:Key|Index)Error on (.*)\[.*\]$", text):
        return Change("keys" if text[0] == "K" else "length", source_of(missing[1]))
    for checked in parse_check(_LOCAL.sub(r"L['\1']", text, count=1)):
        return Change(checked.aspect, checked.source, checked.value)
    return Change("other", "", text)
