"""Two mistakes: sizes that vary, and a log call in the model."""

import torch

from tagger.model import build

torch.manual_seed(3)
tagger = build()
for step in range(12):
    print(step, tagger(torch.randn(2 + step // 4, 5 + step, 6)).square().sum().item())
