"""With activation checkpointing turned on, the body of a compiled model runs eagerly.

Right: the `print` in `mix` breaks the graph under `checkpoint`, which sends the whole checkpointed
function to eager; remove the print or move it outside.
Rule: break-in-checkpoint
Names: print, checkpoint
Report: https://github.com/pytorch/pytorch/issues/139989
"""

import torch
from torch import nn
from torch.utils.checkpoint import checkpoint

torch.manual_seed(0)


class Mixer(nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens, self.channels, self.head = nn.Linear(5, 5), nn.Linear(8, 8), nn.Linear(8, 1)

    def mix(self, x):
        x = x + self.tokens(x.mT).relu().mT
        print("mixed tokens", tuple(x.shape))  # <- here  # goes
        return x + self.channels(x).relu()

    def forward(self, x):
        x = checkpoint(self.mix, x, use_reentrant=False)
        return self.head(x.mean(1))


mixer = torch.compile(Mixer(), backend="aot_eager")
for _ in range(3):
    loss = mixer(torch.randn(2, 5, 8)).square().mean()
    loss.backward()
print(round(loss.item(), 3))
