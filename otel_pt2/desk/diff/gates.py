"""The rules of `--fail-on`."""

import re
from dataclasses import dataclass

from otel_pt2.desk.diff.comparison import Comparison
from otel_pt2.desk.diff.figures import Shift
from otel_pt2.shared.diagnose.rules import all_rules
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.stages import STAGES
from otel_pt2.shared.model.words import printable

TIMES = ("time", "cpu", *(f"stage.{stage}" for stage in STAGES))
COUNTS = (
    "compiles",
    "recompiles",
    "graph_breaks",
    "cache_misses",
    "cache_bypasses",
    "fallbacks",
    "errors",
    "interrupted",
)
FINDINGS = ("findings", *(f"rule.{rule.id}" for rule in all_rules()))

_RULE = re.compile(r"([\w.-]+)\s*(?:>\s*(\+?)\s*(\d{1,12}(?:\.\d{1,9})?)\s*(%|s|))?")
_FORMS = "write NAME, 'NAME>N' (a limit), 'NAME>+N' or 'NAME>+N%' (a rise), in quotes"


@dataclass(slots=True)
class Verdict:
    rule: str
    before: float
    after: float
    failed: bool


@dataclass(frozen=True)
class Gate:
    text: str
    figure: str
    amount: float | None  # None: any rise beyond noise
    is_rise: bool
    is_share: bool

    def judge(self, comparison: Comparison) -> Verdict:
        change = self._change(comparison)
        if self.amount is None:
            failed = change.beyond_noise and change.after > change.before
        elif self.is_share:
            failed = (change.after - change.before) * 100 > change.before * self.amount
        else:
            failed = change.after > self.amount + (change.before if self.is_rise else 0)
        return Verdict(self.text, change.before, change.after, failed)

    def _change(self, comparison: Comparison) -> Shift:
        if self.figure in FINDINGS:  # only new ones count, so one that went hides none
            rule = self.figure.partition(".")[2]
            new = sum(rule in ("", row.rule) for row in comparison.new_findings)
            return Shift(self.figure, 0, new, beyond_noise=True)
        stage = self.figure.removeprefix("stage.")
        known = comparison.stages if stage != self.figure else comparison.totals
        found = next((change for change in known if change.name == stage), None)
        if found is None and self.figure == "cpu":
            raise BadInputError(
                f"--fail-on {self.text}: only a capture has CPU time, a log has none"
            )
        return found or Shift(stage, 0, 0, False)


def parse_gate(text: str) -> Gate:
    def refusal(why: str) -> BadInputError:
        return BadInputError(f"--fail-on {printable(text)}: {why}")

    match = _RULE.fullmatch(text.strip())
    if not match:
        raise refusal(_FORMS)
    figure, plus, amount, unit = match.groups()
    if figure.startswith("rule.") and figure not in FINDINGS:
        raise refusal("there is no such rule; `otel-pt2 explain` lists them")
    if figure not in TIMES + COUNTS + FINDINGS:
        known = ", ".join(("time", "cpu", *COUNTS, "findings", "rule.ID"))
        raise refusal(f"the figures are {known}, and stage.NAME for {', '.join(STAGES)}")
    if unit == "s" and figure not in TIMES:
        raise refusal(f"{figure} is a count, not a time")
    if unit == "%" and not plus:
        raise refusal(f"a share is a rise, so write '{figure}>+{amount}%'")
    return Gate(text.strip(), figure, float(amount) if amount else None, bool(plus), unit == "%")
