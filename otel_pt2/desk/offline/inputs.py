"""Finds the captures and logs under the paths that a user names, by content and not by name."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from otel_pt2.desk.log.records import HEADER
from otel_pt2.desk.offline import tlparse
from otel_pt2.desk.offline.decoding import read_chunks
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.words import count, printable

SEARCH_BYTES = 16 << 20  # how far into a file of a folder its first record may lie
REQUEST = re.compile(rb'\{\s*"resource(?:Spans|Metrics|Logs)"')
_INDENTED = re.compile(rb'\s*\{\s*("result":\s*\{\s*)?"resource\w+"[\s:\[{]*')
_JAEGER = re.compile(
    rb'(?s)\s*\{\s*"(data|errors|limit|offset|total|traceID|processes|spans|warnings)"\s*:'
    rb'.*?"operationName"\s*:'
)
_API_RESULT = re.compile(rb'\s*\{\s*"result"\s*:\s*\{\s*"resourceSpans"')  # Jaeger's, as OTLP
_OUR_FILE = re.compile(r"\.traces\.jsonl|^dedicated_log_torch_trace")
HOW_TO_RECORD = "make a log with TORCH_TRACE=FOLDER python ..., or a capture with otel-pt2 run"

_LOOKALIKES = (
    (rb"\APK\x03\x04", "a zip archive or a PyTorch checkpoint"),
    (rb"\A(BZh9|\([^ ]{3}/|[^ ]{3}7zXZ)", "bzip2, zstd or xz data (unpack it first)"),
    (rb"(?s)\A.{257}ustar", "a tar archive (unpack it first)"),
    (rb"\A%PDF", "a PDF"),
    (rb"\A(\x00[ -~]){8}|\A([ -~]\x00){8}", "UTF-16 without a byte order mark (save it as UTF-8)"),
    (rb'"traceEvents"|"ph": ?"[BEX]"', "a Chrome or profiler trace"),
    (rb"(?i)<!doctype html|<html", "a web page"),
    (rb"[VIW]\d{4} [\d:.]+ +\d+ \S*torch/", "TORCH_LOGS output, which is prose"),
    (rb"[\x00-\x08]", "binary data"),
    (rb"\A\s*[\[{]", "JSON of another kind"),
    (rb"\S", "other text"),
)


class OtherKindError(Exception):
    """The message says what the file seems to be."""


@dataclass(slots=True)
class Input:
    name: str  # as the user would write it
    path: Path
    kind: str  # "log"; or a capture: "capture" with a request a line, "indented" or "jaeger"
    size: int
    is_named: bool = False  # by the user, and not found in a folder
    is_tlparses: bool = False  # its events, from which a log is made
    # Reading fills these in.
    records: int = 0  # that are whole
    is_cut: bool = False  # its gzip data ends too early

    @property
    def unit(self) -> str:
        return "TORCH_TRACE record" if self.kind == "log" else "OTLP request"

    def chunks(self, on_read: Callable[[int], None]) -> Iterator[bytes]:
        if self.is_tlparses:
            yield from tlparse.log_of(self.path, on_read)
        else:
            self.is_cut = yield from read_chunks(self.path, on_read)

    @property
    def is_download(self) -> bool:
        return self.kind == "jaeger" or bool(_API_RESULT.match(next(read_chunks(self.path), b"")))


@dataclass(slots=True)
class Inputs:
    files: list[Input] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was left out, for stderr
    losses: list[str] = field(default_factory=list)  # the notes that tell of telemetry unread

    def note_loss(self, note: str) -> None:
        self.notes.append(note)
        self.losses.append(note)

    def note_skipped(self, file: Input, lines: int, first: int, *, is_loss: bool) -> None:
        """Other output that was mixed in is no loss."""
        if lines:
            (self.note_loss if is_loss else self.notes.append)(
                f"{file.name}: skipped {count(lines, 'line')} that held no whole {file.unit}, "
                f"the first at line {first:,}"
            )
        if file.is_cut:
            self.note_loss(f"{file.name}: its gzip data is cut short")

    def require_records(self) -> None:
        """Call it once all are read. A folder may hold a file that was only just begun."""
        for file in self.files:
            if not file.records and (file.is_named or not any(f.records for f in self.files)):
                raise BadInputError(f"{file.name} holds no whole {file.unit}: it is cut or damaged")


@contextmanager
def open_inputs(paths: Sequence[Path]) -> Iterator[Inputs]:
    """Each file once. A file that is named must be usable; one found in a folder need not be."""
    inputs = Inputs()
    seen: set[str] = set()
    with ExitStack() as cleanup:
        for path in paths:
            if os.path.isdir(path):
                found = _search(path, inputs)
            elif _is_stream(path):
                spool = cleanup.enter_context(tempfile.TemporaryDirectory(prefix="otel-pt2-"))
                found = [_named(path, _copied(path, Path(spool, "input")))]
            else:
                found = [_named(path, path)]
            for file in found:
                if (real := os.path.realpath(file.path)) not in seen:
                    seen.add(real)
                    inputs.files.append(file)
                    if file.is_tlparses:
                        inputs.notes.append(f"{file.name}: {tlparse.what_it_lacks(file.path)}")
        yield inputs


def _named(name: Path, path: Path) -> Input:
    try:
        return _input(printable(str(name)), path, is_named=True)
    except OtherKindError as what:
        raise BadInputError(
            f"{printable(str(name))} is neither a TORCH_TRACE log nor a capture, it seems to be "
            f"{what}: {HOW_TO_RECORD}"
        ) from None


def _search(folder: Path, inputs: Inputs) -> list[Input]:
    def refuse(error: OSError) -> None:
        raise BadInputError(f"cannot read {printable(error.filename)}: {error.strerror}")

    found = []
    others = []
    for parent, folders, files in os.walk(folder, onerror=refuse):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        for path in (Path(parent, name) for name in sorted(files) if not name.startswith(".")):
            # PyTorch leaves an empty log for a process that compiled nothing.
            if not os.path.isfile(path) or not path.stat().st_size:
                continue
            name = printable(str(path))
            try:
                found.append(_input(name, path, is_named=False))
            except OtherKindError as what:
                others.append(f"{name} seems to be {what}")
                if _OUR_FILE.search(path.name):
                    inputs.note_loss(f"{name} is named as telemetry is, but holds none")
    if not found:
        seen = f" ({others[0]})" if others else ""
        raise BadInputError(
            f"{printable(str(folder))} holds no TORCH_TRACE log and no capture{seen}: "
            f"{HOW_TO_RECORD}"
        )
    if others and not any(file.is_tlparses for file in found):
        inputs.notes.append(f"skipped {count(len(others), 'file')} of another kind; {others[0]}")
    with_log = {file.path.parent for file in found if file.kind == "log" and not file.is_tlparses}
    return [file for file in found if not (file.is_tlparses and file.path.parent in with_log)]


def _input(name: str, path: Path, *, is_named: bool) -> Input:
    kind, size = _kind(path, None if is_named else SEARCH_BYTES), path.stat().st_size
    return Input(name, path, kind.replace("tlparse", "log"), size, is_named, kind == "tlparse")


def _kind(path: Path, limit: int | None) -> str:
    head = b""
    searched = 0
    for chunk in read_chunks(path):
        if not searched and _JAEGER.match(chunk):
            return "jaeger"
        if not searched and tlparse.START.match(chunk):
            return "tlparse"
        if not searched and (start := _INDENTED.match(chunk)) and b"\n" in start[0].strip():
            return "indented"
        header, request = HEADER.search(chunk), REQUEST.search(chunk)
        if request and not (header and header.start() < request.start()):
            return "indented" if b"\n" in request[0] else "capture"
        if header:
            return "log"
        head = head or chunk[:65536]
        searched += len(chunk)
        if searched > (SEARCH_BYTES if b"\0" in head else limit or searched):
            break
    raise OtherKindError(
        next((what for sign, what in _LOOKALIKES if re.search(sign, head)), "empty")
    )


def _is_stream(path: Path) -> bool:
    return os.path.exists(path) and not os.path.isfile(path) and not os.path.isdir(path)


def _copied(stream: Path, copy: Path) -> Path:
    """A pipe can be read only once, and every input is read at least twice."""
    if stream.is_char_device():
        raise BadInputError(f"{printable(str(stream))} is a device, not a file")
    try:
        with stream.open("rb") as source, copy.open("wb") as target:
            shutil.copyfileobj(source, target)
    except OSError as error:
        raise BadInputError(f"cannot read {printable(str(stream))}: {error.strerror}") from None
    return copy
