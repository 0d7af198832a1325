"""A serving engine compiled a function of its own for a request.

vLLM warms up its model, but compiles some helpers only when a request first needs them, as for
`logprobs`. That request waits. Nothing in your code causes it, so it raises no alert. To spare a
user the wait, send such a request before the replica takes traffic.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.case import Case, costs_of
from otel_pt2.diagnose.rule import Cure, Rule
from otel_pt2.diagnose.waves import users_line
from otel_pt2.facts.wrapper import CompiledAt
from otel_pt2.model.code import is_users, package_of
from otel_pt2.model.engines import ENGINES
from otel_pt2.model.findings import Finding


class EngineHelper(Rule):
    KIND = "late_compile"
    VERDICT = "expected"
    SPEAKS_IN_ENGINES = True

    def check(self, case: Case) -> Iterator[Finding]:
        function = case.entry.function
        engine = ENGINES.get(case.job.engine or package_of(function.file))
        late = [p for p in case.pieces if p.compile.is_late and p.compile.outcome == "ok"]
        is_the_users = is_users(function.file) or case.entry.one(CompiledAt)
        if engine and late and not case.entry.engine and not is_the_users:
            yield self.finding(
                late[0].compile,
                f"{engine.title} compiled its own {case.entry.label} when a request needed it",
                users_line(case.entry),
                Cure("To spare a user that wait, send such a request before taking traffic."),
                costs=costs_of(late),
            )
