"""A text classifier with two common mistakes. It knows nothing of the bridge."""

import logging

import torch

log = logging.getLogger("demo")


class Classifier(torch.nn.Module):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__()
        self.embedding = torch.nn.Embedding(100, 16)
        self.hidden = torch.nn.Linear(16, 32)
        self.output = torch.nn.Linear(32, 4)

    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        hidden = self.hidden(self.embedding(tokens)).relu()
        log.debug("encoded a batch")
        return self.output(hidden.mean(dim=1))


if __name__ == "__main__":
    torch.manual_seed(0)
    torch.set_num_threads(1)  # a model this small would only wait for more
    # Inductor would need a C++ compiler, and a minute for the same lesson.
    model = torch.compile(Classifier(), backend="aot_eager")
    for step, (batch, length) in enumerate([(8, 12), (8, 20), (5, 9)] * 100):
        loss = model(torch.randint(100, (batch, length))).square().mean()
        loss.backward()
        if step < 3:
            print(f"{batch} texts of {length} tokens: loss {loss.item():.4f}", flush=True)
