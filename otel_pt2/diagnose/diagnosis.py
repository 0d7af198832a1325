"""Runs the rules over one process's compiles as they come, in bounded memory."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.job import Job
from otel_pt2.diagnose.rules import RULES
from otel_pt2.diagnose.targets import Target, Targets
from otel_pt2.facts.artifact import Artifact
from otel_pt2.facts.counters import Counters
from otel_pt2.facts.graph import GraphShape
from otel_pt2.facts.hot_frames import HotFrames
from otel_pt2.facts.record import CompilationMetrics
from otel_pt2.faults import count_error
from otel_pt2.model.compiles import Compile, Phase
from otel_pt2.model.findings import Finding, joined

_OF_NO_USE = (Artifact, CompilationMetrics, Counters, HotFrames)


class Diagnosis:
    """It holds at most `limit` compiles. Past that, the oldest target leaves only its findings."""

    def __init__(self, limit: int, job: Job | None = None) -> None:
        self.job = job or Job()
        self._limit = limit
        self._targets = Targets()
        self._checked: dict[Target, list[Finding]] = {}  # until it grows
        self._settled: list[Finding] = []

    def feed(self, compile: Compile) -> None:
        every = (fact for phase in (compile.root, *compile.phases) for fact in phase.facts)
        facts = [fact for fact in every if not isinstance(fact, _OF_NO_USE)]
        record = compile.one(CompilationMetrics)
        if record and type(operations := record.fields.get("graph_op_count")) is int:
            facts.append(GraphShape(operations))  # all that a log knows of it
        slim = replace(compile, root=replace(compile.root, facts=facts), phases=())
        self.job.note(slim)
        self._checked.pop(self._targets.add(slim), None)
        while len(self._targets.pieces) > self._limit:
            oldest = next(iter(self._targets.recent))
            self._settled += self._check(oldest)
            if len(self._settled) > 2 * self._limit:
                self._settled = merged(self._settled)[: self._limit]
            del self._checked[oldest]
            self._targets.remove(oldest)

    def feed_marker(self, marker: Phase) -> None:
        self.job.never_ran.append(marker)

    def findings(self) -> list[Finding]:
        found = [finding for target in self._targets.recent for finding in self._check(target)]
        found += [finding for rule in RULES for finding in rule.check_job(self.job)]
        return merged([*self._settled, *found])

    def _check(self, target: Target) -> list[Finding]:
        # Without a graph of its own, a target depends on what later ones have.
        if target not in self._checked or not any(p.compile.one(GraphShape) for p in target.pieces):
            case = Case(target, self.job)
            found: list[Finding] = []
            for rule in RULES:
                try:
                    for finding in rule.check(case):
                        found.append(finding)
                        case.has_findings |= finding.verdict == "fix"
                except Exception as error:  # one rule must not cost the others
                    count_error("diagnosis", error)
            self._checked[target] = found
        return self._checked[target]


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One for each mistake, in the order in which to mend them."""
    distinct: dict[str, Finding] = {}
    for finding in findings:
        if known := distinct.get(finding.fingerprint):
            savings = [each.saving for each in (known, finding) if each.saving is not None]
            costs = {ids: max(v, known.costs.get(ids, 0)) for ids, v in finding.costs.items()}
            costs = known.costs | costs
            finding = replace(
                known,
                costs=costs,
                saving=min(sum(savings), sum(costs.values())) if savings else None,
                urgency=min(known.urgency, finding.urgency),
                fix=joined([known.fix, finding.fix]),
                subject="; ".join({known.subject: None, finding.subject: None})[:600],
            )
        distinct[finding.fingerprint] = replace(finding)
    return sorted(distinct.values(), key=_order)


def _order(finding: Finding) -> tuple[bool, int, float]:
    # Where no saving is known, the cause may still be worth a good part of what it set off.
    saving = finding.seconds / 4 if finding.saving is None else finding.saving
    return finding.verdict != "fix", finding.urgency, -saving
