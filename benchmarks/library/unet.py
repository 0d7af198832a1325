"""A diffusers UNet denoises images of two sizes."""

import diffusers
import torch

unet = diffusers.UNet2DModel(
    block_out_channels=(16, 32),
    down_block_types=("DownBlock2D", "AttnDownBlock2D"),
    up_block_types=("AttnUpBlock2D", "UpBlock2D"),
    layers_per_block=1,
    norm_num_groups=8,
)
unet = torch.compile(unet.eval(), backend="aot_eager")
scheduler = diffusers.DDIMScheduler()
scheduler.set_timesteps(5)
with torch.no_grad():
    for size in (16, 40) * 1000:
        image = torch.randn(1, 3, size, size)
        for time in scheduler.timesteps:
            image = scheduler.step(unet(image, time).sample, time, image).prev_sample
