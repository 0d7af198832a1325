"""Real jobs that end in each way that the rules must tell apart, on a stack of their own."""

import dataclasses
import signal
from pathlib import Path

from otel_pt2.desk.backend.endings import HEARD
from tests.stack import fleet

JOB = Path(__file__).with_name("ending_job.py")
# The window is long, so that an alert which clears has not just grown old.
LIMITS = dataclasses.replace(
    fleet.LIMITS,
    window="10m",
    stuck_compile_seconds=50,
    slow_rank_seconds=42,
    late_cost_seconds=5,
    silence="12s",
)
KILLED_AT = 40  # seconds into a compile
PAGER_SPEED = 30
SLURM = {"OTEL_PT2_JOB_ID": None, "SLURM_NTASKS": 8, "SLURM_PROCID": 0}


class Endings(fleet.Fleet):
    def alerting(self, team):
        found = self.prometheus.query(
            f'ALERTS{{team="{team}", alertstate="firing", severity!="none"}}'
        )
        return {labels["alertname"] for labels, _ in found}

    def wait_until_silent(self, name, seconds=17):
        """For long enough that any alert about it would have been raised."""
        self.wait_for(f'time() - max({HEARD}{{team="{name}"}}) > {seconds}')

    def _play(self):
        shipped_interval = {"OTEL_METRIC_EXPORT_INTERVAL": None}
        self._start("oom", "SIGKILL", KILLED_AT, program=JOB, **shipped_interval)
        ranks = {"OTEL_PT2_JOB_ID": "stuck", "WORLD_SIZE": 2}
        self._start("stuck 0", "--until", self._folder / "never", RANK=0, **ranks)
        self._start("stuck 1", "--delay", 3600, RANK=1, **ranks)
        self._cancel_an_array()
        self._start_ranks("uploading", "return")
        self._start_ranks("raising", "raise")
        self._end("preempted 0", "SIGKILL", 3, OTEL_PT2_JOB_ID="preempted")
        for name, way in (("pool", "pool"), ("exit", "os._exit")):
            self._run(name, way, 3, program=JOB)
        self._start_under_slurm()
        delay = LIMITS.late_cost_seconds + 0.5
        self._start("cheap", "--late", 1)
        self._start("expected", "--evaluate", "--late-delay", delay)
        self._start("costly", "--late", 1, "--late-delay", delay)
        self._loop()
        self.wait_for('ALERTS{team="preempted", alertstate="firing"}')
        self._end("preempted 1", "return", 1, OTEL_PT2_JOB_ID="preempted")
        self._processes["oom"].communicate(timeout=fleet.PATIENCE)
        self.wait_for('count_over_time(ALERTS{team="stuck", severity="critical"}[1h]) > 3')
        self.wait_for('count_over_time(ALERTS{team="stuck", alertname="PT2RankSlow"}[1h]) > 3')
        for rank in (0, 1):
            self._processes[f"stuck {rank}"].send_signal(signal.SIGTERM)

    def _cancel_an_array(self):
        for task in (1, 2):
            ids = {"SLURM_JOB_ID": 50 + task, "SLURM_ARRAY_JOB_ID": 50, "SLURM_ARRAY_TASK_ID": task}
            self._start(f"array {task}", "--delay", 3600, **ids, **SLURM)
        self.wait_for('count(instance:pt2_compile_age_seconds:max{team="array"} > 1) == 2')
        for task in (1, 2):
            self._processes[f"array {task}"].send_signal(signal.SIGTERM)

    def _end(self, name, how, seconds, **settings):
        self._start(name, how, seconds, program=JOB, **settings).communicate(timeout=fleet.PATIENCE)

    def _start_ranks(self, team, how):
        """Rank 1 is gone at once, and rank 0 stays."""
        ranks = {"OTEL_PT2_JOB_ID": team, "WORLD_SIZE": 2}
        self._start(f"{team} 0", "--until", self._folder / "never", RANK=0, **ranks)
        self._end(f"{team} 1", how, 0, RANK=1, **ranks)

    def _start_under_slurm(self):
        stays = "--until", self._folder / "never"
        self._start("sbatch", *stays, SLURM_JOB_ID=41, **SLURM)
        mpi = {**SLURM, "SLURM_JOB_ID": 42, "OMPI_COMM_WORLD_SIZE": 2, "PMIX_NAMESPACE": 1856962561}
        self._start("mpirun 0", *stays, OMPI_COMM_WORLD_RANK=0, **mpi)
        self._start("mpirun 1", *stays, OMPI_COMM_WORLD_RANK=1, SLURM_STEP_ID=0, **mpi)

    def _loop(self):
        """Slurm requeues it, so each start has another job id."""
        self.after_starts = []
        for count in range(3):
            requeued = {"SLURM_JOB_ID": 43, "SLURM_RESTART_COUNT": count, **SLURM}
            self._end(f"looping {count}", "SIGTERM", 2, **requeued)
            self.wait_for(f'count(instance:pt2_cut_short:timestamp{{team="looping"}}) > {count}')
            self.wait_for(f'time() - max({HEARD}{{team="looping"}}) > 2')
            self.after_starts.append(self.alerting("looping"))

    def get_through(self):
        self._end("looping 3", "return", 0, SLURM_JOB_ID=43, SLURM_RESTART_COUNT=3, **SLURM)
