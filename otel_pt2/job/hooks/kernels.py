"""Inductor's Triton and C++ kernels, as they are compiled and tuned. Nothing runs at a launch."""

import contextlib
import os
import re
import shlex
import sys
import time
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from threading import get_ident
from typing import Any

from otel_pt2.job.hooks.patching import Ending, Patches, Slot
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.hooks.stacks import callers
from otel_pt2.shared.facts.kernels import CPP, Kernel, KernelTimed, WorkerPool, tuned
from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.code import Place
from otel_pt2.shared.model.events import CppCompiled

_CACHE_STATES = {"hit": "hit", "miss": "miss", "force_disabled": "disabled"}

MAX_WAITING = 256

# By its source, the line of generated Python that gives a kernel its name.
_asked: Bounded[str, Place] = Bounded(MAX_WAITING)


def config_text(config: Any) -> str:
    """Of a `triton.Config`."""
    launch = {"num_warps": config.num_warps, "num_stages": config.num_stages}
    return _settings_text({**config.kwargs, **launch}.items())


def _settings_text(pairs: Iterable[tuple[str, object]]) -> str:
    """Only numbers: anything else may be the job's data."""
    return ", ".join(f"{name}={value}" for name, value in pairs if type(value) in (int, bool))


def _origin(name: str) -> str:
    """Inductor also compiles the user's kernels that a graph calls, under their own names."""
    return "inductor" if name.startswith("triton_") else "user"


def _cache_state(info: Mapping[str, Any] | None) -> str:
    return _CACHE_STATES.get((info or {}).get("autotune_cache_state", ""), "none")


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 0


def hook_compiles(patches: Patches, recorder: Recorder, add_info: Slot) -> None:
    """PyTorch reports each kernel in this process, even one that a worker compiled."""

    def note(kernel_name: str, info: Mapping[str, Any], *args: Any, **kwargs: Any) -> None:
        kernel = Kernel("compile", kernel_name, _origin(kernel_name), _cache_state(info))
        kernel.seconds = info.get("compile_time_us", 0) / 1e6
        kernel.best_config = _settings_text(info.get("best_config") or ())
        pool = WorkerPool(add_info.owner.config.compile_threads or 1, _cores())
        recorder.note(KernelTimed(get_ident(), time.time_ns(), kernel, pool))

    patches.observe(add_info, note)


def hook_tuning(
    patches: Patches, recorder: Recorder, benchmark: Slot, descend: Slot | None
) -> None:
    def note(tuner: Any, start_ns: int, configs: int, best: Any, best_ms: float) -> None:
        name, now_ns = str(tuner.inductor_meta.get("kernel_name")), time.time_ns()
        about = name, _origin(name), _cache_state(tuner.autotune_cache_info)
        kernel = tuned(*about, now_ns - start_ns, configs, config_text(best), best_ms)
        compile_id = None if tuner.compile_id is None else str(tuner.compile_id)
        event = KernelTimed(get_ident(), now_ns, kernel)
        recorder.note_anywhere(event, compile_id, backward=bool(tuner.is_backward))

    def note_benchmarks(ending: Ending, tuner: Any, /, *args: Any, **kwargs: Any) -> None:
        start_ns, _, timings = ending
        if timings:
            best = min(timings, key=timings.get)
            note(tuner, start_ns, len(timings), best.config, float(timings[best]))

    def note_descent(ending: Ending, tuner: Any, /, *args: Any, **kwargs: Any) -> None:
        start_ns, _, best = ending
        if best is not None:
            timings = tuner.coordesc_tuner.cached_benchmark_results
            best_ms = tuner.coordesc_tuner.lookup_in_cache(best.config) or 0
            note(tuner, start_ns, len(timings), best.config, float(best_ms))

    patches.observe_end(benchmark, note_benchmarks)
    patches.observe_end(descend, note_descent)


def hook_requests(patches: Patches, recorder: Recorder, request: Slot) -> None:
    def note(_: Any, argtypes: Any, source_code: str, *args: Any, **kwargs: Any) -> None:
        frames = (f for f in callers(sys._getframe()) if f.f_code.co_name == "<module>")
        if module := next(frames, None):
            _asked.put(source_code, Place(module.f_code.co_filename, module.f_lineno))

    patches.observe(request, note)
    patches.on_undo(_asked.clear)


def hook_builds(patches: Patches, recorder: Recorder, run_compiler: Slot) -> None:
    def note(ending: Ending, cmd_line: str, /, *args: Any, **kwargs: Any) -> None:
        functions = (frame.f_code.co_name for frame in callers(sys._getframe()))
        thread, now_ns, is_header = get_ident(), time.time_ns(), "_precompile_header" in functions
        seconds = max(now_ns - ending.start_ns, 0) / 1e9
        recorder.note(CppCompiled(thread, seconds, is_header))
        if _asked and not is_header:
            recorder.note_later(partial(_timed, thread, now_ns, seconds, cmd_line))

    patches.observe_end(run_compiler, note)


def _timed(thread: int, time_ns: int, seconds: float, command: str) -> KernelTimed | None:
    """On the bridge's thread, since it reads two files."""
    with contextlib.suppress(OSError, ValueError):  # expected: a temporary cache is gone by now
        sources = (word for word in shlex.split(command) if word.endswith(".cpp"))
        built = "".join(Path(source).read_text(encoding="utf-8") for source in sources)
        for source in (source for source in list(_asked) if source in built):
            file, line = _asked.pop(source, Place())
            with open(file, encoding="utf-8") as lines:
                name = re.match(r"\w*", "".join(islice(lines, line - 1, line)))
            kernel = Kernel("compile", name[0] if name else "", CPP, "none", seconds)
            return KernelTimed(thread, time_ns, kernel)
    return None
