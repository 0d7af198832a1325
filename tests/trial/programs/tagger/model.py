import costly
import torch
from torch import nn


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(6, 8), nn.Dropout(0.3), nn.Tanh(), nn.Linear(8, 3))
        self.seen = []

    def forward(self, words):
        scores = self.body(words)
        self.seen.append(scores.sum().item())
        print("tagged")
        return scores.softmax(-1)


def build():
    tagger = Tagger()
    tagger = torch.compile(tagger, backend=costly.backend)
    return tagger.train()
