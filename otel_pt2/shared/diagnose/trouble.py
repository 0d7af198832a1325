"""A target's graph breaks, recompiles and bypasses, as rules see them.

A rule takes those that it explains, so that one mistake is one finding.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from otel_pt2.shared.diagnose import syntax
from otel_pt2.shared.diagnose.case import Case, costs_of, users_line
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.diagnose.rule import Rule
from otel_pt2.shared.diagnose.targets import Piece, Target
from otel_pt2.shared.diagnose.waves import Culprit, Wave, users_name, wave_of
from otel_pt2.shared.facts.aspects import BOUNDS, SHAPES, Aspect
from otel_pt2.shared.facts.break_kinds import DYNAMIC_SHAPE
from otel_pt2.shared.facts.cache import Lookup
from otel_pt2.shared.facts.changes import Change
from otel_pt2.shared.facts.graph_break import GraphBreak
from otel_pt2.shared.model.code import NOWHERE, Place, SourceLine, is_users, package_of
from otel_pt2.shared.model.findings import Finding
from otel_pt2.shared.model.spans import SpanIds


@dataclass(eq=False)
class Break:
    """One line that breaks the graph, with every compile that ran into it."""

    place: Place
    fact: GraphBreak
    line: SourceLine  # the user's
    is_all_library: bool = False  # that line only calls the compiled code, so it cannot leave it
    hit: list[Piece] = field(default_factory=list)

    @property
    def origin(self) -> Place:
        return self.place if self.place.file and not is_users(self.place.file) else Place()

    @property
    def library(self) -> str:
        # Python's own code, such as `contextlib`, only passes on a call of someone else's.
        is_torchs = self.fact.callee.startswith("torch.")
        return package_of(self.origin.file) or ("torch" if is_torchs else "a library")


class Trouble(Case):
    def __init__(self, target: Target, job: Job) -> None:
        super().__init__(target, job)
        self.breaks = list(_breaks(target.pieces).values())  # those that no rule has taken
        waves: dict[Piece, list[Piece]] = {}
        for piece in target.pieces:
            if piece.wave:
                waves.setdefault(piece.wave, []).append(piece)
        self.waves = list(map(wave_of, waves.values()))  # likewise
        lookups = ((p.compile, lookup) for p in target.pieces for lookup in p.compile.all(Lookup))
        self.bypasses = [pair for pair in lookups if pair[1].result == "bypass"]  # likewise
        self._culprits: dict[object, Culprit] = {}
        for wave in self.waves:
            for change in wave.changes:
                self._add(change, wave)
        for change in (change for wave in self.waves for change in _followers(wave)):
            self._culprits[_key(change)].is_pinned = False

    def culprits(self, waves: Iterable[Wave]) -> list[Culprit]:
        return list({self._culprits[_key(c)]: None for wave in waves for c in wave.changes})

    def name_of(self, change: Change, wave: Wave) -> str:
        call = self.compile_call
        model = (call.model if call.model.isidentifier() else call.module) if call else ""
        return users_name(change.source, wave, model)

    def take_waves(self, waves: list[Wave]) -> dict[SpanIds, float]:
        self.waves = [wave for wave in self.waves if wave not in waves]
        return costs_of(piece for wave in waves for piece in wave.pieces)

    def take_breaks(self, breaks: list[Break]) -> dict[SpanIds, float]:
        """They cost what they threw away, and every compile that they split off."""
        self.breaks = [each for each in self.breaks if each not in breaks]
        costs: dict[SpanIds, float] = {}
        for each in breaks:
            for piece in each.hit:
                compile, wasted = piece.compile, piece.breaks[each.place].wasted_time
                lost = compile.seconds if compile.outcome == "fallback" else wasted
                costs[compile.ids] = min(costs.get(compile.ids, 0) + lost, compile.seconds)
        return costs | costs_of(self.split_by(breaks))

    def split_by(self, breaks: list[Break]) -> list[Piece]:
        places = {each.place for each in breaks}
        return [piece for piece in self.pieces if piece.split_by in places]

    def waves_made_by(self, breaks: list[Break]) -> list[Wave]:
        """Where a value from a breaking line reaches the rest of the function as an input."""
        assigned = {name for each in breaks for name in syntax.assigned_names(each.line.text)}
        makes_sizes = any(each.fact.id == DYNAMIC_SHAPE for each in breaks)

        def is_made(change: Change) -> bool:
            variable = change.source.variable
            is_size = makes_sizes and change.aspect in SHAPES
            return variable.startswith("___stack") or variable in assigned or is_size

        split = (wave for wave in self.waves if wave.pieces[0].split_by)
        return [wave for wave in split if any(map(is_made, wave.changes))]

    def _add(self, change: Change, wave: Wave) -> None:
        if (culprit := self._culprits.get(_key(change))) is None:
            name = self.name_of(change, wave)
            culprit = self._culprits[_key(change)] = Culprit(change, name, [wave])
        if (change.is_pinned and not culprit.is_pinned) or not culprit.change.line.line:
            culprit.change = change if change.line.line or change.origin.line else culprit.change
        culprit.is_pinned |= change.is_pinned and change.aspect is not Aspect.SIZE_ONE
        culprit.is_per_instance |= wave.known.is_other_instance and wave.is_attribute(change.source)
        culprit.waves += [] if wave in culprit.waves else [wave]
        seen = () if change.aspect in BOUNDS else (change.before, change.after)
        new = (value for value in seen if value != "")
        culprit.values = list(dict.fromkeys([*culprit.values, *new]))


class TroubleRule(Rule):
    def check(self, case: Trouble) -> Iterator[Finding]:
        raise NotImplementedError


def _key(change: Change) -> object:
    aspect = Aspect.SIZE if change.aspect in SHAPES else change.aspect
    word = (Aspect.IDENTITY if aspect is Aspect.CHOICE else aspect).word
    return word, change.source.name, change.dimension


def _followers(wave: Wave) -> list[Change]:
    """Sizes that are pinned only since they must equal one that PyTorch keeps fixed."""
    fixed = {(c.before, c.after) for c in wave.changes if c.stays_fixed and not c.is_pinned}
    return [c for c in wave.changes if c.is_pinned and (c.before, c.after) in fixed]


def _breaks(pieces: list[Piece]) -> dict[Place, Break]:
    found: dict[Place, Break] = {}
    callers = {piece.compile.function.call_site for piece in pieces if not piece.split_by}
    for piece in pieces:
        for place, fact in piece.breaks.items():
            line = fact.users_line
            if line == NOWHERE:  # PyTorch's stack had no line of the user's
                own = is_users(place.file) or not place.file
                line = SourceLine(fact.function, *place) if own else users_line(piece.compile)
            each = found.setdefault(place, Break(place, fact, line))
            each.is_all_library = bool(each.origin.file) and each.line.place in callers
            each.hit.append(piece)
    return found
