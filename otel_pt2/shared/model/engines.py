"""What reports and rules know of serving engines. Their hooks are in `job/hooks/engines/`."""

from typing import NamedTuple

# The parts of an engine's cache key, in the words of a finding.
VARIABLES, CONFIG, COMPILER = "a variable of the engine's", "a flag or the model", "the compiler"


class Engine(NamedTuple):
    name: str  # of its package, and the value of `pt2.engine`
    title: str
    cache_variable: str  # names its cache's folder
    backend_phase: str  # its own `dynamo_timed` around all that it does with Dynamo's graph
    subpackages: str  # a pattern, by which its code is known where it runs from a checkout
    provider_marker: str  # on the resource of the tracer provider that it sets for itself
    oldest: tuple[int, int]  # of the versions that work
    newest: tuple[int, int]


VLLM = Engine(
    "vllm",
    "vLLM",
    "VLLM_CACHE_ROOT",
    "vllm_backend",
    r"_\w+|compilation|config|distributed|engine|entrypoints|lora|model_executor|models|platforms"
    r"|tracing|utils|v1",
    "vllm.instrumenting_module_name",
    (0, 32),
    (0, 35),
)
ENGINES = {engine.name: engine for engine in (VLLM,)}
