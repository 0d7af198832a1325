"""vLLM's compiler on a small model, with no GPU. It prints what the tests hold the bridge against.

Its argument is `model`, or `traced` for the same under vLLM's own tracing.
"""

import dataclasses
import json
import os
import sys
import time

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


if __name__ == "__main__":
    if sys.argv[1] == "traced":
        tracing.init_tracer("engine", os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"] + "/v1/traces")
        run_model = tracing.instrument(span_name="Prepare")(run_model)
    run_model()
