"""Serves requests padded to one of three lengths, each warmed up at start.

Healthy: the three static compiles are deliberate, and no request causes another.
Expected: planned-sizes
"""

import torch
from torch import nn

torch.manual_seed(0)
BUCKETS = (8, 16, 32)
table, head = nn.Embedding(50, 8, padding_idx=0), nn.Linear(8, 1)


@torch.compile(backend="aot_eager", dynamic=False)
def relevance(ids):
    return head(table(ids).sum(0) / (ids != 0).sum().clamp(min=1)).sigmoid()


@torch.no_grad()
def serve(ids):
    bucket = next(size for size in BUCKETS if size >= len(ids))
    return relevance(nn.functional.pad(ids, (0, bucket - len(ids)))).item()


for size in BUCKETS:
    serve(torch.ones(size, dtype=torch.long))
with torch.compiler.set_stance("fail_on_recompile"):
    answers = [serve(torch.randint(1, 50, (n,))) for n in (3, 27, 9, 16, 5, 31, 12, 1, 20)]
print(round(sum(answers), 3))
