"""Every private name of PyTorch and Triton that the bridge wraps or reads, by feature.

A name is `module:path`. The last part of a path may also be a variable of that function, or an
attribute of that class's instances. Names that end in `?` are only in some of the versions.
"""

from collections.abc import Iterable
from typing import Literal, NamedTuple


class Hook(NamedTuple):
    feature: str
    # A function of this package. It takes `Patches`, the `Recorder`, and a `Slot` for each name
    # that it wraps. Without one, the names are read by the hook for phases.
    installer: str = ""
    wraps: tuple[str, ...] = ()
    reads: tuple[str, ...] = ()
    # When to install it: once Dynamo or Triton is imported; at the first phase after its own
    # module is ("use"); or as soon as its own module is ("import").
    when: Literal["dynamo", "triton", "use", "import"] = "dynamo"

    @property
    def module(self) -> str:
        return self.wraps[0].partition(":")[0]


def spelled(name: str) -> str:
    return name.removesuffix("?").replace(":", ".")


def by_owner(names: Iterable[str]) -> list[str]:
    """One line for each module, class or function, as `owner: name, name`."""
    owners: dict[str, list[str]] = {}
    for owner, _, last in (spelled(name).rpartition(".") for name in names):
        owners.setdefault(owner, []).append(last)
    return [f"{owner}: {', '.join(own)}" for owner, own in owners.items()]


def _in(owner: str, *names: str) -> tuple[str, ...]:
    return tuple(f"{owner}{'.' if ':' in owner else ':'}{name}" for name in names)


_COMPILE = "torch._dynamo.convert_frame:_compile"
_AUTOGRAD_CACHE = "torch._functorch._aot_autograd.autograd_cache:AOTAutogradCache"
_GRAPH = "torch._dynamo.output_graph:OutputGraph"
_SHAPES = "torch.fx.experimental.symbolic_shapes:ShapeEnv"
_TUNER = "torch._inductor.runtime.triton_heuristics:CachingAutotuner"
_TREES = "torch._inductor.cudagraph_trees:CUDAGraphTreeManager"

HOOKS = (
    Hook(
        "phases",
        "phases.hook_phases",
        ("torch._dynamo.utils:ChromiumEventLogger._log_timed_event",),
        (
            *_in("torch._C._dynamo.eval_frame", "set_eval_frame", "set_code_exec_strategy"),
            *_in("torch._C._dynamo.eval_frame", "_FrameAction", "_FrameExecStrategy"),
            "torch._dynamo.utils:counters",
            "torch._dynamo.eval_frame:_TorchDynamoContext.compile_wrapper",
            "torch._functorch._aot_autograd.runtime_wrappers:runtime_wrapper",
            *_in(
                "torch._inductor.async_compile",
                "_pool_set",
                "TrackedProcessPoolExecutor._processes",
            ),
            "torch._inductor.compile_worker.utils:in_toplevel_process",
            "torch.autograd.graph:_engine_run_backward",
        ),
    ),
    Hook(
        "names of what is compiled",
        reads=(
            *_in(_COMPILE, "code", "locals", "globals", "export", "compiler_fn"),
            *_in("torch._dynamo.convert_frame", "_torchdynamo_orig_backend?"),
            *_in("torch._dynamo.convert_frame", "_torchdynamo_orig_callable?"),
            "torch._dynamo.backends.distributed:DDPOptimizer.backend_compile_fn",
            "torch._dynamo.aot_compile:aot_compile_fullgraph.model?",
            "torch._dynamo.package:_compile_frame_context.code?",
            "torch._inductor.compile_fx:compile_fx_aot.model_",
            "torch._guards:CompileContext.try_get",
            *_in("torch.nn:Module", "_modules", "_parameters", "_call_impl", "_wrapped_call_impl"),
        ),
    ),
    Hook(
        "failures",
        reads=(
            *_in(_COMPILE, "one_graph", "cache_size", "limit_type", "convert_frame_box?"),
            "torch._dynamo.convert_frame:ConvertFrame.__call__",
            *_in("torch._dynamo.exc", "RestartAnalysis", "SkipFrame", "Unsupported", "UserError"),
            *_in("torch._dynamo.exc", "FailOnRecompileLimitHit", "UncapturedHigherOrderOpError"),
            *_in("torch._dynamo.exc", "ResumePrologueTracingError?"),
            *_in("torch._dynamo.exc", "CompileOnOneRankUnsupported?"),
            "torch._dynamo.exc:BackendCompilerFailed.inner_exception",
        ),
    ),
    Hook(
        "compilation metrics",
        "phases.hook_records",
        ("torch._dynamo.utils:add_compilation_metrics_to_chromium",),
        (
            "torch._dynamo.config:_config",
            "torch._dynamo.variables.builder:is_dynamic_source",
            "torch._dynamo.eval_frame:OptimizedModule._should_wrap_module_call_impl?",
        ),
    ),
    Hook(
        "cache lookups",
        "caches.hook_lookups",
        ("torch._dynamo.utils:ChromiumEventLogger.log_instant_event",),
    ),
    Hook(
        "cache entries",
        "caches.hook_entries",
        ("torch._inductor.codecache:FxGraphCache.load_with_key",),
        when="use",
    ),
    Hook(
        "C++ that is built again",
        "kernels.hook_builds",
        ("torch._inductor.cpp_builder:_run_compile_cmd",),
        ("torch._inductor.codecache:_precompile_header",),
        when="use",
    ),
    Hook(
        "names of C++ kernels",
        "kernels.hook_requests",
        ("torch._inductor.async_compile:AsyncCompile.cpp_pybinding",),
        when="use",
    ),
    Hook(
        "saved FX graphs",
        "caches.hook_saves",
        _in("torch._inductor.codecache:FxGraphCache", "_save_graph", "_write_to_local_cache"),
        when="use",
    ),
    Hook(
        "saved AOTAutograd graphs",
        "caches.hook_saves",
        _in(_AUTOGRAD_CACHE, "save", "_write_to_local_cache"),
        when="use",
    ),
    Hook(
        "autotune and remote caches",
        "caches.hook_other_caches",
        _in("torch._inductor.remote_cache", "RemoteCache.get", "RedisRemoteCache.__init__"),
        ("torch._inductor.remote_cache:RedisRemoteCacheBackend._redis",),
        when="use",
    ),
    Hook(
        "non-strict export",
        "phases.hook_non_strict_export",
        ("torch.export._trace:_non_strict_export",),
        reads=("torch.export._trace:_export",),
        when="import",
    ),
    Hook(
        "loaded functions",
        "loads.hook_functions",
        (
            "torch._dynamo.aot_compile:AOTCompiledFunction.deserialize?",
            "torch._dynamo.guards:GuardManagerWrapper.check_verbose",
        ),
        _in("torch._dynamo.aot_compile", "AOTCompiledFunction._artifacts?", "original_code?"),
    ),
    Hook(
        "loaded cache artifacts",
        "loads.hook_artifacts",
        (
            "torch.utils._appending_byte_serializer:AppendingByteSerializer.to_list",
            "torch.compiler._cache:CacheArtifactManager.populate_caches",
        ),
    ),
    Hook(
        "loaded packages",
        "loads.hook_packages",
        ("torch._inductor.package:load_package",),
        when="import",
    ),
    Hook(
        "graph breaks",
        "reports.hook_graph_breaks",
        (
            "torch._dynamo.symbolic_convert:graph_break_log.debug",
            "torch._dynamo.exc:graph_breaks_log.debug",
        ),
        ("torch._dynamo.symbolic_convert:user_stack_trace",),
    ),
    Hook(
        "recompile reasons",
        "reports.hook_recompile_reasons",
        (
            "torch._dynamo.convert_frame:get_and_maybe_log_recompilation_reasons",
            "torch._dynamo.guards:strip_local_scope?",
        ),
    ),
    Hook(
        "traced code",
        "guards.hook_guards",
        ("torch._dynamo.guards:CheckFunctionManager.__init__",),
        (
            "torch._dynamo.guards:GuardManagerWrapper.code_parts",
            "torch._C._dynamo.guards:RootGuardManager.get_epilogue_lambda_guards",
            "torch._C._dynamo.guards:LeafGuard.verbose_code_parts",
            *_in(_GRAPH, "guards", "local_scope", "shape_env", "traced_code"),
            f"{_GRAPH}.input_source_to_sizes_strides",
            *_in("torch._guards:Guard", "name", "user_stack", "guarded_class_weakref"),
            "torch._dynamo.source:TensorPropertySource",
            *_in(_SHAPES, "var_to_sources", "guards", "backed_var_to_val?", "var_to_val?"),
            *_in(_SHAPES, "specialization_stacks?", "user_specialization_stacks?"),
            "torch.fx.experimental.sym_node:SymNode._hint",
        ),
    ),
    Hook(
        "graphs by module and line",
        "graphs.hook_graphs",
        _in(_GRAPH, "call_user_compiler", "__init__"),
        (
            *_in(_GRAPH, "tracing_context", "side_effects"),
            "torch._dynamo.side_effects:SideEffects.keepalive",
            *_in("torch.nn:Module", "_forward_hooks", "_forward_pre_hooks"),
            *_in("torch._guards:TracingContext", "frame_summary_stack", "loc_in_frame"),
        ),
    ),
    Hook(
        "lines of torch.compile",
        "wrappers.hook_wrappers",
        ("torch._dynamo.eval_frame:_TorchDynamoContext.__call__",),
    ),
    Hook(
        "missed reinplacing",
        "reports.hook_reinplacing",
        ("torch._dynamo.utils:ReinplaceCounters.add_missed_opportunities",),
        _in(
            "torch._inductor.fx_passes.reinplace",
            *("missed_bytes", "node_name", "old_node_name?", "_mutable_op"),
        )
        + _in("torch._ops:OpOverload", "_name"),
    ),
    Hook(
        "the probe of the CPU",
        "reports.hook_cpu_probe",
        ("torch._inductor.cpu_vec_isa:VecISA.check_build",),
        _in("torch._inductor.cpu_vec_isa:VecISA", "_avx_code"),
        when="use",
    ),
    Hook(
        "kernels",
        "kernels.hook_compiles",
        ("torch._inductor.async_compile:_add_triton_kernel_info",),
        when="use",
    ),
    Hook(
        "tuning of kernels",
        "kernels.hook_tuning",
        # The public method for coordinate descent can be called at each launch.
        _in(_TUNER, "benchmark_all_configs", "_coordinate_descent_tuning?"),
        _in(_TUNER, "inductor_meta", "autotune_cache_info", "compile_id", "coordesc_tuner"),
        when="use",
    ),
    Hook(
        "compile workers",
        "workers.hook_reports",
        ("torch._inductor.compile_worker.subproc_pool:SubprocPool._handle_worker_status?",),
        ("torch._inductor.async_compile:_pool_set",),
        when="use",
    ),
    Hook(
        "CUDA graphs",
        "artifacts.hook_cudagraph_skips",
        reads=(
            "torch._inductor.cudagraph_utils:log_cudagraph_skip_and_bump_counter",
            *_in(_TREES, "compile_id", "mode", "_run.status_logger"),
            "torch._inductor.cudagraph_trees:cudagraphify_impl.fn_cache",
        ),
    ),
    Hook(
        "artifacts",
        "artifacts.hook_artifacts",
        ("torch._logging._internal:LogRegistry.register_artifact_log",),
        _in("torch._logging._internal:log_registry", "artifact_names", "get_artifact_log_qnames"),
    ),
    Hook(
        "your Triton kernels",
        "own_kernels.hook_own_kernels",
        (
            "triton.knobs:compilation.listener",
            *_in("triton.runtime.autotuner:Autotuner", "prune_configs", "_bench"),
        ),
        when="triton",
    ),
)
