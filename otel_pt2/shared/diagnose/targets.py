"""Works out what made each compile happen: a call of the user's, a graph break, or a new input.

After a graph break Dynamo compiles the rest of the call in pieces: the callees that hold the
breaking line, the frames that resume after it, and whatever the eager code in between calls.
A *target* is a function that the user compiled, with all of those pieces and all their versions.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from otel_pt2.shared.facts.cache import Lookup
from otel_pt2.shared.facts.graph_break import GraphBreak
from otel_pt2.shared.facts.load import RefusedCall
from otel_pt2.shared.facts.wrapper import CompiledAt
from otel_pt2.shared.model.code import Place, is_users
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.spans import SpanIds

_Code = tuple[Place, str, int]  # a decorator's wrapper is other code under each class


@dataclass(slots=True, eq=False)
class Piece:
    """One compile. A backward has its forward's target, break and wave."""

    compile: Compile
    target: Target
    split_by: Place | None = None  # the break without which this frame would not be compiled alone
    wave: Piece | None = None  # on a recompile: the first of those that the same call set off

    @property
    def breaks(self) -> dict[Place, GraphBreak]:
        own = self.compile.function.place
        return {found.place_in(own): found for found in self.compile.all(GraphBreak)}


@dataclass(slots=True, eq=False)
class Target:
    pieces: list[Piece] = field(default_factory=list)
    # The last break in each function, for resume frames that first run in a later call.
    unfinished: dict[tuple[str, str], Place] = field(default_factory=dict)
    has_trouble: bool = False

    @property
    def entry(self) -> Compile:
        """The first compile of the frame that the user called."""
        return self.pieces[0].compile


@dataclass(slots=True)
class _Call:
    """The compiles of one call so far."""

    target: Target
    wave: Piece | None = None
    codes: set[_Code] = field(default_factory=set)
    breaks: dict[Place, Place] = field(default_factory=dict)  # to the user's line; the latest last


class Targets:
    """Sorts one process's compiles into targets. `recent` has the one that grew last at its end."""

    def __init__(self) -> None:
        self.recent: dict[Target, None] = {}
        self.pieces: dict[SpanIds | None, Piece] = {}
        self._unfinished: dict[tuple[str, str], Target] = {}
        self._call: _Call | None = None

    def add(self, compile: Compile) -> Target:
        if compile.kind == "forward":
            piece = self._place_forward(compile)
        elif forward := self.pieces.get(compile.linked("forward")):
            piece = Piece(compile, forward.target, forward.split_by, forward.wave)
        else:
            piece = Piece(compile, Target())
        piece.target.pieces.append(piece)
        piece.target.has_trouble |= _has_trouble(compile)
        self.pieces[compile.ids] = piece
        self.recent.pop(piece.target, None)
        self.recent[piece.target] = None
        return piece.target

    def remove(self, target: Target) -> None:
        del self.recent[target]
        for function in target.unfinished:
            if self._unfinished.get(function) is target:
                del self._unfinished[function]
        if self._call and self._call.target is target:
            self._call = None
        while target.pieces:  # also breaks the cycles: large jobs often turn the collector off
            piece = target.pieces.pop()
            piece.wave = None
            self.pieces.pop(piece.compile.ids, None)

    def _place_forward(self, compile: Compile) -> Piece:
        function, call = compile.function, self._call
        code = function.place, compile.label, function.resume_line
        owner = function.file, function.name
        piece = Piece(compile, Target())
        if previous := self.pieces.get(compile.linked("previous")):
            piece.target, piece.split_by = previous.target, previous.split_by
        elif function.resume_line and (target := self._unfinished.get(owner)):
            piece.target, piece.split_by = target, target.unfinished[owner]
        elif call and code not in call.codes and (cause := _break_that_exposed(piece, call)):
            piece.target, piece.split_by = call.target, cause
        if not call or not piece.split_by or call.target is not piece.target or code in call.codes:
            call = self._call = _Call(piece.target)
        call.codes.add(code)
        if compile.is_recompile:
            piece.wave = call.wave = call.wave or piece
        for place, found in piece.breaks.items():
            call.breaks.pop(place, None)
            call.breaks[place] = found.users_line.place
            piece.target.unfinished[owner], self._unfinished[owner] = place, piece.target
        return piece


def _has_trouble(compile: Compile) -> bool:
    """A failure, a recompile, a graph break, a refused call or a bypassed cache."""
    has_failed = compile.outcome in ("error", "rejected", "fallback")
    is_bypassed = any(lookup.result == "bypass" for lookup in compile.all(Lookup))
    told = [*compile.all(GraphBreak), *compile.all(RefusedCall)]
    return has_failed or compile.is_recompile or is_bypassed or bool(told)


def _break_that_exposed(callee: Piece, call: _Call) -> Place | None:
    """The break of this call that left `callee` to be compiled by itself, if one did."""
    function = callee.compile.function
    if function.call_site in call.breaks:
        return function.call_site
    for place, found in callee.breaks.items():
        # Two functions of the user's may each run into the same line of a library.
        is_own_line = found.users_line.file == function.file != place.file
        if place in call.breaks and (
            call.breaks[place] == found.users_line.place or not is_own_line
        ):
            return place
    if wrapper := callee.compile.one(CompiledAt):  # a job knows which wrapper it ran under
        entered = call.target.entry.one(CompiledAt)
        is_same = wrapper.is_nested and entered and entered.line == wrapper.line
        return next(reversed(call.breaks), None) if is_same else None
    # Inside a library, all frames of one call have the same nearest line of the user's.
    sites = {
        site for site in (function.call_site, call.target.entry.function.call_site) if site.file
    }
    in_library = function.file and not is_users(function.file)
    return next(reversed(call.breaks), None) if len(sites) < 2 and in_library else None
