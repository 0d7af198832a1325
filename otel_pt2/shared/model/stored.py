"""Dataclass fields that are kept as attributes. One declaration serves writing and reading."""

import dataclasses
import functools
import json
from collections.abc import Callable
from typing import Any, NamedTuple, get_type_hints

from otel_pt2.shared.faults import count_dropped
from otel_pt2.shared.model.code import NOWHERE, Place, SourceLine, Statement
from otel_pt2.shared.model.spans import MAX_CHARS, Attributes

_LARGEST_FIGURE = 1e15  # sums of anything below stay finite
_ENCODER = json.JSONEncoder(ensure_ascii=False)


class Codec(NamedTuple):
    """`read` takes any value at all, since a capture may have been damaged."""

    read: Callable[[Any], Any]
    write: Callable[[Any], Any] | None = None  # a value is kept as it is


def _figure(value: Any) -> float:
    return value if isinstance(value, int | float) and 0 <= value < _LARGEST_FIGURE else 0


def _place(value: Any) -> Place:
    file, _, line = str(value).rpartition(":")
    return Place(file, int(line) if line.isdecimal() and len(line) < 10 else 0)


TEXT = Codec(lambda value: str(value)[:MAX_CHARS])  # no release stored a longer one
FLAG = Codec(lambda value: value is True)
SECONDS = Codec(_figure)
COUNT = Codec(lambda value: int(_figure(value)))
TEXTS = Codec(lambda value: tuple(value) if isinstance(value, list) else ())
PLACE = Codec(_place, lambda place: f"{place.file}:{place.line}")
ANY = Codec(lambda value: value)

_CODECS = {str: TEXT, bool: FLAG, float: SECONDS, int: COUNT, tuple: TEXTS, Place: PLACE}


def to_json(record: Any) -> str:
    def plain(value: Any) -> Any:
        pairs = value._asdict().items() if isinstance(value, tuple) else None  # type: ignore[attr-defined]
        return value if pairs is None else {k: plain(v) for k, v in pairs if v not in ("", NOWHERE)}

    return _ENCODER.encode(plain(record))


def _record(kind: Any, found: Any) -> Any:
    if kind is str:  # these strings go into fixes, where a line break could add code
        return " ".join(TEXT.read(found).splitlines())
    if kind in _CODECS:
        return -1 if found == -1 and kind is int else _CODECS[kind].read(found)
    hints, found = _hints(kind), found if isinstance(found, dict) else {}
    return kind(**{name: _record(hint, found.get(name, "")) for name, hint in hints.items()})


def _from_json(kind: Any, texts: Any) -> tuple[Any, ...]:
    found = []
    for text in texts:
        try:
            found.append(_record(kind, json.loads(str(text))))
        except (ValueError, RecursionError):  # a limit on lengths may have cut it
            count_dropped("value", "unreadable")
    return tuple(found)


def records(kind: Any) -> Codec:
    """Named tuples, as a list of JSON objects."""
    return Codec(
        lambda texts: _from_json(kind, TEXTS.read(texts)), lambda found: list(map(to_json, found))
    )


_hints = functools.cache(get_type_hints)
LINE = Codec(lambda text: (*_from_json(SourceLine, [text]), NOWHERE)[0], to_json)
STATEMENT = Codec(lambda text: (*_from_json(Statement, [text]), Statement())[0], to_json)


def stored(
    name: str, default: Any = "", codec: Codec | None = None, *, always: bool = False
) -> Any:
    """The attribute `name`. It is left out while it has its default, unless `always`."""
    spec = name, codec or _CODECS[type(default)], default, always
    return dataclasses.field(default=default, metadata={"stored": spec})


def stored_under(prefix: str, codec: Codec = ANY) -> Any:
    """A dictionary of all the attributes whose names start with `prefix`."""
    return dataclasses.field(default_factory=dict, metadata={"stored": (prefix, codec, {}, False)})


@functools.cache
def _fields(kind: type) -> list[Any]:
    return [(f.name, *f.metadata["stored"]) for f in dataclasses.fields(kind) if f.metadata]


def write(holder: Any) -> dict[str, Any]:
    found = {}
    for field, name, (_, convert), default, always in _fields(holder.__class__):
        value = getattr(holder, field)
        if value == default and not always:
            continue
        if type(default) is dict:
            for key, item in value.items():
                found[name + key] = convert(item) if convert else item
        else:
            found[name] = convert(value) if convert else value
    return found


def read(kind: type, attributes: Attributes) -> dict[str, Any]:
    """Keywords for `kind`'s constructor."""
    found = {}
    for field, name, codec, default, _ in _fields(kind):
        if type(default) is dict:
            under = (key for key in attributes if key.startswith(name))
            found[field] = {key[len(name) :]: codec.read(attributes[key]) for key in under}
        elif name in attributes:
            found[field] = codec.read(attributes[name])
    return found
