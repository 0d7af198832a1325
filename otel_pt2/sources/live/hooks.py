"""Where the bridge attaches to PyTorch. A hook that is missing costs only its own feature."""

from __future__ import annotations

from collections.abc import Callable, Collection

import torch
from torch._dynamo import utils

from otel_pt2.faults import pass_on_if_the_jobs, warn_once
from otel_pt2.model.events import NeverCalled
from otel_pt2.sources.live import (
    artifacts,
    caches,
    export,
    graphs,
    guards,
    kernels,
    reports,
    workers,
    wrappers,
)
from otel_pt2.sources.live.patching import Patches
from otel_pt2.sources.live.process import torch_version as torch_version
from otel_pt2.sources.live.recorder import Recorder

# The features whose module PyTorch imports only when a compile needs it.
_LATE_MODULES = {
    "autotune and remote caches": caches.REMOTE_CACHE,
    "cache entries": caches.CODE_CACHE,
    "kernels": kernels.ASYNC_COMPILE,
    "tuning of kernels": kernels.HEURISTICS,
    "compile workers": workers.POOL,
}


def compile_something() -> None:
    """A small real job with a graph break, a recompile and lazy backwards."""

    def step(x: torch.Tensor) -> torch.Tensor:
        y = x.sin()
        torch._dynamo.graph_break()
        return y.sum()

    compiled = torch.compile(step, backend="aot_eager", dynamic=False)
    for size in (2, 3):
        compiled(torch.ones(size, requires_grad=True)).backward()


class Hooks:
    def __init__(self, recorder: Recorder, wanted_artifacts: Collection[str] = ()) -> None:
        self.missing: dict[str, str] = {}  # by feature: what could not be found
        self._recorder = recorder
        self._patches = patches = Patches()
        self.features: dict[str, Callable[[], None]] = {
            "phases": self._hook_phases,
            "compilation metrics": self._hook_records,
            "cache lookups": lambda: caches.hook_lookups(patches, recorder),
            "cache entries": lambda: caches.hook_entries(patches, recorder),
            "autotune and remote caches": lambda: caches.hook_other_caches(patches, recorder),
            "non-strict export": lambda: export.hook_non_strict_export(patches, recorder),
            "graph breaks": lambda: reports.hook_graph_breaks(patches, recorder),
            "recompile reasons": lambda: reports.hook_recompile_reasons(patches, recorder),
            "traced code": lambda: guards.hook_guards(patches, recorder),
            "graphs by module and line": lambda: graphs.hook_graphs(patches, recorder),
            "lines of torch.compile": lambda: wrappers.hook_wrappers(patches),
            "missed reinplacing": lambda: reports.hook_reinplacing(patches, recorder),
            "kernels": lambda: kernels.hook_compiles(patches, recorder),
            "tuning of kernels": lambda: kernels.hook_tuning(patches, recorder),
            "compile workers": lambda: workers.hook_reports(patches),
            "CUDA graph skips": lambda: artifacts.hook_cudagraph_skips(patches, recorder),
            "artifacts": lambda: artifacts.hook_artifacts(patches, recorder, wanted_artifacts),
        }

    def install(self, *, import_all: bool = False) -> None:
        """`import_all` is for a check: in a job, a hook waits until PyTorch imports its module."""
        self._recorder.line_being_traced = graphs.users_line_being_traced
        for feature, hook in self.features.items():
            attempt = self._attempt(feature, hook)
            if feature in _LATE_MODULES and not import_all:
                self._recorder.late_hooks[_LATE_MODULES[feature]] = attempt
            elif feature == "non-strict export" and not import_all:
                export.when_imported(self._patches, attempt)
            else:
                attempt()

    def uninstall(self) -> None:
        self._recorder.late_hooks.clear()
        self._patches.undo()

    def take_never_called(self) -> list[NeverCalled]:
        return wrappers.take_never_called()

    def forget(self) -> None:
        """A forked child does not answer for its parent's calls of `torch.compile`."""
        wrappers.forget()

    def _attempt(self, feature: str, hook: Callable[[], None]) -> Callable[[], None]:
        def attempt() -> None:
            try:
                hook()
            except (AttributeError, ImportError, TypeError) as error:
                pass_on_if_the_jobs(error)
                self.missing[feature] = str(error)
                warn_once(
                    f"hook {feature}",
                    f"PyTorch {torch_version()} lacks a hook ({error}); not reported: {feature}.",
                )

        return attempt

    def _hook_phases(self) -> None:
        is_active = [True]  # a list, so that the hook can test it without calling Python code
        self._patches.wrap(
            utils.ChromiumEventLogger,
            "_log_timed_event",
            lambda original: self._recorder.phase_hook(original, is_active),
        )
        self._patches.on_undo(is_active.clear)

    def _hook_records(self) -> None:
        def note(record: object, *args: object, **kwargs: object) -> None:
            self._recorder.note_record(record)

        self._patches.observe(utils, "add_compilation_metrics_to_chromium", note)
