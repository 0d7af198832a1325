"""vLLM: its loads and compiles, their pieces, and its CUDA graphs."""

import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import PurePath
from threading import get_ident
from typing import Any, NamedTuple

from otel_pt2.job.hooks.engines import vllm_keys
from otel_pt2.job.hooks.patching import Patches, Slot, Steps, begin_steps, end_steps
from otel_pt2.job.hooks.phases import timed
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.hooks.subjects import subject_of_module
from otel_pt2.job.hooks.table import Hook
from otel_pt2.shared.model.engines import VLLM
from otel_pt2.shared.model.events import EngineKeyMade, PieceCompiled, Subject
from otel_pt2.shared.model.stages import (
    ENGINE_CAPTURE,
    ENGINE_COMPILE,
    ENGINE_KEY,
    ENGINE_PIECE,
    LOAD,
)

_DECORATORS, _BACKENDS = "vllm.compilation.decorators", "vllm.compilation.backends"
_LOADER = "_try_load_aot_compiled_fn"

HOOKS = (
    Hook(
        "compiles and loads",
        "engines.vllm.hook_roots",
        (f"{_DECORATORS}:monitor_torch_compile",),
        (
            f"{_DECORATORS}:{_LOADER}.model",
            f"{_DECORATORS}:{_LOADER}.aot_compilation_path",
            f"{_DECORATORS}:_support_torch_compile.use_aot_compile",
            f"{_DECORATORS}:_support_torch_compile._compile_tag",
            "vllm.envs:VLLM_FORCE_AOT_LOAD",
            "vllm.envs:VLLM_DISABLE_COMPILE_CACHE",
        ),
    ),
    Hook(
        "the time to make a cache key",
        "engines.vllm.hook_key",
        ("vllm.compilation.caching:aot_compile_hash_factors",),
    ),
    Hook(
        "pieces, and why a cache missed",
        "engines.vllm.hook_backend",
        (
            f"{_BACKENDS}:VllmBackend.__call__",
            f"{_BACKENDS}:CompilerManager.initialize_cache",
            f"{_BACKENDS}:CompilerManager.compile",
        ),
        (f"{_BACKENDS}:CompilerManager.loaded_artifacts",),
    ),
    Hook(
        "CUDA graph capture",
        "engines.vllm.hook_capture",
        ("vllm.v1.worker.gpu.model_runner:GPUModelRunner.capture_model",),
    ),
    Hook(
        "the end of warm-up",
        "engines.vllm_server.hook_warmup",
        ("vllm.v1.worker.worker_base:WorkerWrapperBase.init_device",),
        ("vllm.v1.worker.worker_base:WorkerBase.compile_or_warm_up_model",),
    ),
    Hook(
        "one run for each server",
        "engines.vllm_server.hook_launch",
        ("vllm.engine.arg_utils:EngineArgs.create_engine_config",),
    ),
    Hook(
        "when a server is ready",
        "engines.vllm_server.hook_ready",
        ("vllm.entrypoints.launchers.launcher:serve_http",),
    ),
)


class _KeyWork(NamedTuple):
    start_ns: int
    end_ns: int
    phases: list[tuple[str, int, str, Any]]
    hashes: Sequence[str]


# By thread. vLLM makes its key first, and only that decides between a load and a compile.
_key_work: dict[int, _KeyWork] = {}


def hook_key(patches: Patches, recorder: Recorder, make_key: Slot) -> None:
    def observe(*args: Any, **kwargs: Any) -> Steps:
        thread, start_ns = get_ident(), time.time_ns()
        if thread not in recorder.open:
            phases = recorder.held[thread] = []
            hashes = yield
            recorder.held.pop(thread, None)
            _key_work[thread] = _KeyWork(start_ns, time.time_ns(), phases, tuple(hashes or ()))

    patches.surround(make_key, observe)
    patches.on_undo(_key_work.clear)


def hook_roots(patches: Patches, recorder: Recorder, monitor: Slot) -> None:
    def observe(caller: Any) -> Steps:
        found, settings = caller.f_locals, sys.modules["vllm.envs"]
        path, is_load = found.get("aot_compilation_path"), caller.f_code.co_name == _LOADER
        # Without ahead-of-time compiling, Dynamo opens the root.
        if not (os.path.exists(path) if is_load else found.get("use_aot_compile")):
            return
        model = found["model" if is_load else "self"]
        subject = subject_of_module(model)
        subject.engine = VLLM.name
        if is_load:
            subject.load_source = VLLM.name
            subject.handles_failure = not settings.VLLM_FORCE_AOT_LOAD
        thread, work = get_ident(), _key_work.pop(get_ident(), None)
        with timed(recorder, LOAD if is_load else ENGINE_COMPILE, subject, work and work.start_ns):
            if work:
                recorder.note_phase(thread, ENGINE_KEY, work.start_ns, "B", None)
                for phase in work.phases:
                    recorder.note_phase(thread, *phase)
                recorder.note_phase(thread, ENGINE_KEY, work.end_ns, "E", None)
            if not settings.VLLM_DISABLE_COMPILE_CACHE:
                key = PurePath(path).parent.parent.name
                parts = vllm_keys.parts(work.hashes if work else ())
                known = _identity(model), key, parts, recorder.startup.server_flags()
                recorder.note(EngineKeyMade(thread, time.time_ns(), *known))
                is_miss = not is_load and not os.path.exists(path)
                if is_miss and recorder.may_read_caches:
                    recorder.note_later(
                        partial(vllm_keys.look_around, thread, time.time_ns(), path)
                    )
            yield

    @contextmanager
    def monitored(inner: AbstractContextManager[None], caller: Any) -> Iterator[None]:
        begun: list[Steps] = []
        try:
            begin_steps(begun, observe, (caller,), {})
            with inner:
                yield
        finally:
            if begun:
                end_steps(begun, None)

    def wrapper_of(original: Any) -> Callable[..., Any]:
        def monitor_torch_compile(*args: Any, **kwargs: Any) -> Any:
            inner = original(*args, **kwargs)
            return monitored(inner, sys._getframe(1)) if patches.active else inner

        return monitor_torch_compile

    patches.wrap(monitor, wrapper_of)


def _identity(model: Any) -> str:
    """A model's class may be compiled as a backbone, as an encoder or as a draft model."""
    name = getattr(model.vllm_config.model_config, "model", "")
    return f"{type(model).__qualname__} {name} {model._compile_tag}"


def hook_backend(
    patches: Patches, recorder: Recorder, backend: Slot, open_cache: Slot, compile_piece: Slot
) -> None:
    new_folders: dict[int, str] = {}  # by thread

    def note_cache(
        _: Any, cache_dir: str, disable_cache: bool = False, *args: Any, **kwargs: Any
    ) -> None:
        if not disable_cache and not os.path.exists(os.path.join(cache_dir, vllm_keys.FILE)):
            new_folders[get_ident()] = cache_dir

    def compare_key(*args: Any, **kwargs: Any) -> None:
        folder = new_folders.pop(get_ident(), None)  # vLLM has written its key there by now
        if folder and recorder.may_read_caches:
            recorder.note_later(partial(vllm_keys.compare, get_ident(), time.time_ns(), folder))

    def observe_piece(
        manager: Any, *args: Any, compile_range: Any, graph_index: int, **kwargs: Any
    ) -> Steps:
        known = set(map(id, manager.loaded_artifacts.values()))
        with timed(recorder, ENGINE_PIECE):
            is_reused = id((yield)) in known
            piece = VLLM.name, graph_index, f"{compile_range.start}-{compile_range.end}", is_reused
            recorder.note(PieceCompiled(get_ident(), time.time_ns(), *piece))

    patches.observe_end(backend, compare_key)
    patches.observe(open_cache, note_cache)
    patches.surround(compile_piece, observe_piece)


def hook_capture(patches: Patches, recorder: Recorder, capture_model: Slot) -> None:
    def observe(*args: Any, **kwargs: Any) -> Steps:
        with timed(recorder, ENGINE_CAPTURE, Subject(wraps="CUDA graph capture", engine=VLLM.name)):
            yield

    patches.surround(capture_model, observe)
