"""This process's latest compiles, without their detail, for findings and `otel_pt2.summary()`."""

from collections import deque
from dataclasses import replace
from typing import NamedTuple

from otel_pt2.shared.facts.graph import GraphShape, operations_in
from otel_pt2.shared.facts.record import Artifact, CompilationMetrics, Counters
from otel_pt2.shared.model.compiles import Compile, Phase

MAX_COMPILES = 256

_NEVER_READ = (Artifact, CompilationMetrics, Counters)


class Kept(NamedTuple):
    number: int  # the first compile's is 1
    compile: Compile
    phases: int  # how many it had


class History:
    def __init__(self) -> None:
        self.kept: deque[Kept] = deque(maxlen=MAX_COMPILES)

    def add(self, compile: Compile) -> Compile:
        """Returns what it keeps of it."""
        root = _slim(compile.root)
        if not compile.one(GraphShape) and (operations := operations_in(compile)):
            root.facts = [*root.facts, GraphShape(operations)]
        slimmed = (_slim(each) for each in compile.phases if each.facts or each.interrupted)
        telling = [each for each in slimmed if each.facts or each.interrupted]
        number = self.kept[-1].number + 1 if self.kept else 1
        slim = replace(compile, root=root, phases=telling, major=(), measurements=())
        self.kept.append(Kept(number, slim, len(compile.phases)))
        return slim


def _slim(phase: Phase) -> Phase:
    return replace(phase, facts=[fact for fact in phase.facts if not isinstance(fact, _NEVER_READ)])
