"""DETR trains with its matching loss inside the compiled module."""

import torch
import transformers

torch.manual_seed(1)
sizes = {"layers": 1, "ffn_dim": 32, "attention_heads": 2}
config = transformers.DetrConfig(
    backbone_config=transformers.ResNetConfig(
        embedding_size=8, hidden_sizes=[8, 8], depths=[1, 1], out_features=["stage2"]
    ),
    d_model=32,
    num_queries=6,
    num_labels=2,
    **{f"{half}_{name}": n for half in ("encoder", "decoder") for name, n in sizes.items()},
)
detector = transformers.DetrForObjectDetection(config).train()
detector = torch.compile(detector, backend="eager")
for objects in (2, 4, 3) * 3000:
    truth = {
        "class_labels": torch.randint(2, (objects,)),
        "boxes": 0.25 + torch.rand(objects, 4) / 4,
    }
    detector(pixel_values=torch.rand(2, 3, 32, 32), labels=[truth, dict(truth)]).loss.backward()
