"""PyTorch's settings: those that only some versions have, and those that differ in every run."""

import re
from collections.abc import Iterable

DYNAMIC_SOURCES = "torch.compiler.config.dynamic_sources"
UNBACKED_SOURCES = "torch.compiler.config.unbacked_sources"
PER_DIMENSION = "dynamic_sources:N"  # an entry of those two may name one dimension
IGNORED_FUNCTIONS = "torch._dynamo.config.ignore_logging_functions"
IGNORED_METHODS = "torch._dynamo.config.ignore_logger_methods"  # its older and narrower form
CACHED_FUNCTIONS = "torch._functorch.config.autograd_cache_allow_custom_autograd_functions"
MARKED_CACHEABLE = "torch._inductor.config.unsafe_marked_cacheable_functions"
LOADS_FUNCTIONS = "torch.compiler.load_compiled_function"
# A limit of older versions: `module.compile()` skips a module whose `forward` is PyTorch's own.
SKIPS_OWN_MODULES = "Module.compile:skips"

# What the oldest supported PyTorch has. A log or an old capture is taken to have just these.
OLDEST = (DYNAMIC_SOURCES, UNBACKED_SOURCES, IGNORED_METHODS, CACHED_FUNCTIONS, MARKED_CACHEABLE)
ALL = (*OLDEST, PER_DIMENSION, IGNORED_FUNCTIONS, LOADS_FUNCTIONS)
ALL_SINCE = (2, 16)  # unless it says that its version is this or a later one

# PyTorch fills these in by itself, or they differ in every run.
is_volatile = re.compile(
    r"compile_threads|job_id|.*(_path|_dir|_dir_root|_spec)|.*\bprotected.*"
).fullmatch


def working(features: Iterable[str], torch_version: str) -> tuple[str, ...]:
    """With a call to ignore, 2.11 logs an error at each compile and loses its metrics."""
    broken = (IGNORED_FUNCTIONS, IGNORED_METHODS) if torch_version.startswith("2.11.") else ()
    return tuple(name for name in features if name not in broken)
