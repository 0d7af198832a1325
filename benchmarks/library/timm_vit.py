"""A timm vision transformer classifies on Inductor. Each pass ends with a short batch."""

import timm
import torch
from torch.utils import data

vit = timm.create_model("vit_tiny_patch16_224", img_size=64, depth=6, num_classes=10)
vit = torch.compile(vit.eval())
loader = data.DataLoader(data.TensorDataset(torch.rand(61, 3, 64, 64)), batch_size=8)
with torch.no_grad():
    for _ in range(1250):
        labels = [vit(images).argmax(1) for (images,) in loader]
