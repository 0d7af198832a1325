"""Installs the hooks of `table.py`. One that cannot be installed costs only its own feature."""

import importlib
import sys
from collections.abc import Callable
from functools import partial
from importlib.util import find_spec

from otel_pt2.job.hooks.patching import Patches, shielded, skip_frame, slot_of
from otel_pt2.job.hooks.process import torch_version
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.job.hooks.table import HOOKS, Hook
from otel_pt2.shared.faults import enough_stack, pass_on_if_the_jobs, warn_once
from otel_pt2.shared.import_watch import COMPILER, ENGINE_PACKAGES, ImportWatch, has_triton
from otel_pt2.shared.model.engines import ENGINES


class Hooks:
    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._pending = [hook for hook in HOOKS if hook.installer]
        self._engines = [n for n in ENGINE_PACKAGES if n in sys.modules or find_spec(n)]
        self._patches = Patches()

    def install_due(self) -> None:
        """Called again if Dynamo is imported after Triton. It imports neither."""
        for hook in list(self._pending):
            if not (has_triton() if hook.when == "triton" else COMPILER in sys.modules):
                continue
            self._pending.remove(hook)
            install = partial(self.install, hook)
            if hook.when == "use":
                self._recorder.late_hooks.setdefault(hook.module, []).append(install)
            elif hook.when == "import":
                self._on_import(hook.module, install)
            else:
                install()
        while self._engines and COMPILER in sys.modules:
            engine = self._engines.pop()
            self._on_import(engine, partial(self._watch_engine, engine))

    def _watch_engine(self, engine: str) -> None:
        for hook in importlib.import_module(f"{__package__}.engines.{engine}").HOOKS:
            self._on_import(hook.module, partial(self.install, hook))

    def _on_import(self, module: str, action: Callable[[], object]) -> None:
        skip_frame(ImportWatch.find_spec)
        skip_frame(ImportWatch._wants)
        watch = ImportWatch(module, shielded(action))
        self._patches.on_undo(watch.cancel)
        watch.start()

    def install(self, hook: Hook) -> str:
        """What kept it from being installed, if anything did."""
        patches = Patches()
        try:
            module, _, name = f"{__package__}.{hook.installer}".rpartition(".")
            with enough_stack():
                installer = getattr(importlib.import_module(module), name)
                installer(patches, self._recorder, *map(slot_of, hook.wraps))
        except Exception as error:
            patches.undo()
            pass_on_if_the_jobs(error)
            owner = "Triton" if hook.when == "triton" else f"PyTorch {torch_version()}"
            if engine := ENGINES.get(hook.module.partition(".")[0]):
                owner = engine.title
            problem = f"{owner} lacks a hook ({error}); not reported: {hook.feature}."
            warn_once(f"hook {hook.feature}", problem)
            return str(error)
        self._patches.on_undo(patches.undo)
        return ""

    def uninstall(self) -> None:
        self._recorder.late_hooks.clear()
        self._patches.undo()
