"""The accelerators that a process uses. None is woken that the job has left alone."""

from typing import Any

import torch


def is_capturing() -> bool:
    """While a job records a CUDA graph of its own, waiting for the device is an error."""
    return bool(torch.cuda.is_initialized() and torch.cuda.is_current_stream_capturing())


def wait() -> None:
    for kind, index in _in_use():
        kind.synchronize(index)


def random_state() -> bytes:
    states = [torch.get_rng_state(), *(kind.get_rng_state(index) for kind, index in _in_use())]
    return b"".join(bytes(state.tolist()) for state in states)


def _in_use() -> list[tuple[Any, int]]:
    """A job may compute on a device that is not its current one."""
    return [
        (kind, index)
        for kind in (torch.cuda, torch.xpu)
        if kind.is_initialized()
        for index in range(kind.device_count())
        if kind.memory_reserved(index)
    ]
