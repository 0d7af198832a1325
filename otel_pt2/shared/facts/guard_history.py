"""The guards of each compiled version, packed small until a recompile needs them."""

import pickle
import zlib
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from otel_pt2.shared.model.bounded import Bounded
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.events import TensorSizes, Traced

MAX_KEPT = 512  # versions
MAX_GUARD_CHARS = 2000
LEAST_PACKED = 4096  # bytes

Pins = Mapping[str, Sequence[Frame]]  # by source, as `L['x'].size()[0]`


class Version(NamedTuple):
    """Keys are PyTorch's sources. A size is dynamic unless the traced code specialised on it."""

    guards: list[str]
    tensors: dict[str, TensorSizes]
    numbers: dict[str, tuple[float, bool]]  # each with whether it is dynamic
    branches_on_size: bool
    training: bool | None
    instance: int
    keywords: Sequence[str]


class GuardHistory:
    def __init__(self) -> None:
        self._versions: Bounded[str, tuple[bool, bytes]] = Bounded(MAX_KEPT)

    def put(self, compile_id: str, version: Version) -> None:
        # zlib gives up the GIL, and getting that back costs more than a small version's memory.
        data = pickle.dumps(tuple(version))
        is_packed = len(data) >= LEAST_PACKED
        self._versions.put(compile_id, (is_packed, zlib.compress(data, 1) if is_packed else data))

    def get(self, compile_id: str) -> Version | None:
        is_packed, data = self._versions.get(compile_id, (False, b""))
        return (
            Version(*pickle.loads(zlib.decompress(data) if is_packed else data)) if data else None
        )


def version_of(traced: Traced, pins: Pins) -> Version:
    guards = [
        # The hash still tells two long values apart.
        text if len(text) <= MAX_GUARD_CHARS else f"{text[:MAX_GUARD_CHARS]} # {hash(text)}"
        for text in traced.checks
        if "'_dynamo_" not in text
    ]
    tensors = {
        key: (sizes, strides, tuple(i for i in dynamic if f"{key}.size()[{i}]" not in pins))
        for key, (sizes, strides, dynamic) in traced.tensors.items()
        if not key.startswith("___") and not key.endswith("._base") and len(sizes) == len(strides)
    }
    numbers = {key: (value, key not in pins) for key, value in traced.numbers.items()}
    about = traced.branches_on_size, traced.training, traced.instance, traced.keywords
    return Version(guards, tensors, numbers, *about)
