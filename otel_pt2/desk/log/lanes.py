"""Works out which phases nest, since a log does not say which thread wrote an event.

A lane stands for a thread. Two facts decide it: a thread inside a compile stamps its records with
that compile's id, and forwards run one at a time.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import count

from otel_pt2.shared.model.stages import ROOT_KINDS

MAX_DEPTH = 1000  # of phases; real compiles reach about 20
MAX_LANES = 1024

BACKWARD = "entire_backward_compile"
_KERNEL_BUILD = "compile_file"  # runs on pool threads, several at once, and has no children


class TooManyPhasesError(Exception):
    """The message names the limit."""


@dataclass(slots=True, eq=False)
class LanePhase:
    lane: int
    name: str
    compile_id: str | None
    stamped: bool  # its record had a compile id: its thread was inside a compile
    root: LanePhase | None = None  # the innermost compile; a root's is itself
    pooled: bool = False
    has_record: bool = False
    has_graph_break: bool = False

    @property
    def is_root(self) -> bool:
        return self.name in ROOT_KINDS


class Lanes:
    def __init__(self) -> None:
        self._stacks: dict[int, list[LanePhase]] = {}  # in order of start, none empty
        self.last_backward_lane = 0

    def begin(self, name: str, compile_id: str | None, stamped: bool) -> LanePhase:
        parent = self._parent(name, compile_id)
        if parent:
            phase = LanePhase(parent.lane, name, compile_id, stamped, parent.root)
        else:
            lane = next(number for number in count() if number not in self._stacks)
            pooled = compile_id is None and name not in ROOT_KINDS
            pooled = pooled and any(top.root for top in self._tops())
            phase = LanePhase(lane, name, compile_id, stamped, None, pooled)
        if name in ROOT_KINDS:
            phase.root = phase
        if name == BACKWARD:
            self.last_backward_lane = phase.lane
        stack = self._stacks.setdefault(phase.lane, [])
        stack.append(phase)
        if len(stack) > MAX_DEPTH:
            raise TooManyPhasesError(f"nests phases over {MAX_DEPTH:,} deep")
        if len(self._stacks) > MAX_LANES:
            raise TooManyPhasesError(f"has over {MAX_LANES:,} overlapping phases")
        return phase

    def end(self, name: str, compile_id: str | None) -> LanePhase | None:
        """The phase that this end belongs to. Of overlapping namesakes, the oldest."""
        for found in self._tops():
            if found.name == name and found.compile_id == compile_id:
                break
        else:  # an end was lost, or the id changed on the way
            namesakes = [p for stack in self._stacks.values() for p in stack if p.name == name]
            same_id = [phase for phase in namesakes if phase.compile_id == compile_id]
            if not namesakes:
                return None
            found = (same_id or namesakes)[-1]
        stack = self._stacks[found.lane]
        while stack.pop() is not found:
            pass
        if not stack:
            del self._stacks[found.lane]
        found.root = None  # breaks a root's cycle
        return found

    def innermost(self, compile_id: str | None) -> LanePhase | None:
        """The innermost phase of the thread that most likely wrote a record with this id."""
        tops = [top for top in reversed(self._tops()) if not top.pooled]
        if compile_id is None:
            return next((top for top in tops if not top.stamped), None)
        for wanted in (compile_id, None):  # the children of an export have an id that it lacks
            for top in tops:
                if top.root and top.root.compile_id == wanted:
                    return top
        return next((top for top in tops if not top.root), None)

    def _tops(self) -> list[LanePhase]:
        return [stack[-1] for stack in self._stacks.values()]

    def _parent(self, name: str, compile_id: str | None) -> LanePhase | None:
        if name not in ROOT_KINDS:
            parent = self.innermost(compile_id)
        elif name == BACKWARD:
            parent = next((top for top in self._tops() if not top.root and not top.pooled), None)
        else:
            tops = [top for top in self._tops() if not top.pooled]
            inside = (top for top in tops if top.root and top.root.name != BACKWARD)
            parent = next(inside, None) or next((top for top in tops if not top.root), None)
        return None if parent and parent.name == _KERNEL_BUILD else parent
