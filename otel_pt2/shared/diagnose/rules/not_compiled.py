"""Code that was meant to be compiled, and is not."""

from collections.abc import Iterator

from otel_pt2.shared.diagnose import syntax
from otel_pt2.shared.diagnose.case import Case, costs_of
from otel_pt2.shared.diagnose.compile_call import compile_call
from otel_pt2.shared.diagnose.job import Job
from otel_pt2.shared.diagnose.rule import CostRule, Cure
from otel_pt2.shared.facts.wrapper import CompiledAt, LateHook, NeverRan
from otel_pt2.shared.model.code import file_name
from otel_pt2.shared.model.findings import Finding, Urgency
from otel_pt2.shared.model.words import listed


class NeverRanRule(CostRule):
    """The result of a `torch.compile` was never called.

    `torch.compile(model)` returns a wrapper whose call is compiled. Any other method, such as
    `generate`, belongs to the original module and goes round it. So does the original name, if the
    result was dropped. A decorated function that this run had no use for is `expected`.
    """

    KIND = "not_compiled"

    def check_job(self, job: Job) -> Iterator[Finding]:
        for marker, fact in job.marked(NeverRan):
            is_unused = syntax.is_decorator(fact.line.text)
            title = f"{fact.name} runs eagerly: the result of torch.compile was never called"
            yield self.finding(
                None,
                f"{fact.name} was not called in this run" if is_unused else title,
                fact.line,
                Cure("Nothing was compiled for it.") if is_unused else _cure_for_wrapper(fact),
                key=(file_name(fact.line.file), fact.name),
                verdict="expected" if is_unused else "fix",
                subject=listed([fact.name, *(f"{fact.name}.{name}" for name in fact.methods)]),
                urgency=Urgency.RUNS_EAGERLY,
                root=marker.ids,
                time_ns=marker.end_ns,
            )


def _cure_for_wrapper(fact: NeverRan) -> Cure:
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


class LateHookRule(CostRule):
    """A forward hook was added after its module was compiled.

    Dynamo does not check a module that had no hooks for new ones, so the compiled code leaves the
    hook out and nothing says so. Register hooks before the first call. The bridge looks about once
    a minute and when the process ends, so it misses a hook or a module that is gone by then.
    """

    KIND = "not_compiled"

    def check_job(self, job: Job) -> Iterator[Finding]:
        for marker, fact in job.marked(LateHook):
            yield self.finding(
                None,
                f"The hook {fact.name} was added after {fact.module} was compiled",
                fact.line,
                Cure(
                    "Register it before the first compiled call. Or set torch._dynamo.config."
                    "skip_nnmodule_hook_guards = False, so that each new hook recompiles; "
                    "every call then checks more guards. Either way the hook starts to run. If "
                    "it is only for calls of the eager module, nothing is wrong."
                ),
                key=(file_name(fact.line.file), fact.name),
                subject=f"{fact.name}, on {fact.module}",
                effect="The code that was compiled before does not run it.",
                urgency=Urgency.RUNS_EAGERLY,
                root=marker.ids,
                time_ns=marker.end_ns,
            )


class NothingCaptured(CostRule):
    """A compiled function has no tensor operation that Dynamo could capture.

    It works on plain Python values, or hands all its work to code that Dynamo skips, so it runs as
    it would without `torch.compile`. Compile the function that has the tensor operations, or
    nothing.
    """

    KIND = "not_compiled"

    def check(self, case: Case) -> Iterator[Finding]:
        entry, wrapper = case.entry, case.entry.one(CompiledAt)
        if not wrapper or wrapper.is_nested or wrapper.line.place in case.job.productive:
            return
        if not case.has_findings and all(
            p.compile.outcome in ("ok", "skipped") and not p.breaks for p in case.pieces
        ):
            yield self.finding(
                entry,
                f"{entry.label} runs eagerly: no tensor operation was captured",
                wrapper.line,
                Cure(
                    "Compile the function that has the tensor operations, or give this one "
                    "tensors. If there are none, remove the torch.compile."
                ),
                subject=entry.label,
                costs=costs_of(case.pieces),
                urgency=Urgency.RUNS_EAGERLY,
            )
