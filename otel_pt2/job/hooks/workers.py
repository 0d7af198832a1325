"""What Inductor's compile workers are doing, for a stall."""

from typing import Any

from otel_pt2.job.hooks.patching import Patches, Slot
from otel_pt2.job.hooks.process import worker_pools
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.words import count

MAX_REPORTS = 4096
MAX_LINES = 8  # of jobs

_reports: Bounded[tuple[int, int], Any] = Bounded(MAX_REPORTS)  # by the pool's id and the job's


def hook_reports(patches: Patches, _: Recorder, handle_status: Slot | None) -> None:
    """A newer pool reports on each job that has taken a minute."""

    def note(pool: Any, job_id: int, data: bytes, *args: Any, **kwargs: Any) -> None:
        _reports.put((id(pool), job_id), pool.pickler.loads(data))

    patches.observe(handle_status, note)
    patches.on_undo(_reports.clear)


def worker_states() -> tuple[str, ...]:
    """For the bridge's thread. It takes no lock of the pool's, which may be the stuck party."""
    lines = []
    for pool in worker_pools():
        jobs = list(getattr(pool, "pending_jobs", None) or getattr(pool, "pending_futures", ()))
        if jobs:
            lines.append(f"{count(len(jobs), 'job')} not finished")
        reports = [found for job in jobs if type(found := _reports.get((id(pool), job))) is dict]
        reports.sort(key=lambda found: found.get("phase") == "queued")
        lines += map(_describe, reports[:MAX_LINES])
    return tuple(lines)


def _describe(report: dict[str, Any]) -> str:
    seconds = report.get("phase_elapsed_s", report.get("elapsed_s"))
    where = f" in process {report['worker_pid']}" if "worker_pid" in report else ""
    return f"job {report.get('job_id')}: {report.get('phase', 'pending')} for {seconds} s{where}"
