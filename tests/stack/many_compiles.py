"""One rank's 100 compiles: 60 for planned sizes, and 40 later ones for a changing number."""

import torch

import otel_pt2

torch._dynamo.config.recompile_limit = 128


@torch.compile(backend="eager", dynamic=False)
def scale(batch, factor):
    return batch * factor


@torch.compile(backend="aot_eager", dynamic=False)
def loss(batch):
    return batch.sin().sum()


for size in range(2, 32):
    loss(torch.ones(size, requires_grad=True)).backward()
otel_pt2.warmup_done()
for factor in range(2, 42):
    scale(torch.ones(2), factor)
