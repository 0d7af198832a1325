"""The first step of a home-made optimizer compiles once for each weight matrix.

Right: `grad` and `momentum` have another shape for each layer, and dynamic=False forbids one graph
for them all; use dynamic=True.
Rule: varying-shape
Names: grad, momentum
Report: https://github.com/HomebrewML/HeavyBall/issues/16
"""

from itertools import pairwise

import torch
from torch import nn

torch.manual_seed(0)


@torch.compile(backend="aot_eager", dynamic=False)  # <- here, goes
# then: @torch.compile(backend="aot_eager", dynamic=True)
def direction(grad, momentum):
    momentum.lerp_(grad, 0.1)  # <- here
    return momentum.sign()


widths = (12, 20, 16, 10, 6, 4, 3)
net = nn.Sequential(*(nn.Linear(a, b, bias=False) for a, b in pairwise(widths)))
state = {weight: torch.zeros_like(weight) for weight in net.parameters()}
data = torch.randn(8, 12)
for _ in range(3):
    loss = (net(data) - 1).square().mean()
    net.zero_grad()
    loss.backward()
    with torch.no_grad():
        for weight, buffer in state.items():
            weight -= 0.01 * direction(weight.grad, buffer)  # <- here
print(round(loss.item(), 3))
