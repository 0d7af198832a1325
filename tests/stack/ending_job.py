"""A job that ends in one way or another: ending_job.py HOW SECONDS, the length of its compile."""

import multiprocessing
import os
import signal
import sys
import time

import torch

how, seconds = sys.argv[1], float(sys.argv[2])


def backend(graph, inputs):
    time.sleep(seconds)
    if how in ("SIGKILL", "SIGTERM"):
        os.kill(os.getpid(), getattr(signal, how))
        time.sleep(100)
    return graph.forward


def double(x):
    return x * 2


def work(size):
    return torch.compile(double, backend=backend)(torch.ones(size)).sum().item()


signal.signal(signal.SIGTERM, (lambda *_: sys.exit(143)) if how == "SIGTERM" else signal.SIG_DFL)
if how == "SIGKILL":  # in a later compile than its first
    torch.compile(lambda x: x + 1, backend="eager")(torch.ones(4))
if how == "pool":
    with multiprocessing.get_context("fork").Pool(1) as pool:  # leaving it sends SIGTERM
        assert pool.map(work, [4]) == [8]
else:
    work(4)
if how == "os._exit":
    os._exit(0)
if how == "raise":
    raise RuntimeError("out of memory")
