"""A job with all that a trial could damage, and a fix that removes its wrapper.

It resumes, prunes checkpoints, holds a lock, evaluates first, accumulates, and loads in a worker.
"""

import glob
import os
import sys

import torch
from torch import nn
from torch.utils import data


def backend(graph, inputs):
    sum(range(10**7))  # so that fewer graphs are surely less time
    return graph


class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = Body(8, 8)

    def forward(self, x):
        loss = self.body(x).square().mean()
        if loss.isnan():
            loss = loss * 0
        if loss > 100:
            loss = loss / 2
        if loss < 0:
            loss = -loss
        return loss * 2


class Body(nn.Linear):
    def forward(self, x):
        return super().forward(x).tanh()


os.close(os.open("train.lock", os.O_CREAT | os.O_EXCL))
torch.manual_seed(0)
model = Net()
model = torch.compile(model, backend=backend)
if saved := sorted(glob.glob("step-*.pt")):
    model.load_state_dict(torch.load(saved[-1]))
with torch.no_grad():
    for _ in range(50):
        model(torch.ones(4, 8))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
batches = data.DataLoader(torch.randn(8 * int(sys.argv[1]), 8), batch_size=4, num_workers=1)
for number, batch in enumerate(batches, 1):
    (loss := model(batch)).backward()
    if number % 2 == 0:
        optimizer.step()
        optimizer.zero_grad()
    if number % 10 == 0:
        torch.save(model.state_dict(), f"step-{number:06}.pt")
        for old in sorted(glob.glob("step-*.pt"))[:-2]:
            os.remove(old)
print(loss.item(), list(model._orig_mod.state_dict()))
os.remove("train.lock")
