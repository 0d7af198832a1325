"""A small training job to send through the stack: training_job.py BACKEND BATCH_SIZE...

One graph break and lazy backwards. Each batch size after the first recompiles both halves.
Matrix products only, so that Inductor builds no C++ kernel.
"""

import sys

import torch


class Net(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = torch.nn.Linear(8, 8, bias=False)
        self.second = torch.nn.Linear(8, 8, bias=False)

    def forward(self, batch: torch.Tensor) -> torch.Tensor:
        hidden = self.first(batch)
        print()  # a mistake whose fix is a setting
        return self.second(hidden)


if __name__ == "__main__":
    model = torch.compile(Net(), backend=sys.argv[1], dynamic=False)
    for size in sys.argv[2:]:
        batch = torch.ones(int(size), 8)
        model(batch).backward(batch)
