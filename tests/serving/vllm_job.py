"""vLLM's compiler on a small model, with no GPU. It prints what the tests hold the bridge against.

Its argument is the job's part: `model`; `traced`, the same under vLLM's own tracing; or `worker`.
"""

import dataclasses
import json
import os
import sys
import time
from unittest.mock import MagicMock

import torch
from vllm import config, tracing
from vllm.compilation import counter, decorators
from vllm.compilation.passes.utility import fix_functionalization
from vllm.forward_context import set_forward_context

WIDTH = 16
# That pass looks up operators which only vLLM's CUDA library has.
fix_functionalization.FixFunctionalizationPass.__call__ = lambda *_: None


@torch.library.custom_op("small::mix", mutates_args=["mixed"])
def mix(tokens: torch.Tensor, mixed: torch.Tensor) -> None:
    torch.cumsum(tokens, 0, out=mixed)


class Block(torch.nn.Linear):
    def forward(self, tokens):
        mixed = torch.empty_like(tokens)
        torch.ops.small.mix(tokens, mixed)
        return super().forward(mixed).tanh()


@decorators.support_torch_compile
class Small(torch.nn.Module):
    def __init__(self, *, vllm_config):
        super().__init__()
        self.blocks = torch.nn.Sequential(*(Block(WIDTH, WIDTH) for _ in range(24)))

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.blocks(tokens)


def run_model():
    torch.manual_seed(0)
    pieces = config.CompilationConfig(mode=3, splitting_ops=["small::mix"], compile_sizes=[2])
    pieces.backend, device = "inductor", config.DeviceConfig("cpu")
    whole = config.VllmConfig(device_config=device, compilation_config=pieces, optimization_level=0)
    with config.set_current_vllm_config(whole), torch.inference_mode():
        model, inputs = Small(vllm_config=whole), [torch.randn(rows, WIDTH) for rows in (5, 2)]
        with set_forward_context(None, whole):
            started = time.time()
            outputs = [model(tokens).tolist() for tokens in inputs]
            seconds = time.time() - started
    counts = dataclasses.asdict(counter.compilation_counter)
    print("RESULT", json.dumps({"outputs": outputs, "seconds": seconds, **counts}))


def run_worker():
    """vLLM's real methods, on stand-ins for all that would need a GPU."""
    from vllm.v1.worker import gpu_worker
    from vllm.v1.worker.gpu import model_runner

    runner = MagicMock()
    runner.cudagraph_manager.needs_capture.side_effect = lambda: time.sleep(0.2)
    runner.model_state.supports_mm_inputs = False
    worker = MagicMock()
    worker._compile_or_warm_up_model = lambda: model_runner.GPUModelRunner.capture_model(runner)
    gpu_worker.Worker.compile_or_warm_up_model(worker)
    torch.compile(torch.sin, backend="eager")(torch.ones(1))


if sys.argv[1] == "traced":
    tracing.init_tracer("engine", os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces")
    tracing.instrument(span_name="Prepare")(run_model)()
else:
    {"model": run_model, "worker": run_worker}[sys.argv[1]]()
