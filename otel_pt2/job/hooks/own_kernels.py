"""The job's own Triton kernels, outside `torch.compile`. Nothing here runs at a launch.

Triton's listener for tuning is left alone: with one set, `TRITON_INTERPRET=1` can crash the job.
"""

import operator
import os
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from otel_pt2.job.hooks.kernels import config_text
from otel_pt2.job.hooks.patching import Ending, Patches, Slot, shielded, skip_frame
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.hooks.stacks import callers
from otel_pt2.shared.facts.kernels import Kernel, KernelTimed, tuned
from otel_pt2.shared.model.stages import TRITON_BENCHMARK, TRITON_COMPILE

_INDUCTORS = os.path.join("torch", "_inductor", "runtime", "triton_heuristics.py")


@dataclass(slots=True)
class _Tuning:
    configs: int
    duration_ns: int = 0  # without the compiles in it
    results: list[tuple[float, str]] = field(default_factory=list)


def hook_own_kernels(
    patches: Patches, recorder: Recorder, listener: Slot, prune: Slot, benchmark: Slot
) -> None:
    kernels = OwnKernels(recorder)
    patches.set(
        *listener, _CompileListener(getattr(*listener), shielded(kernels.note_compile), patches)
    )
    # Triton calls these two only for arguments that it has not tuned for.
    patches.observe_end(prune, kernels.note_configs)
    patches.observe(benchmark, kernels.note_benchmark_start)
    patches.observe_end(benchmark, kernels.note_benchmark)


class _CompileListener:
    """Triton has one slot for this, so it calls the listener that was there before."""

    def __init__(self, earlier: Any, note: Callable[..., None], patches: Patches) -> None:
        self._earlier, self._note, self._patches = earlier, note, patches

    @skip_frame
    def __call__(self, *args: Any, **kwargs: Any) -> None:
        if self._patches.active:
            self._note(*args, **kwargs)
        if self._earlier is not None:
            self._earlier(*args, **kwargs)

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle of Triton's settings holds what it would without the bridge."""
        return operator.getitem, ([self._earlier], 0)


class OwnKernels:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._thread = threading.local()  # `tuning` is the one under way

    def note_compile(self, *, src: Any, times: Any, cache_hit: bool, **others: Any) -> None:
        if any(found.f_code.co_filename.endswith(_INDUCTORS) for found in callers(sys._getframe())):
            return  # Inductor reports it, with all of its configs as one
        thread, now_ns, took_ns = threading.get_ident(), time.time_ns(), int(times.total * 1000)
        cache = "hit" if cache_hit else "miss"
        kernel = Kernel("compile", str(src.name), "user", cache, took_ns / 1e9)
        self._recorder.note_phase(thread, TRITON_COMPILE, now_ns - took_ns, "B", None)
        self._recorder.note(KernelTimed(thread, now_ns, kernel))
        self._recorder.note_phase(thread, TRITON_COMPILE, now_ns, "E", None)
        if tuning := getattr(self._thread, "tuning", None):
            tuning.duration_ns -= took_ns

    def note_configs(self, ending: Ending, /, *args: Any, **kwargs: Any) -> None:
        configs = ending.result
        self._thread.tuning = _Tuning(len(configs)) if type(configs) is list else None

    def note_benchmark_start(self, /, *args: Any, **kwargs: Any) -> None:
        thread = threading.get_ident()
        self._recorder.note_phase(thread, TRITON_BENCHMARK, time.time_ns(), "B", None)
        self._thread.start_ns = time.time_ns()  # the first note also loads the bridge

    def note_benchmark(self, ending: Ending, tuner: Any, /, *args: Any, **kwargs: Any) -> None:
        thread, now_ns, (_, returned, timings) = threading.get_ident(), time.time_ns(), ending
        try:
            if returned and (tuning := getattr(self._thread, "tuning", None)):
                median = timings[0] if isinstance(timings, (list, tuple)) else timings
                tuning.results.append((float(median), config_text(kwargs["config"])))
                tuning.duration_ns += now_ns - self._thread.start_ns
                if len(tuning.results) == tuning.configs:
                    self._note_choice(tuner.base_fn.__name__, tuning, now_ns)
        finally:
            self._recorder.note_phase(thread, TRITON_BENCHMARK, now_ns, "E", None)

    def _note_choice(self, name: str, tuning: _Tuning, now_ns: int) -> None:
        self._thread.tuning = None
        best_ms, best = min(tuning.results, key=lambda result: result[0])
        kernel = tuned(
            name, "user", "miss", max(tuning.duration_ns, 0), tuning.configs, best, best_ms
        )
        self._recorder.note(KernelTimed(threading.get_ident(), now_ns, kernel))
