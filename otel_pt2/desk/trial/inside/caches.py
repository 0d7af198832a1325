"""Keeps a run on a cache of its own, even if the job's code names another."""

import os
import sys

from otel_pt2.shared.import_watch import ImportWatch

_FOLDERS = "torch._inductor.runtime.cache_dir_utils"
_REMOTE_SETTINGS = {
    "torch._inductor.config": (
        "fx_graph_remote_cache",
        "autotune_remote_cache",
        "bundled_autotune_remote_cache",
    ),
    "torch._functorch.config": ("enable_remote_autograd_cache",),
    "torch._dynamo.config": ("automatic_dynamic_remote_pgo",),
}


def redirect(cache: str) -> None:
    def replace_folders() -> None:
        # Precompiled headers go in the default folder, whatever the variable says.
        vars(sys.modules[_FOLDERS]).update(cache_dir=lambda: cache, default_cache_dir=lambda: cache)

    enforce(cache)
    ImportWatch(_FOLDERS, replace_folders).start()


def enforce(cache: str) -> None:
    """Called again before each compile."""
    os.environ.update(
        TORCHINDUCTOR_CACHE_DIR=cache,
        TRITON_CACHE_DIR=os.path.join(cache, "triton"),
        VLLM_CACHE_ROOT=os.path.join(cache, "vllm"),
    )
    os.environ.pop("TRITON_CACHE_MANAGER", None)  # a remote cache
    for module, names in _REMOTE_SETTINGS.items():
        for name in names:
            if getattr(sys.modules.get(module), name, False):
                setattr(sys.modules[module], name, False)
