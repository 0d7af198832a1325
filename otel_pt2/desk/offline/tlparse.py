"""Turns what tlparse has left of a log back into one, for a folder that lacks `raw.log`.

`chromium_events.json` has the phases, the cache's results and some of each forward's metrics.
`raw.jsonl` has the other records' first lines, and names the file that has each payload.
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from otel_pt2.desk.log.clock import epoch_ns
from otel_pt2.desk.offline.decoding import read_chunks
from otel_pt2.shared.faults import BadInputError, refuse_dense_json
from otel_pt2.shared.model.words import printable

START = re.compile(rb'(?s)\s*\[\s*\{.{0,200000}?"cat":\s*"dynamo_timed"')
RECORDS = "raw.jsonl"

_ID = re.compile(r"(?:!(\d{1,9})/?)?(?:(\d{1,9})/(\d{1,9}))?")
_ID_FIELDS = ("compiled_autograd_id", "frame_id", "frame_compile_id")
# Each record goes next to an event of its compile: after a start, or before an end.
_PLACES = {
    "dynamo_start": ("dynamo", "B"),
    "recompile_reasons": ("dynamo", "B"),
    "dynamo_error": ("dynamo", "E"),
    "compilation_metrics": ("dynamo", "E"),
    "bwd_compilation_metrics": ("entire_backward_compile", "E"),
}
_BREAK = "dynamo_graph_break_reason"
_Record = tuple[str, dict[str, Any], str]  # its kind, its first line's object, and its payload


def what_it_lacks(events: Path) -> str:
    if events.with_name(RECORDS).is_file():
        return "without a raw log, it lacks tuning's metrics and what pinned a size"
    return (
        "by itself, it lacks the rank, the lines of graph breaks and of calls, and the "
        "reasons for recompiles"
    )


def log_of(events: Path, on_read: Callable[[int], None]) -> Iterator[bytes]:
    beside = _Records(events.with_name(RECORDS))
    lines = [beside.line("str", {"str": [path, at]}, "", 0) for at, path in enumerate(beside.paths)]
    for event in _parsed(b"".join(read_chunks(events, on_read)), events, list):
        if not isinstance(event, dict) or not isinstance(given := event.get("args", {}), dict):
            continue
        time_ns, stamp = epoch_ns(event.get("ts"), 1000) or 0, _stamp(given.get("compile_id"))
        records = beside.take(stamp, str(event.get("name")), str(event.get("ph")))
        if (event.get("name"), event.get("ph")) == ("dynamo", "E") and not beside.paths:
            records = _records_in_end(given)
        own: _Record = "chromium_event", {"chromium_event": {}}, json.dumps(event)
        ordered = [own, *records] if event.get("ph") == "B" else [*records, own]
        for kind, envelope, payload in ordered:
            lines.append(beside.line(kind, envelope | stamp, payload, time_ns))
        yield "".join(lines).encode(errors="replace")
        lines = []


class _Records:
    def __init__(self, path: Path) -> None:
        self.paths: list[Any] = []
        self._folder, self._pid, self._rank = path.parent.resolve(), 0, dict[str, object]()
        self._placed: dict[object, list[_Record]] = defaultdict(list)
        for chunk in read_chunks(path) if path.is_file() else ():
            for line in filter(bytes.strip, chunk.splitlines()):
                self._add(_parsed(line, path, dict))

    def _add(self, record: dict[str, Any]) -> None:
        if isinstance(paths := record.get("string_table"), list):
            self.paths = paths
        if type(pid := record.get("thread")) is int and pid > 0:
            self._pid = self._pid or pid
        self._rank = self._rank or ({"rank": record["rank"]} if "rank" in record else {})
        kind = next((name for name in _PLACES if name in record), "")
        if is_artifact := isinstance(record.get("artifact"), dict):
            kind = str(record["artifact"].get("name"))
        stamp = tuple(str(record.get(field)) for field in _ID_FIELDS)
        place = (f"compile_attempt_{record.get('attempt')}", "E") if kind == _BREAK else None
        if place := place or _PLACES.get(kind):
            envelope = {"artifact": {"name": kind}} if is_artifact else {kind: record[kind]}
            payload = self._payload(record.get("payload_filename")) if is_artifact else ""
            if payload or not is_artifact:
                self._placed[(stamp, *place)].append((kind, envelope, payload))

    def _payload(self, name: object) -> str:
        """Only from the folder itself, whatever the record names."""
        path = (self._folder / str(name).replace("\0", "")).resolve()
        is_there = path.is_relative_to(self._folder) and path.is_file()
        return b"".join(read_chunks(path)).decode() if is_there else ""

    def take(self, stamp: dict[str, int], name: str, phase: str) -> list[_Record]:
        """After a reset an id comes again, so each call takes one record of each kind."""
        waiting = self._placed[tuple(str(stamp.get(field)) for field in _ID_FIELDS), name, phase]
        taken: dict[str, _Record] = {}
        for record in list(waiting):
            if record[0] not in taken:
                taken[record[0]] = record
                waiting.remove(record)
        return list(taken.values())

    def line(self, kind: str, envelope: dict[str, Any], payload: str, time_ns: int) -> str:
        clock = datetime.fromtimestamp(time_ns / 1e9, timezone.utc).strftime("%m%d %H:%M:%S.%f")
        first = json.dumps(envelope | self._rank | ({"has_payload": kind} if payload else {}))
        rest = "".join(f"\t{line}\n" for line in payload.split("\n")) if payload else ""
        return f"V{clock} {self._pid} tlparse:0] {first}\n{rest}"


def _records_in_end(fields: dict[str, Any]) -> list[_Record]:
    """A forward's last event repeats some of its metrics, with the reasons why it restarted."""
    reasons = fields.get("restart_reasons")
    breaks: list[_Record] = [
        (_BREAK, {"artifact": {"name": _BREAK}}, f"Reason: {reason}")
        for reason in (reasons if isinstance(reasons, list) else ())
    ]
    again: _Record = "recompile_reasons", {"artifact": {"name": "recompile_reasons"}}, "not kept"
    breaks += [again] * bool(fields.get("cache_size"))
    return [*breaks, ("compilation_metrics", {"compilation_metrics": fields}, "")]


def _stamp(compile_id: object) -> dict[str, int]:
    found = _ID.fullmatch(str(compile_id))
    numbers = zip(_ID_FIELDS, found.groups(), strict=True) if found else ()
    return {field: int(number) for field, number in numbers if number}


def _parsed(data: bytes, path: Path, kind: type) -> Any:
    refuse_dense_json(data, name := printable(str(path)))
    try:
        if isinstance(value := json.loads(data, strict=False), kind):
            return value
    except (ValueError, RecursionError) as error:
        raise BadInputError(f"{name} is cut short or damaged ({error})") from None
    raise BadInputError(f"{name} is not as tlparse writes it")
