"""The result of a `torch.compile` was never called.

`torch.compile(model)` returns a wrapper whose call is compiled. Any other method, such as
`generate`, belongs to the original module and goes round it. So does the original name, if the
result was dropped. A decorated function that this run had no use for is `expected`.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose import syntax
from otel_pt2.diagnose.compile_call import compile_call
from otel_pt2.diagnose.job import Job
from otel_pt2.diagnose.rule import Cure, Rule, file_name
from otel_pt2.facts.wrapper import NeverRan
from otel_pt2.model.findings import Finding, Urgency
from otel_pt2.model.words import listed


class NeverRanRule(Rule):
    KIND = "not_compiled"

    def check_job(self, job: Job) -> Iterator[Finding]:
        for marker, fact in job.marked(NeverRan):
            is_unused = syntax.is_decorator(fact.line.text)
            title = f"{fact.name} runs eagerly: the result of torch.compile was never called"
            yield self.finding(
                None,
                f"{fact.name} was not called in this run" if is_unused else title,
                fact.line,
                Cure("Nothing was compiled for it.") if is_unused else _cure(fact),
                key=(file_name(fact.line.file), fact.name),
                verdict="expected" if is_unused else "fix",
                subject=listed([fact.name, *(f"{fact.name}.{name}" for name in fact.methods)]),
                urgency=Urgency.RUNS_EAGERLY,
                root=marker.ids,
                time_ns=marker.end_ns,
            )


def _cure(fact: NeverRan) -> Cure:
    if not fact.is_module:
        return Cure("torch.compile leaves the function as it is, and returns a new one. Call that.")
    example = f", such as {fact.methods[0]}," if fact.methods else ""
    advice = (
        f"The module's other methods{example} and its old name go round the wrapper. Compile its "
        "forward, which they all reach if they call the module; if they do not, compile the method "
        "that you call."
    )
    if not (call := compile_call(fact.line.file, fact.statement)) or not call.compiler:
        return Cure(advice)
    forward = f"{call.module}.forward"
    fix = call.replaced_by(f"{forward} = {call.compiled(forward)}")
    return Cure(advice, fix)
