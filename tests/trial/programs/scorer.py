"""For a script to import. It compiles one size as dynamic."""

import costly
import torch

torch.manual_seed(5)
scorer = torch.compile(torch.nn.Bilinear(4, 4, 1), backend=costly.backend, dynamic=True)


def print_scores():
    for _ in range(3):
        print(scorer(torch.randn(7, 4), torch.randn(7, 4)).sum().item())
