"""What a phase's name says about it. Names are an open set, so most are matched by pattern."""

import functools
import re
from typing import NamedTuple

from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Metric
from otel_pt2.shared.model.engines import ENGINES

_STAGE_PATTERNS = {
    "guards": r"build_guards$|precompile_\w+_guards$",
    "wait": r"(compiler|guard)_collective$",
    "cudagraphs": r"(?i:cudagraph)",
    "autotune": (
        r"CachingAutotuner\.|.*_template_autotuning$|\w*Benchmarker\.|triton\.benchmark$"
        r"|benchmark_(fused_nodes|codegened_module)$|collective_compute_do_bench$"
    ),
    "kernel_compile": (
        r"compile_file$|async_compile\.|PyCodeCache\.load|AotCodeCompiler\.|aoti_precompile_header"
        r"|reload_kernel_in_parent|.*_template_precompiling$|cpp_wrapper_compile$"
        r"|aoti_compile_fatbin$|StaticAutotunerFuture\.|triton\.compile$"
    ),
    "cache": (
        r"inductor_codecache_torch_key|CacheBase\.|AOTAutogradCache\.|FxGraphCache\.|TritonBundler\."
        r"|pgo\.(get|put)_|CompiledArtifact\.|load_artifacts$|engine\.cache_key$"
    ),
    "engine": r"engine\.(compile|piece)$"
    + "".join(f"|{engine.backend_phase}$" for engine in ENGINES.values()),
    "dynamo": (
        r"dynamo$|entire_frame_compile$|compile_attempt_\d|bytecode_(tracing|hooks)"
        r"|insert_deferred_runtime_asserts|fullgraph_capture$|compiled_autograd$"
    ),
    "aot_autograd": (
        r"entire_backward_compile$|create_aot_dispatcher_function|aot_collect_metadata"
        r"|aot_trace_joint_graph|min_cut_rematerialization_partition"
    ),
    "inductor": (
        r"compile_fx|inductor_compile$|fx_codegen_and_compile|_recursive_\w+_passes$|pass\."
        r"|additional_fake_tensor_prop|GraphLowering\.|code_gen$|Scheduler\.|\w*Wrapper\w*\.generate"
        r"|aoti_serialize_constants"
    ),
    "other": r"backend_compile$|gc$|non_strict_export$",
}
STAGES = tuple(_STAGE_PATTERNS)
_STAGE = re.compile("|".join(f"(?P<{name}>{rule})" for name, rule in _STAGE_PATTERNS.items()))
# These run in the compiling thread. The other stages wait for a subprocess, a device or the disk.
COMPUTING = ("dynamo", "guards", "aot_autograd", "inductor")
# Work that any phase may do, and that only a sample of its stack shows.
ONE_OFF, SYMBOLIC = "one_off", "symbolic_sizes"

CACHE_HIT = "AOTAutogradCache.inductor_load"  # the phase in which a hit loads its graphs
KERNEL_IN_PROCESS = "async_compile.precompile"  # a kernel that no worker took is compiled in this
CUDAGRAPH_RECORD = "CUDAGraphNode.record"
FULLGRAPH_CAPTURE = "fullgraph_capture"  # all of an `aot_compile()`
FRAME_COMPILE = "entire_frame_compile"  # with no `dynamo` above it, it loads a precompiled function
# A job tells these by their stack, whatever their name. A log has no stacks.
KNOWN_ON_CALL_PATH = ("guard_collective",)

# The phases that the bridge times itself.
NON_STRICT_EXPORT = "non_strict_export"
TRITON_PHASES = TRITON_COMPILE, TRITON_BENCHMARK = "triton.compile", "triton.benchmark"
LOAD = "load_artifacts"
# And those of a serving engine, such as vLLM.
ENGINE_COMPILE, ENGINE_KEY = "engine.compile", "engine.cache_key"
ENGINE_PIECE, ENGINE_CAPTURE = "engine.piece", "cudagraph_capture"

# The phases that open a root wherever they start, and the root's kind.
ROOT_KINDS = {
    "dynamo": "forward",
    "entire_backward_compile": "backward",
    "compiled_autograd": "compiled_autograd",
    FULLGRAPH_CAPTURE: "export",
    NON_STRICT_EXPORT: "export",
    "compile_fx_aot": "aoti",
    LOAD: "load",
    ENGINE_COMPILE: "forward",
}
# These are the root's span. The others are its child.
OWN_ROOTS = ("dynamo", NON_STRICT_EXPORT, LOAD, ENGINE_COMPILE)

PASS_GROUPS = {
    "_recursive_pre_grad_passes": "pre_grad",
    "_recursive_joint_graph_passes": "joint",
    "_recursive_post_grad_passes": "post_grad",
}

# Each of these has a duration histogram, and keeps its span however short it is.
MAJOR_PHASES = frozenset(
    {
        "entire_frame_compile",
        "entire_backward_compile",
        "backend_compile",
        "create_aot_dispatcher_function",
        "inductor_compile",
        "code_gen",
        *PASS_GROUPS,
    }
)

COMPILE_TIME = Metric(
    "pt2.compile.time",
    "s",
    "Wall time spent compiling",
    (names.PHASE_STAGE, names.COMPILE_CACHE, "pt2.compile.direction"),
)
SELF_TIME = Metric(
    "pt2.phase.self_time",
    "s",
    "Wall time in a phase and in none of its children",
    (names.PHASE_NAME, names.PHASE_STAGE),
    limit=96,
    detail=True,
)


class Traits(NamedTuple):
    stage: str | None  # None: it takes its parent's
    family: str  # the name without its open-ended part, for metric labels
    major: bool
    attempt: bool
    backward: bool


@functools.lru_cache(maxsize=1024)
def traits_of(name: str) -> Traits:
    name = name[:256]
    match = _STAGE.match(name)
    family = re.sub(r"_\d+$", "", name)
    if name.startswith("pass."):
        family = ".".join(name.split(".")[:2])
    elif "_template_" in name:
        family = name[name.index("_template_") + 1 :]
    return Traits(
        stage=match.lastgroup if match else None,
        family=family,
        major=name in MAJOR_PHASES,
        attempt=family == "compile_attempt",
        backward=name.endswith(".bw_compiler"),
    )
