"""Runs the rules over one process's compiles as they come, in bounded memory."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

from otel_pt2.shared.diagnose.acceptance import Acceptance
from otel_pt2.shared.diagnose.case import Case
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.diagnose.rule import Rule
from otel_pt2.shared.diagnose.rules import cost_rules, trouble_rules
from otel_pt2.shared.diagnose.targets import Target, Targets
from otel_pt2.shared.facts.failure import JobFailed
from otel_pt2.shared.faults import count_error
from otel_pt2.shared.model.compiles import Compile, Phase
from otel_pt2.shared.model.findings import JOB_FAILURE, TO_ACT_ON, Finding, joined
from otel_pt2.shared.model.spans import SpanIds


class Diagnosis:
    """It holds at most `limit` compiles. Past that, the oldest target leaves only its findings."""

    def __init__(self, limit: int, job: Job, acceptance: Acceptance) -> None:
        self.job, self._acceptance = job, acceptance
        self._state = job.state
        self._limit, self._cost_rules = limit, cost_rules()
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
        for rule in (*(trouble_rules() if self.job.marked(JobFailed) else ()), *self._cost_rules):
            found += self._run(rule, rule.check_job, self.job)
        return without_overlap(merged(map(self._acceptance.applied, merged(self._settled + found))))

    def _check(self, target: Target) -> list[Finding]:
        # That nothing was compiled is the one finding that a later target can prove wrong.
        known = self._checked.get(target)
        if known is None or any(finding.kind == "not_compiled" for finding in known):
            found: list[Finding] = []
            if target.has_trouble:
                from otel_pt2.shared.diagnose.trouble import Trouble

                self._apply(trouble_rules(), Trouble(target, self.job), found)
            self._apply(self._cost_rules, Case(target, self.job), found)
            self._checked[target] = found
        return self._checked[target]

    def _apply(self, rules: Iterable[Any], case: Case, found: list[Finding]) -> None:
        case.found, is_engines = found, case.is_engines
        for rule in rules:
            if rule.SPEAKS_IN_ENGINES or not is_engines:
                found += self._run(rule, rule.check, case)

    def _run(self, rule: Rule, check: Callable[[Any], Iterable[Finding]], on: Any) -> list[Finding]:
        """One rule must not cost the others."""
        try:
            return list(check(on))
        except Exception as error:
            count_error("diagnosis", error)
            self.failed_rules.add(rule.id)
            return []


def across_ranks(
    by_rank: dict[int | None, list[Diagnosis]], longest: float
) -> tuple[list[Finding], set[str]]:
    """Each finding as it was on the rank that it cost most, and the rules that failed."""
    worst: dict[str, Finding] = {}
    for rank, diagnoses in by_rank.items():
        for finding in merged(found for each in diagnoses for found in each.findings()):
            known = worst.setdefault(finding.fingerprint, replace(finding, ranks=[]))
            finding.ranks = known.ranks
            finding.ranks += [] if rank is None else [rank]
            worst[finding.fingerprint] = max(known, finding, key=lambda each: each.seconds)
    failed = {rule for some in by_rank.values() for each in some for rule in each.failed_rules}
    return without_overlap(merged(worst.values()), longest), failed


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
