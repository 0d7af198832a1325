"""A finding as a span, and its metrics."""

import json
from dataclasses import asdict

from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Metric
from otel_pt2.shared.model.findings import Finding, Fix
from otel_pt2.shared.model.spans import Attributes, clean_attributes

MAX_TIMED = 16  # findings of one process that get a series of their own

RULE, VERDICT, FINGERPRINT = "pt2.finding.rule", "pt2.finding.verdict", "pt2.finding.fingerprint"
ACCEPTED_BECAUSE = "pt2.finding.accepted_because"
FINDINGS = Metric("pt2.findings", "{finding}", "Distinct findings", (RULE, VERDICT))
FINDING_TIME = Metric(
    "pt2.finding.time",
    "s",
    "The compile time that a finding set off",
    (RULE, FINGERPRINT, "pt2.finding.place"),
    detail=True,
)


def _as_text(fix: Fix) -> str:
    """All of it in one string, for a column of a table."""
    variables = (f"{name}={value}" for name, value in fix.env.items())
    return "\n".join(filter(None, [*variables, *fix.setup, fix.edit]))


def finding_attributes(finding: Finding) -> Attributes:
    fix = finding.fix
    found = {
        RULE: finding.rule,
        VERDICT: finding.verdict,
        FINGERPRINT: finding.fingerprint,
        "pt2.finding.title": finding.title,
        "pt2.finding.subject": finding.subject,
        "pt2.finding.advice": finding.advice,
        "pt2.finding.fix.env": [f"{name}={value}" for name, value in fix.env.items()],
        "pt2.finding.fix.setup": "\n".join(fix.setup),
        "pt2.finding.fix.edit": fix.edit,
        "pt2.finding.fix.text": _as_text(fix),
        "pt2.finding.fix.edits": [json.dumps(asdict(each)) for each in fix.edits],
        "pt2.finding.hints": list(finding.hints),
        ACCEPTED_BECAUSE: finding.accepted_because,
        "pt2.finding.effect": finding.effect,
        "pt2.finding.reason": finding.reason,
        "pt2.finding.origin": finding.origin.short,
        names.CODE_FUNCTION: finding.line.function,
        names.CODE_FILE: finding.place.file,
        names.CODE_LINE: finding.place.line,
    }
    found = {name: value for name, value in found.items() if value}
    if names.MASK in str(found):
        found[names.REDACTED] = names.HOW_TO_UNMASK
    times = {"pt2.finding.time": finding.seconds, "pt2.finding.saving": finding.saving}
    return clean_attributes({**found, **times})
