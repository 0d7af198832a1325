"""A job that its one fix harms, in the way that the argument names."""

import os
import subprocess
import sys

import torch

harm = sys.argv[1] if os.environ.get("TORCH_COMPILE_DYNAMIC_SOURCES") else ""
if sys.argv[1] == "entropy":
    torch.seed()


@torch.compile(backend="eager")
def scaled(x, factor):
    return x * factor


for factor in range(2, 8):
    x = torch.rand(64)
    if factor == 5 and harm == "crash":
        raise ValueError("not with that setting")
    if factor == 5 and sys.argv[1] == "needs" and not harm:
        raise MemoryError("only with that setting")
    if factor == 5 and harm == "hang":
        helper = subprocess.Popen(["sleep", "3600"], start_new_session=True)
        helper.wait()
    # The same norm and the same sum.
    scaled(x.flip(0) if factor == 5 and harm == "swap" else x, factor)
