"""The exception that ended a job after its compiles had succeeded, as `compile-error` tells it."""

from __future__ import annotations

from otel_pt2.diagnose.failures import cause_of, explanation_in
from otel_pt2.diagnose.job import Job
from otel_pt2.diagnose.known_errors import CURES, OF_AUTOGRAD, OF_THE_WRAPPER
from otel_pt2.diagnose.rule import Cure, Rule, file_name
from otel_pt2.facts.job_failure import JobFailed
from otel_pt2.facts.recompile import LimitHit, Recompile
from otel_pt2.model.code import NOWHERE, SourceLine
from otel_pt2.model.compiles import Phase
from otel_pt2.model.findings import JOB_FAILURE, Finding, Urgency

JUST_BEFORE = 5.0  # seconds between a recompile's end and the exit

_WHERE = {
    "compile": "in torch.compile",
    "compiled code": "in compiled code",
    "backward": "in the backward of compiled code",
    "recomputation": "in a checkpoint's recomputation",
}
_UNKNOWN = Cure(
    "The cause is not recognised. If the job also fails with TORCH_COMPILE_DISABLE=1, compiling is "
    "not the cause, and that traceback names your line. If it does not, compile with "
    "backend='eager', and then 'aot_eager', to see which layer fails."
)


def finding_for(rule: Rule, marker: Phase, failed: JobFailed, job: Job) -> Finding | None:
    may_be_ours = failed.kind in OF_THE_WRAPPER or (failed.kind in OF_AUTOGRAD and job.last_forward)
    if not (failed.through or may_be_ours) or (failed.through == "compile" and job.has_error):
        return None
    kind, line = failed.type.rpartition(".")[2], failed.line
    forward = job.last_forward.function if job.last_forward else None
    effects = [_recompile_before(marker, job)]
    # A backward is compiled where it first runs, and that is where the gradient was taken.
    if failed.kind == "second_derivative" and (first := job.first_backward_at) != NOWHERE.place:
        effects.append(f"It was raised at {line.place.short}.")
        line = line if first == line.place else SourceLine("", *first)
    elif failed.through in ("backward", "recomputation") and forward and forward.call_site.line:
        effects.append(f"The last forward to be compiled was called at {forward.call_site.short}.")
    return rule.finding(
        None,
        " ".join(filter(None, ["The job failed", _WHERE.get(failed.through)])) + f": {kind}",
        line,
        CURES.get(failed.kind, _UNKNOWN)._replace(hints=explanation_in(failed.message)[:2]),
        key=(file_name(failed.line.file), failed.line.function, kind),
        kind=JOB_FAILURE,
        subject=cause_of(failed.message),
        reason=failed.message,
        effect=" ".join(filter(None, effects)),
        urgency=Urgency.ENDED_THE_JOB,
        root=marker.ids,
        time_ns=marker.end_ns,
    )


def _recompile_before(marker: Phase, job: Job) -> str:
    last = job.last_forward
    if not (last and last.is_recompile and marker.end_ns - last.root.end_ns < JUST_BEFORE * 1e9):
        return ""
    what = "hit the recompile limit" if last.one(LimitHit) else "was recompiled"
    guard = (last.one(Recompile) or Recompile()).failed_guard.partition("  #")[0]
    return f"Just before, {last.label} {what}{f': {guard}' * bool(guard)}".rstrip(".") + "."
