"""A function defines an autograd.Function each time that it runs.

Rule: opaque-call
Names: Marker
Report: https://github.com/deepspeedai/DeepSpeed/pull/7062
"""

import functools

import torch


def marker():
    class Marker(torch.autograd.Function):  # <- here
        @staticmethod
        def forward(ctx, t):
            return t.clone()

        @staticmethod
        def backward(ctx, g):
            return g

    return Marker


@torch.compile(backend="eager")
def step(x):
    y = x.sin()
    return marker().apply(y).cos()  # goes
    # then: return Marker.apply(y).cos()


# then: Marker = marker()
print(functools.reduce(lambda x, _: step(x), range(2), torch.ones(4)).sum().item())
