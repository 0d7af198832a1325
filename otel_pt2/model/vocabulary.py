"""The words that PyTorch writes its messages in. `scripts/vocabulary.py` collects them.

PyTorch prints some of the job's values without quotes, and then only the words tell them from its
own text.
"""

from __future__ import annotations

import functools
import re
from pathlib import Path

FILE = Path(__file__).with_suffix(".txt")

_PART = re.compile(r"[A-Z]+s?(?![a-z])|[A-Z]?[a-z]+|[0-9]+|[^\W_]")


def parts_of(text: str) -> list[str]:
    """`FakeTensor_2` has the parts `fake`, `tensor` and `2`."""
    return [part.lower() for part in _PART.findall(text)]


def has(word: str) -> bool:
    """A name may have a number, as `float32` does. A random token has many short parts."""
    parts = parts_of(word)
    is_known = all(len(part) <= 2 if part.isdecimal() else part in _words() for part in parts)
    return is_known and sum(len(part) <= 2 for part in parts) <= max(2, len(parts) / 2)


@functools.cache
def _words() -> frozenset[str]:
    return frozenset(FILE.read_text().split())
