"""The job waits while a hook reads sizes, so it reads only so many."""

import json

import pytest
import torch
from torch import nn

from otel_pt2.job.hooks import graphs, guards


class Block(nn.Linear):
    def forward(self, x):
        return super().forward(x).relu()


@pytest.mark.parametrize(
    ("widths", "variants"), [((4, 4, 4, 4, 4, 4), 1), ((4, 4, 6, 6, 6, 6), 2)], ids=str
)
def test_layers_whose_sizes_were_not_read_are_no_variants(bridge, monkeypatch, widths, variants):
    monkeypatch.setattr(graphs, "MAX_SIZED", 5)  # it ends inside the third layer
    model = nn.Sequential(*map(Block, widths, widths[1:]))
    torch.compile(model, backend="eager")(torch.ones(4))
    shares = map(json.loads, bridge.received().roots()[-1]["pt2.graph.modules"])
    found = next(share for share in shares if share["name"] == "Block")
    assert (found["operations"], found["instances"], found["variants"]) == (10, 5, variants)


def test_a_tensor_whose_sizes_were_not_read_is_named_by_pytorchs_reason(bridge, monkeypatch):
    monkeypatch.setattr(guards, "MAX_TENSORS", 1)
    total = torch.compile(lambda first, second: first.sum() + second.sum(), backend="eager")
    for size in (2, 3):
        total(torch.ones(2), torch.ones(size))
    (change,) = map(json.loads, bridge.received().roots()[-1]["pt2.recompile.changes"])
    assert (change["source"], change["before"], change["after"]) == ("L['second']", "2", "3")
