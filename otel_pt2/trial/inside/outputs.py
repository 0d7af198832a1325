"""A few numbers for each output, from which two runs can be compared without their tensors.

A digest is `[kind, norm, *projections]`. Two tensors that differ by some share of their norm have
projections that differ by about that share of it, wherever in them the difference lies.
"""

from __future__ import annotations

import dataclasses
import functools
import gc
import itertools
import math
import weakref
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import torch

MOST_VALUES = 32
MOST_DEPTH = 6
CHUNK = 1 << 20  # elements, so that a large output needs little more memory
WEIGHTS_EACH = 1 << 12
_FREQUENCIES = (0.0, 0.7548776662, 2.5698402910)


def digests(result: object) -> list[list[Any]]:
    return [_digest(value) for value in itertools.islice(_values(result, MOST_DEPTH), MOST_VALUES)]


def of_weights() -> list[list[Any]]:
    """For a call that returns nothing. It is a sum, since the parameters come in no fixed order."""
    alive = (tensor for weight in _weights() for tensor in _values(weight(), 1))
    each = [_digest(tensor.reshape(-1)[:WEIGHTS_EACH]) for tensor in alive]
    _, norms, *projections = zip(*each, strict=True) if each else ((), ())
    return [["weights", math.hypot(*norms), *map(math.fsum, projections)]] if each else []


@functools.cache
def _weights() -> list[weakref.ref[Any]]:
    return [weakref.ref(each) for each in gc.get_objects() if type(each) is torch.nn.Parameter]


def _values(value: Any, depth: int) -> Iterator[Any]:
    if isinstance(value, torch.Tensor):
        value = value.to_local() if hasattr(value, "to_local") else value
        is_plain = type(value) in (torch.Tensor, torch.nn.Parameter) and not value.is_meta
        if is_plain and value.layout is torch.strided and not value.is_nested:
            yield value.detach()
    elif isinstance(value, int | float | str):
        yield value
    elif depth:
        for part in _parts(value):
            yield from _values(part, depth - 1)


def _parts(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value.values()
    if dataclasses.is_dataclass(value):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    return value if isinstance(value, list | tuple) else ()


def _digest(value: Any) -> list[Any]:
    if isinstance(value, float) and math.isfinite(value):
        return ["float", abs(value), value]
    if not isinstance(value, torch.Tensor):
        return [f"{type(value).__name__} {zlib.crc32(ascii(value).encode())}", 0]
    kind = f"{value.dtype}{list(value.shape)}".removeprefix("torch.")
    flat = (torch.view_as_real(value.resolve_conj()) if value.is_complex() else value).reshape(-1)
    sums = [0.0] * (2 + len(_FREQUENCIES))
    with torch.autocast(flat.device.type, enabled=False):
        for chunk in flat.split(CHUNK):
            chunk = chunk.float()
            # A mask's fill value would hide every other number.
            is_ordinary = chunk.abs() < 1e15
            chunk = chunk.where(is_ordinary, 0)
            places = torch.arange(len(chunk), device=chunk.device, dtype=torch.float32)
            waves = ((chunk * (places * each).cos()).sum() for each in _FREQUENCIES)
            parts = ((~is_ordinary).sum(), chunk.square().sum(), *waves)
            sums = [total + part.item() for total, part in zip(sums, parts, strict=True)]
    others, squares, total, *projections = sums
    projections.append(total / max(len(flat), 1) ** 0.5)  # scaled so as not to exceed the norm
    return [kind + f" with {others:.0f} not finite" * bool(others), squares**0.5, *projections]


def devices_in_use() -> list[Any]:
    return [device for device in (torch.cuda, torch.xpu) if device.is_initialized()]


def random_state() -> bytes:
    states = [torch.get_rng_state(), *(device.get_rng_state() for device in devices_in_use())]
    return b"".join(bytes(state.tolist()) for state in states)
