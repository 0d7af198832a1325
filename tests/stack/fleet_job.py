"""One member of the fleet in `fleet.py`: a static function, compiled for some sizes."""

import argparse
import base64
import time
from pathlib import Path

import torch
from torch._inductor import compile_fx, remote_cache

import otel_pt2

parser = argparse.ArgumentParser()
parser.add_argument("--sizes", type=int, default=1, help="compiles in the warm-up")
parser.add_argument("--late", type=int, default=0, help="compiles after it")
parser.add_argument("--mixed", action="store_true", help="a mistake: some calls are in float64")
parser.add_argument("--delay", type=float, default=0, help="seconds added to each compile")
parser.add_argument("--late-delay", type=float, default=0, help="the same, after the warm-up")
parser.add_argument("--evaluate", action="store_true", help="at last, call it without gradients")
parser.add_argument("--inductor", action="store_true", help="compile with Inductor")
parser.add_argument("--remote-cache", type=Path, help="the same, with this as its remote cache")
parser.add_argument("--until", type=Path, help="stay alive until this file exists")
options = parser.parse_args()


class FolderCache(remote_cache.RemoteCacheBackend):
    """Takes the place of Redis, under PyTorch's own remote caches."""

    def _get(self, key):
        return self._path(key).read_bytes() if self._path(key).exists() else None

    def _put(self, key, data):
        self._path(key).write_bytes(data)

    def _path(self, key):
        return options.remote_cache / base64.urlsafe_b64encode(key.encode()).decode()


def backend(graph, inputs):
    time.sleep(options.delay)
    uses_inductor = options.inductor or options.remote_cache
    return compile_fx.compile_fx(graph, inputs) if uses_inductor else graph.forward


@torch.compile(backend=backend, dynamic=False)
def step(batch, weight):
    return batch @ weight  # a library call, so no C++ kernel is built


torch._dynamo.config.recompile_limit = 64
if options.remote_cache:
    remote_cache.RedisRemoteCache.backend_override_cls = FolderCache
    torch._inductor.config.fx_graph_remote_cache = True
    torch._functorch.config.enable_remote_autograd_cache = True

for number in range(options.sizes + options.late):
    dtype = torch.float64 if options.mixed and number % 2 else torch.float32
    step(torch.ones(number + 2, 4, dtype=dtype), torch.ones(4, 4, dtype=dtype))
    if number + 1 == options.sizes:
        otel_pt2.warmup_done()
        options.delay += options.late_delay
if options.evaluate:
    with torch.no_grad():
        step(torch.ones(2, 4), torch.ones(4, 4))
while options.until and not options.until.exists():
    time.sleep(0.1)
