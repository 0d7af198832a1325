"""Figures and the job's own text, made fit to show."""

import hashlib
import re
from collections.abc import Iterable

_TEMPORARY = re.compile(r"[/\\](tmp|Temp|torchinductor_|\.triton)")


def printable(text: str, limit: int = 400) -> str:
    """One line in which no character can steer a terminal. Long text is cut in the middle."""
    if len(text) > limit:
        text = f"{text[: limit * 2 // 3]} ... {text[-limit // 3 :]}"
    return "".join(
        letter if letter.isprintable() else letter.encode("unicode_escape").decode()
        for letter in text
    )


def first_line(text: str) -> str:
    return text.strip().partition("\n")[0].strip()


def joined_at_colon(message: str) -> str:
    """A first line that only announces the second is joined to it."""
    first, _, rest = message.strip().partition("\n")
    return f"{first} {rest.lstrip()}" if first.endswith(":") and rest else message


def without_temporary_paths(text: str) -> str:
    """So that one failure reads the same each time."""
    return re.sub(
        r"[\w:.+/\\-]+",
        lambda found: "<a temporary file>" if _TEMPORARY.search(found[0]) else found[0],
        text,
    )


def short_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


def duration(seconds: float) -> str:
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.1f} s" if seconds < 99.95 else f"{seconds:,.0f} s"


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def shown_label(label: str) -> str:
    """A log knows no classes, and "backward forward" would be a riddle."""
    return "backward of forward()" if label == "backward forward" else label


def rank_list(ranks: list[int]) -> str:
    """`rank 3`, or `ranks 0-2, 7`."""
    spans: list[list[int]] = []
    for rank in sorted(ranks):
        if spans and spans[-1][1] == rank - 1:
            spans[-1][1] = rank
        else:
            spans.append([rank, rank])
    words = [str(first) if first == last else f"{first}-{last}" for first, last in spans]
    shown = ", ".join(words[:8]) + (f", ... ({len(ranks)} in all)" if len(words) > 8 else "")
    return f"{'rank' if len(ranks) == 1 else 'ranks'} {shown}"


def listed(items: Iterable[str], separator: str = ", ", most: int = 6) -> str:
    every = list(items)
    rest = f" and {len(every) - most} more" if every[most:] else ""
    return separator.join(every[:most]) + rest


def file_stem(service_name: str) -> str:
    """How the names of a job's capture files begin."""
    return re.sub(r"[^\w-]+", "_", service_name, flags=re.ASCII)[:64]
