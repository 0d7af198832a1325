"""What a process says of its launch, beside the rank and the job id."""

JOB_RESTART = "pt2.job.restart"
JOB_ALLOCATION = "pt2.job.allocation"  # the scheduler's id, which outlasts a requeue
JOB_ARRAY, JOB_ARRAY_TASK = "pt2.job.array", "pt2.job.array_task"  # such as 12, and 12_3
JOB_ID_SOURCE = "pt2.job.id_source"
# With a fixed master and port, an id from one of these may be the same at every launch.
REPEATING_SOURCES = ("TORCHELASTIC_RUN_ID", "MASTER_ADDR")
