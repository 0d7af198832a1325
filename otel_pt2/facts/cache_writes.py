"""Where the caches are kept, and the misses that were never written there."""

from __future__ import annotations

from dataclasses import dataclass

from otel_pt2.model.compiles import Fact
from otel_pt2.model.redaction import Redactor
from otel_pt2.model.stored import stored

FOLDER_VARIABLE = "TORCHINDUCTOR_CACHE_DIR"
NEVER_OFFERED = "never offered"  # PyTorch did not try to save it


@dataclass(slots=True)
class CacheFolder(Fact):
    """At a process's first lookup."""

    EVENT = "pt2.cache.folder"

    path: str = stored("pt2.cache.folder.path")
    is_temporary: bool = stored("pt2.cache.folder.temporary", False, always=True)  # the default


@dataclass(slots=True)
class NotSaved(Fact):
    """On a span of its own, since PyTorch saves a graph with gradients only after its backward."""

    MARKER = "pt2.not_saved.reason"

    reason: str = stored(MARKER, always=True)  # "pickle", "write", or `NEVER_OFFERED`
    key: str = stored("pt2.not_saved.key")


def cache_folder(path: str, is_temporary: bool, redactor: Redactor) -> CacheFolder:
    return CacheFolder(redactor.text(path), is_temporary)


def not_saved(reason: str, key: str, redactor: Redactor) -> NotSaved:
    return NotSaved(reason, key)
