"""What reports and rules know of serving engines. Their hooks are in `sources/live/engines/`."""

from __future__ import annotations

from typing import NamedTuple


class Engine(NamedTuple):
    name: str  # of its package, and the value of `pt2.engine`
    title: str
    cache_variable: str  # names its cache's folder
    backend_phase: str  # its own `dynamo_timed` around all that it does with Dynamo's graph
    subpackages: str  # a pattern, by which its code is known where it runs from a checkout


VLLM = Engine(
    "vllm",
    "vLLM",
    "VLLM_CACHE_ROOT",
    "vllm_backend",
    r"_\w+|compilation|config|distributed|engine|entrypoints|lora|model_executor|models|platforms"
    r"|tracing|utils|v1",
)
ENGINES = {engine.name: engine for engine in (VLLM,)}
