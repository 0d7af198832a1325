"""Runs the rules over one process's compiles as they come, in bounded memory."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from otel_pt2.diagnose.acceptance import Acceptance
from otel_pt2.diagnose.case import Case
from otel_pt2.diagnose.job import Job
from otel_pt2.diagnose.rule import Rule
from otel_pt2.diagnose.rules import RULES
from otel_pt2.diagnose.targets import Target, Targets
from otel_pt2.faults import count_error
from otel_pt2.model.compiles import Compile, Phase
from otel_pt2.model.findings import JOB_FAILURE, TO_ACT_ON, Finding, joined
from otel_pt2.model.spans import SpanIds

_IN_ENGINES = [rule for rule in RULES if rule.SPEAKS_IN_ENGINES]


class Diagnosis:
    """It holds at most `limit` compiles. Past that, the oldest target leaves only its findings."""

    def __init__(self, limit: int, job: Job, acceptance: Acceptance) -> None:
        self.job, self._acceptance = job, acceptance
        self._state = job.state
        self._limit = limit
        self._targets = Targets()
        self._checked: dict[Target, list[Finding]] = {}  # until it grows
        self._settled: list[Finding] = []
        self.failed_rules: set[str] = set()

    def feed(self, compile: Compile) -> list[Finding]:
        """Returns the findings that it has no more room for."""
        self.job.note(compile)
        self._checked.pop(self._targets.add(compile), None)
        while len(self._targets.pieces) > self._limit:
            oldest = next(iter(self._targets.recent))
            self._settled += self._check(oldest)
            del self._checked[oldest]
            self._targets.remove(oldest)
        if len(self._settled) <= 2 * self._limit:
            return []
        every = merged(self._settled)
        self._settled = every[: self._limit]
        return every[self._limit :]

    def feed_marker(self, marker: Phase) -> None:
        self.job.markers.append(marker)

    def findings(self) -> list[Finding]:
        if self._state != self.job.state:
            self._state, self._checked = self.job.state, {}
        found = [finding for target in self._targets.recent for finding in self._check(target)]
        for rule in RULES:
            with self._guarded(rule):
                found += rule.check_job(self.job)
        return without_overlap(merged(map(self._acceptance.applied, merged(self._settled + found))))

    def _check(self, target: Target) -> list[Finding]:
        # That nothing was compiled is the one finding that a later target can prove wrong.
        known = self._checked.get(target)
        if known is None or any(finding.kind == "not_compiled" for finding in known):
            case = Case(target, self.job)
            found: list[Finding] = []
            for rule in _IN_ENGINES if case.is_engines else RULES:
                with self._guarded(rule):
                    for finding in rule.check(case):
                        found.append(finding)
                        case.has_findings |= finding.verdict == "fix"
            self._checked[target] = found
        return self._checked[target]

    @contextmanager
    def _guarded(self, rule: Rule) -> Iterator[None]:
        """One rule must not cost the others."""
        try:
            yield
        except Exception as error:
            count_error("diagnosis", error)
            self.failed_rules.add(rule.id)


def merged(findings: Iterable[Finding]) -> list[Finding]:
    """One for each mistake, in the order in which to mend them."""
    distinct: dict[str, Finding] = {}
    for finding in findings:
        if known := distinct.get(finding.fingerprint):
            savings = [each.saving for each in (known, finding) if each.saving is not None]
            costs = {ids: max(v, known.costs.get(ids, 0)) for ids, v in finding.costs.items()}
            costs = known.costs | costs
            # A model and its averaged copy share a mistake, and the costlier one shows it.
            is_costlier = finding.kind == "large_graph" and finding.seconds > known.seconds
            finding = replace(
                finding if is_costlier else known,
                costs=costs,
                saving=min(sum(savings), sum(costs.values())) if savings else None,
                urgency=min(known.urgency, finding.urgency),
                fix=joined([known.fix, finding.fix]),
                hints=known.hints or finding.hints,
                subject="; ".join({known.subject: None, finding.subject: None})[:600],
            )
        distinct[finding.fingerprint] = replace(finding)
    return sorted(distinct.values(), key=_order)


def without_overlap(findings: list[Finding], total: float = math.inf) -> list[Finding]:
    """A compile can be saved once: a finding claims only what those before it have left.

    A suggestion is another way to save the same time, and takes nothing from the mistakes.
    """
    left: dict[SpanIds, float] = {}
    mistakes = [finding for finding in findings if finding.verdict != "suggested"]
    for finding in mistakes:
        left |= {ids: max(cost, left.get(ids, 0)) for ids, cost in finding.costs.items()}
    for finding in mistakes:
        if finding.saving and finding.seconds:
            share = finding.saving / finding.seconds
            claims = {ids: min(share * cost, left[ids]) for ids, cost in finding.costs.items()}
            left |= {ids: left[ids] - claim for ids, claim in claims.items()}
            finding.saving = min(math.fsum(claims.values()), finding.saving, total) or None
            total -= finding.saving or 0
    return findings


def _order(finding: Finding) -> tuple[bool, bool, int, float]:
    # Where no saving is known, the cause may still be worth a good part of what it set off.
    share = 1 / 2 if finding.kind == "recompile" else 1 / 4
    saving = share * finding.seconds if finding.saving is None else finding.saving
    return finding.verdict not in TO_ACT_ON, finding.kind != JOB_FAILURE, finding.urgency, -saving
