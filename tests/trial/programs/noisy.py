"""Training that is not deterministic, as on a GPU: each run's weights part from the others'."""

import os
import random

import costly
import torch

noise = random.SystemRandom()
torch.manual_seed(5)
weight, x = torch.randn(7), torch.randn(7)
scaled = torch.compile(lambda x, weight: x * weight, backend=costly.backend, dynamic=True)
for step in range(60):
    scaled(x, -weight if os.environ.get("NEGATE") else weight)
    weight = weight * (1 + noise.uniform(0.5, 1) * noise.choice((-1, 1)) * 1e-9 * 1.4**step)
