"""A few numbers for each output, from which two runs can be compared without their tensors.

A digest is `[kind, norm, *projections]`. Two tensors that differ by some share of their norm have
projections that differ by about that share of it, wherever in them the difference lies. A mask's
fill value would be all of the norm, so a tensor has further digests of its smaller values alone.
"""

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
_BAND_LIMITS = (30, 3e4, math.inf)
_FREQUENCIES = (0.0, 0.7548776662, 2.5698402910)


def digests(result: object) -> list[list[Any]]:
    values = itertools.islice(_values(result, MOST_DEPTH), MOST_VALUES)
    return [digest for value in values for digest in _digests(value)]


def of_weights() -> list[list[Any]]:
    """For a call that returns nothing. It is a sum, since the parameters come in no fixed order."""
    alive = (tensor for weight in _weights() for tensor in _values(weight(), 1))
    each = [_digests(tensor.reshape(-1)[:WEIGHTS_EACH])[-1] for tensor in alive]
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


def _digests(value: Any) -> list[list[Any]]:
    if isinstance(value, float) and math.isfinite(value):
        return [["float", abs(value), value]]
    if not isinstance(value, torch.Tensor):
        return [[f"{type(value).__name__} {zlib.crc32(ascii(value).encode())}", 0]]
    kind = f"{value.dtype}{list(value.shape)}".removeprefix("torch.")
    flat = (torch.view_as_real(value.resolve_conj()) if value.is_complex() else value).reshape(-1)
    others, sums = 0, []
    with torch.autocast(flat.device.type, enabled=False):
        for chunk in flat.split(CHUNK):
            chunk = chunk.float()
            is_ordinary = chunk.abs() < 1e15
            others += int((~is_ordinary).sum())
            chunk = chunk.where(is_ordinary, 0)
            # Large values fade out smoothly, so that rounding cannot move one in or out.
            bands = torch.stack([chunk / (1 + (chunk / each) ** 4) for each in _BAND_LIMITS])
            places = torch.arange(len(chunk), device=chunk.device, dtype=torch.float32)
            waves = ((bands * (places * each).cos()).sum(1) for each in _FREQUENCIES)
            sums.append(torch.stack([bands.square().sum(1), *waves], 1).cpu().double())
    kind += f" with {others} not finite" * bool(others)
    scale = max(len(flat), 1) ** 0.5  # so that the plain sum does not exceed the norm
    rows = torch.stack(sums).sum(0).tolist()
    return [[kind, squares**0.5, *waves, total / scale] for squares, total, *waves in rows]
