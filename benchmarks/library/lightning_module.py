"""A LightningModule logs its loss in each step."""

import lightning
import torch
from torch import nn
from torch.utils import data


class Regressor(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(12, 24), nn.GELU(), nn.Dropout(0.2), nn.Linear(24, 1))

    def training_step(self, batch):
        error = (self.body(batch[0]) - batch[1]).square().mean()
        self.log("error", error)
        return error

    def validation_step(self, batch):
        self.log("held_out", (self.body(batch[0]) - batch[1]).square().mean())

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


batches = data.DataLoader(data.TensorDataset(torch.rand(44, 12), torch.rand(44, 1)), batch_size=8)
regressor = Regressor()
regressor = torch.compile(regressor, backend="aot_eager")
quiet = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
lightning.Trainer(max_epochs=1000, accelerator="cpu", **quiet).fit(regressor, batches, batches)
