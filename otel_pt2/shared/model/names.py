"""The telemetry's names that several files need. A fact's own are in its file."""

SCOPE = "otel_pt2"
SCHEMA_URL = "https://opentelemetry.io/schemas/1.37.0"

# Resource. Roots, stalls and metric points repeat the rank and the job id.
SERVICE_NAME = "service.name"
SERVICE_INSTANCE_ID = "service.instance.id"
HOST_NAME = "host.name"
PROCESS_PID = "process.pid"
TORCH_VERSION = "pt2.torch.version"
RANK = "pt2.rank"
WORLD_SIZE = "pt2.world_size"
JOB_ID = "pt2.job.id"

# Semantic conventions
CODE_FUNCTION = "code.function.name"
CODE_FILE = "code.file.path"
CODE_LINE = "code.line.number"
CODE_STACKTRACE = "code.stacktrace"
ERROR_TYPE = "error.type"

COMPILE_KIND = "pt2.compile.kind"  # it marks a root
COMPILE_ID = "pt2.compile.id"
COMPILE_OUTCOME = "pt2.compile.outcome"
COMPILE_LATE = "pt2.compile.late"
COMPILE_CACHE = "pt2.compile.cache"
CONFIG_DIGEST = "pt2.config.digest"
PHASE_NAME = "pt2.phase.name"
PHASE_STAGE = "pt2.phase.stage"
PHASE_SELF_TIME = "pt2.phase.self_time"
LINK_KIND = "pt2.link.kind"

FINDING, NEVER_RAN, STARTUP = "pt2.finding", "pt2.never_ran", "pt2.startup"
STARTUP_COMPILE = f"{STARTUP}.compile"
JOB_FAILURE, NOT_SAVED = "pt2.job_failure", "pt2.not_saved"
MARKERS = (NEVER_RAN, JOB_FAILURE, NOT_SAVED)
OF_NO_COMPILE = (FINDING, *MARKERS, STARTUP)  # spans whose names start so are no phases
CAPTION = "pt2.caption"  # it marks a span that is only there for its name to be read
KERNEL = "pt2.kernel"  # a span of a compile, but no phase either

BRIDGE_ERRORS, BRIDGE_COMPONENT = "pt2.bridge.errors", "pt2.bridge.component"
BRIDGE_DROPPED, BRIDGE_REASON = "pt2.bridge.dropped", "pt2.bridge.reason"

REDACTED = "pt2.redacted"
MASK = "<redacted>"
EVERY = "*"  # an index that stands for any
HOW_TO_UNMASK = "Strings are masked, and so are values. To see them, run with OTEL_PT2_REDACT=none."

# Seconds. A compile must have run this long before a process is said to have died in it.
LEAST_FATAL_AGE = 1

# Bucket bounds, in seconds. Queries name them too.
COMPILE_BUCKETS = (0.01, 0.1, 0.5, 1, 5, 10, 30, 60, 120, 300, 600, 1800, 3600)
PHASE_BUCKETS = (0.01, 0.1, 1, 10, 60, 300, 1800)

JOB_RESTART = "pt2.job.restart"
JOB_ALLOCATION = "pt2.job.allocation"  # the scheduler's id, which outlasts a requeue
JOB_ARRAY, JOB_ARRAY_TASK = "pt2.job.array", "pt2.job.array_task"  # such as 12, and 12_3
JOB_ID_SOURCE = "pt2.job.id_source"
# With a fixed master and port, an id from one of these may be the same at every launch.
REPEATING_SOURCES = ("TORCHELASTIC_RUN_ID", "MASTER_ADDR")
