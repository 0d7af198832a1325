"""A function that was allowed into the graph keeps it out of the cache.

Rule: uncached-function
Names: squared
"""

import torch

torch.manual_seed(0)


@torch.compiler.allow_in_graph
def squared(x):
    return x @ x


@torch.compile  # <- here
def cubed(x):
    return squared(x) @ x


print(cubed(torch.ones(2, 2)).sum().item())
