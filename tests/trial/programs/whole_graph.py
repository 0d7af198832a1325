"""With `fullgraph`, the first break ends the job and hides the second."""

import logging

import torch

log = logging.getLogger("job")
torch.manual_seed(5)


@torch.compile(backend="eager", fullgraph=True)
def centre(x):
    log.debug("centring")
    x = x - x.mean()
    print("centred")
    return x.abs()


for _ in range(3):
    print(centre(torch.randn(5)).sum().item())
