"""One rank of a job under Slurm: slurm_job.py [RANK=WHAT]..., where RANK may be `all`.

WHAT is `hangs` or `is_killed` in its compile, or `exits` before it. A healthy rank then waits.
"""

import os
import signal
import sys
import time

import torch

rank = os.environ.get("RANK") or os.environ["SLURM_PROCID"]
fates = dict(word.split("=") for word in sys.argv[1:])
fate = fates.get(rank, fates.get("all"))


def backend(graph, inputs):
    if fate == "hangs":
        time.sleep(10**6)
    if fate == "is_killed":
        time.sleep(20)
        os.kill(os.getpid(), signal.SIGKILL)
    return graph.forward


@torch.compile(backend=backend)
def step(batch):
    return batch * 2


if fate == "exits":
    time.sleep(30)
    sys.exit(1)
step(torch.ones(4))
time.sleep(10**6)
