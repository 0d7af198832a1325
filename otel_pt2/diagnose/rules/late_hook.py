"""A forward hook was added after its module was compiled.

Dynamo does not check a module that had no hooks for new ones, so the compiled code leaves the hook
out and nothing says so. Register hooks before the first call. The bridge looks about once a
minute and when the process ends, so it misses a hook or a module that is gone by then.
"""

from __future__ import annotations

from collections.abc import Iterator

from otel_pt2.diagnose.job import Job
from otel_pt2.diagnose.rule import Cure, Rule, file_name
from otel_pt2.facts.late_hook import LateHook
from otel_pt2.model.findings import Finding, Urgency


class LateHookRule(Rule):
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
