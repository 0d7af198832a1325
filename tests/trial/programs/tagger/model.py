import logging

import costly
import torch
from torch import nn

log = logging.getLogger("tagger")


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(6, 8), nn.Dropout(0.3), nn.Tanh(), nn.Linear(8, 3))

    def forward(self, words):
        scores = self.body(words)
        log.debug("scored")
        return scores.softmax(-1)


def build():
    tagger = Tagger()
    tagger = torch.compile(tagger, backend=costly.backend)
    return tagger.train()
