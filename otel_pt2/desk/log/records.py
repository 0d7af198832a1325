"""Splits a log's text into records, and picks out the few kinds that describe compiles.

A record is a header line that ends in one JSON object and, if that says `has_payload`, lines
that each start with a tab. Most of a log's bytes are payloads that nobody here needs: they are
stepped over in one search, not line by line.
"""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from otel_pt2.shared.faults import BadInputError, refuse_dense_json

MAX_PAYLOAD_BYTES = 64 << 20  # of a record that is kept
MAX_PREFIX_BYTES = 1024  # of what a launcher puts before each line
MAX_PROCESSES = 16384  # in one file

HEADER = re.compile(
    rb"[VIWEC](\d{4} \d\d:\d\d:\d\d\.\d{6}) +(\d{1,20}) [^\n\]]{1,400}\] "
    rb'(?=\{"(\w+)": (?:\{"name": "([^"\n]*)")?)'
)
# What is left of a record's first line, if the log ends before the record's kind.
_START_OF_HEADER = re.compile(rb'\bV\d{4} [^\]]{0,450}(\] ?(\{("\w*"?:?)?)?)?\s*\Z')
_UNINDENTED_LINE = re.compile(rb"\n[^\t]")
_CLOCK = re.compile(rb"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d(?:[.,]\d+)?|\d+\.\d+|^\s*\d+(?=\t)")
_DECODER = json.JSONDecoder(strict=False)
_KEPT_KINDS = {
    kind.encode(): kind
    for kind in (
        "chromium_event",
        "str",
        "dynamo_start",
        "symbolic_shape_specialization",
        "compilation_metrics",
        "bwd_compilation_metrics",
        "compilation_metrics_runtime",
        "bwd_compilation_metrics_runtime",
    )
}
_KEPT_ARTIFACTS = {
    name.encode(): name
    for name in (
        "dynamo_graph_break_reason",
        "recompile_reasons",
        "dynamo_error",
        "fx_graph_cache_hit",
        "torch_version",
    )
}
_MAX_ENVELOPES = 16
_TAB = 9
_LARGEST_PID = 2**32  # until mid-2024 the header's number was a thread's address


@dataclass(slots=True)
class Record:
    kind: str  # the object's first key; for an artifact, its name
    prefix: bytes  # the launcher's, which tells apart hosts whose processes share a pid
    pid: int | None
    clock: str  # "MMDD HH:MM:SS.ffffff", in an unknown year and zone
    envelope: dict[str, Any]  # may be shared with other records
    payload: bytes  # with its tabs, which JSON takes for white space
    line: int

    def text(self) -> str:
        untabbed = self.payload[1:].replace(b"\n\t", b"\n").removesuffix(b"\n")
        return untabbed.decode(errors="replace")


@dataclass(slots=True)
class _OpenRecord:
    """A record whose payload may go on after other lines, or in the next chunk."""

    header: re.Match[bytes]
    prefix: bytes
    line: int
    has_payload: bool
    parts: list[bytes] = field(default_factory=list)
    size: int = 0


class RecordReader:
    """Reads one file. Lines that belong to no whole record are counted in `skipped`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.skipped = 0
        self.first_skipped = 0
        self.whole = self.broken = 0  # records
        self.is_torn = False  # the latest record is not whole
        self._torn_header = False
        self._line = 1
        # By launcher prefix, so that ranks whose lines interleave keep their own payloads.
        self._open: dict[bytes, _OpenRecord] = {}
        self._stray_prefix = b""
        self._event_envelopes: dict[bytes, Any] = {}

    def read(self, chunks: Iterable[bytes]) -> Iterator[Record]:
        """`chunks` hold whole lines of UTF-8."""
        for chunk in chunks:
            yield from self._records_in(chunk)
        for record in sorted(self._open.values(), key=lambda record: record.line):
            yield from self._close(record)
        self.is_torn |= self._torn_header

    def parse(self, data: bytes, line: int) -> Any:
        """The JSON value that `data` starts with, or None."""
        refuse_dense_json(data, f"{self.name}:{line}")
        try:
            return _DECODER.raw_decode(data.decode(errors="replace").lstrip())[0]
        except ValueError:  # expected: the caller skips the record, and counts it
            return None
        except RecursionError:
            raise BadInputError(f"{self.name}:{line} nests its JSON too deeply") from None

    def skip(self, line: int, payload: bytes = b"") -> None:
        """Counts that line, and the lines of its payload."""
        self.skipped += 1 + len(payload.splitlines())
        self.first_skipped = min(self.first_skipped or line, line)

    def skip_record(self, line: int, payload: bytes = b"") -> None:
        self.skip(line, payload)
        self.is_torn = True
        self.whole, self.broken = self.whole - 1, self.broken + 1

    def _records_in(self, chunk: bytes) -> Iterator[Record]:
        start, size = 0, len(chunk)
        header = HEADER.match(chunk)
        while start < size:
            self._torn_header = False
            line_end = chunk.find(b"\n", start) + 1 or size
            end = line_end
            if chunk.startswith(b"\t", line_end) and (header or chunk[start] == _TAB):
                found = _UNINDENTED_LINE.search(chunk, line_end)
                end = found.start() + 1 if found else size
            following = HEADER.match(chunk, end)
            if header and following and (end == line_end or _has_payload(chunk, start, line_end)):
                # A clean log's records are whole: each is followed by the next.
                if b"" in self._open:
                    yield from self._close(self._open.pop(b""))
                if record := self._record(header, line_end, b"", self._line, chunk, line_end, end):
                    yield record
            elif chunk[start] == _TAB:
                self._add_payload(self._open.get(b""), chunk[start:end])
            else:
                if end > line_end:  # its payload is taken by itself, next
                    end, following = line_end, None
                if closed := self._take_line(chunk[start:end]):
                    yield from self._close(closed)
            self._line += 1 if end == line_end else 1 + chunk.count(b"\n", line_end, end)
            start, header = end, following

    def _take_line(self, line: bytes) -> _OpenRecord | None:
        """Returns the record that this line closes."""
        if header := HEADER.match(line):
            return self._begin(b"", header)
        if self._take_prefixed_payload(line):
            return None
        if header := HEADER.search(line):
            prefix = _CLOCK.sub(b"", line[: header.start()])
            bare = self._open.get(b"")
            if bare and bare.header[2] == header[2]:
                # This process's lines had no prefix so far: a progress bar, say, came before one.
                self._stray_prefix, prefix = prefix, b""
            return self._begin(prefix, header)
        rest = _CLOCK.sub(b"", line.rstrip()[:MAX_PREFIX_BYTES])
        if rest.strip() and rest not in self._open and rest + b" " not in self._open:
            self.skip(self._line)
            self._torn_header = bool(_START_OF_HEADER.search(line[-MAX_PREFIX_BYTES:]))
        return None

    def _take_prefixed_payload(self, line: bytes) -> bool:
        tab = -1
        for _ in range(4):  # the prefix may hold tabs of its own
            if (tab := line.find(b"\t", tab + 1, MAX_PREFIX_BYTES)) < 0:
                break
            prefix = line[:tab] if line[:tab] in self._open else _CLOCK.sub(b"", line[:tab])
            if record := self._open.get(b"" if prefix == self._stray_prefix else prefix):
                self._add_payload(record, line[tab:])
                return True
        return False

    def _begin(self, prefix: bytes, header: re.Match[bytes]) -> _OpenRecord | None:
        closed = self._open.get(prefix)
        has_payload = _has_payload(header.string, 0, len(header.string))
        self._open[prefix] = _OpenRecord(header, prefix, self._line, has_payload)
        if len(self._open) > MAX_PROCESSES:
            raise BadInputError(
                f"{self.name} has over {MAX_PROCESSES:,} different line prefixes: cut them off"
            )
        return closed

    def _add_payload(self, record: _OpenRecord | None, lines: bytes) -> None:
        if not record or not record.has_payload:
            if lines.strip():
                self.skip(self._line, lines.partition(b"\n")[2])
        elif _kept_kind(record.header):
            record.parts.append(lines)
            record.size += len(lines)
            if record.size > MAX_PAYLOAD_BYTES:
                raise BadInputError(
                    f"{self.name}:{record.line} has a payload of over {MAX_PAYLOAD_BYTES >> 20} MiB"
                )

    def _close(self, done: _OpenRecord) -> Iterator[Record]:
        header, payload = done.header, b"".join(done.parts)
        line_end = len(header.string)
        if record := self._record(header, line_end, done.prefix, done.line, payload, 0, done.size):
            yield record

    def _record(
        self,
        header: re.Match[bytes],
        header_end: int,
        prefix: bytes,
        line: int,
        data: bytes,
        start: int,
        end: int,
    ) -> Record | None:
        """The payload is `data[start:end]`, which is copied only if the record is kept."""
        self.is_torn = False
        self.whole += 1  # unless it is skipped after all
        if (kind := _kept_kind(header)) is None:
            if header.string.find(b"}", max(header.end(), header_end - 16), header_end) < 0:
                self.skip_record(line)
            return None
        text = header.string[header.end() : header_end]
        if kind == "chromium_event" and text.endswith(b'"}\n'):
            envelope = self._event_envelope(text.rpartition(b', "has_payload"')[0] + b"}", line)
        else:
            envelope = self.parse(text, line)
        if not isinstance(envelope, dict):
            self.skip_record(line, data[start:end])
            return None
        number = int(header[2])
        pid = number if number < _LARGEST_PID else None
        return Record(kind, prefix, pid, header[1].decode(), envelope, data[start:end], line)

    def _event_envelope(self, text: bytes, line: int) -> Any:
        """Without its hash, it is the same for all events of one compile."""
        if text not in self._event_envelopes:
            if len(self._event_envelopes) >= _MAX_ENVELOPES:
                self._event_envelopes.clear()
            self._event_envelopes[text] = self.parse(text, line)
        return self._event_envelopes[text]


def _kept_kind(header: re.Match[bytes]) -> str | None:
    kind = header[3]
    return _KEPT_ARTIFACTS.get(header[4]) if kind == b"artifact" else _KEPT_KINDS.get(kind)


def _has_payload(data: bytes, start: int, end: int) -> bool:
    return data.rfind(b'"has_payload"', start, end) >= 0
