"""Running something once a module has been imported, without importing it.

Every Python process under `otel-pt2 run` loads this at start-up, so it imports nothing.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

COMPILER = "torch._dynamo"
EXPORTER = "torch.export._trace"
TRITON = "triton"
ENGINE_PACKAGES = ("vllm",)
THREAD_PREFIX = "otel-pt2"  # of the names of the bridge's own threads


class ImportWatch:
    """A finder that lets the others find the module, and calls back when it has run.

    If the exporter is what imports it, that finishes first: half a module cannot be hooked.
    """

    def __init__(self, name: str, callback: "Callable[[], object]") -> None:
        self._name, self._callback = name, callback
        self._running: set[str] = set()
        self._has_run = self.is_cancelled_watch = False

    def start(self) -> None:
        if self._name in sys.modules:
            self._callback()
        else:
            # In place, since the job may hold the list. A cancelled watch gives up its slot.
            if sys.meta_path and getattr(sys.meta_path[0], "is_cancelled_watch", None) is True:
                sys.meta_path[0] = self
            else:
                sys.meta_path.insert(0, self)

    def cancel(self) -> None:
        """Removing a finder makes an import on another thread skip the next one, so it may stay."""
        self._callback, self.is_cancelled_watch = lambda: None, True
        if self in sys.meta_path and not _job_has_other_threads():
            sys.meta_path.remove(self)

    def _wants(self, name: str) -> bool:
        return name in (self._name, EXPORTER)

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        if self.is_cancelled_watch or not self._wants(name) or self not in sys.meta_path:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec: Any = hasattr(finder, "find_spec") and finder.find_spec(name, path, target)
            if spec:
                if hasattr(spec.loader, "exec_module"):  # a mere folder of that name has no loader
                    spec.loader = _Loader(spec.loader, self._run)
                return spec
        return None

    def _run(self, loader: "Any", module: "Any") -> None:
        self._running.add(name := module.__name__)
        try:
            loader.exec_module(module)
            self._has_run |= name == self._name
        finally:
            self._running.discard(name)
            if self._has_run and not self._running:
                callback = self._callback
                self.cancel()
                callback()


class CompilerWatch(ImportWatch):
    """Waits for Dynamo. If PyTorch and Triton are both there without it, it calls back then too.

    If an engine's module is what imports Dynamo, that finishes first, as the exporter does.
    """

    def __init__(self, callback: "Callable[[], object]") -> None:
        super().__init__(COMPILER, callback)

    def start(self) -> None:
        super().start()
        self._call_for_triton()

    def _wants(self, name: str) -> bool:
        is_pair = name == TRITON or (name == "torch" and TRITON in sys.modules)
        return is_pair or name.partition(".")[0] in ENGINE_PACKAGES or super()._wants(name)

    def _run(self, loader: "Any", module: "Any") -> None:
        super()._run(loader, module)
        self._call_for_triton()

    def _call_for_triton(self) -> None:
        has_torch = hasattr(sys.modules.get("torch"), "compiler")  # set late in its import
        if has_torch and has_triton() and COMPILER not in sys.modules:
            self._callback()


def has_triton() -> bool:
    """Whether it has been imported whole. A job's own folder or module may have its name."""
    return all(hasattr(sys.modules.get(TRITON), name) for name in ("jit", "testing"))


def _job_has_other_threads() -> bool:
    threading = sys.modules.get("threading")
    threads = threading.enumerate() if threading else []
    return sum(not thread.name.startswith(THREAD_PREFIX) for thread in threads) > 1


class _Loader:
    def __init__(self, loader: "Any", run: "Callable[[Any, Any], None]") -> None:
        self._loader, self._run = loader, run

    def __getattr__(self, name: str) -> "Any":
        return getattr(self._loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__spec__.loader = module.__loader__ = self._loader
        self._run(self._loader, module)
