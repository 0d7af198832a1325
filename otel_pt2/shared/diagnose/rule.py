"""What a rule is. Its class's name gives its id, and its docstring is its page."""

import inspect
import re
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, NamedTuple

from otel_pt2.shared.diagnose.case import Case
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.diagnose.settings import reach_of
from otel_pt2.shared.model.code import SourceLine, file_name
from otel_pt2.shared.model.compiles import Compile
from otel_pt2.shared.model.findings import Finding, Fix, joined
from otel_pt2.shared.model.words import short_digest


class Cure(NamedTuple):
    advice: str  # what to do, and its price
    fix: Fix = Fix()
    hints: tuple[str, ...] = ()  # PyTorch's own
    is_known: bool = True  # or else no saving is claimed


def joined_cures(cures: Sequence[Cure]) -> Cure:
    return Cure(
        " ".join({cure.advice: None for cure in cures}),
        joined(cure.fix for cure in cures),
        tuple({hint: None for cure in cures for hint in cure.hints}),
        all(cure.is_known for cure in cures),
    )


class Rule:
    KIND: ClassVar[str]  # the `kind` of its findings
    VERDICT: ClassVar[str] = "fix"
    # An engine chooses how to cut, guard and compile its model, so most fixes do not apply there.
    SPEAKS_IN_ENGINES: ClassVar[bool] = False

    def __init__(self) -> None:
        self.id = re.sub(r"\B(?=[A-Z])", "-", type(self).__name__.removesuffix("Rule")).lower()

    @property
    def page(self) -> str:
        """Its first line is a summary."""
        return inspect.cleandoc(type(self).__doc__ or "")

    def check_job(self, job: Job) -> Iterator[Finding]:
        return iter(())

    def finding(
        self,
        about: Compile | None,
        title: str,
        line: SourceLine,
        cure: Cure,
        *,
        key: object = None,
        **fields: Any,
    ) -> Finding:
        """Findings with one `key` are one. Unless a rule gives it, it is the compiled function."""
        if about is not None:
            own = {"root": about.ids, "time_ns": about.root.end_ns}
            fields = own | {"call_site": about.function.call_site} | fields
            key = (file_name(line.file), about.label) if key is None else key
        kind, verdict = fields.pop("kind", self.KIND), fields.pop("verdict", self.VERDICT)
        advice = f"{cure.advice} {reach_of(cure.fix)}".strip()
        fields |= {"fix": cure.fix, "hints": cure.hints}
        return Finding(self.id, kind, verdict, self.fingerprint(key), title, advice, line, **fields)

    def fingerprint(self, key: object) -> str:
        return short_digest(f"{self.id} {key}")


class CostRule(Rule):
    """It may speak of a job in which nothing went wrong, so every job loads it."""

    def check(self, case: Case) -> Iterator[Finding]:
        return iter(())
