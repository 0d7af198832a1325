"""Reads a capture's file: OTLP/JSON requests, one a line or indented, or Jaeger's JSON."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from otel_pt2.desk.offline import jaeger
from otel_pt2.desk.offline.inputs import REQUEST, Input, Inputs
from otel_pt2.desk.offline.otlp_json import SHAPE_ERRORS
from otel_pt2.shared.faults import BadInputError, refuse_dense_json
from otel_pt2.shared.model.words import printable

MAX_DOCUMENT_BYTES = 256 << 20  # of a file that cannot be read line by line

_DECODER = json.JSONDecoder(strict=False)
# Its start, its middle or its end, or the zeros that a crash leaves in a file.
_PART_OF_REQUEST = re.compile(
    rb'\{"?\w{0,15}"?\s*$|"resource[SML]|"(key|spanId|schemaUrl)"|\]\}\s*$|^\s*\}\s*$|\0'
)
_OBJECT = re.compile(r"\{")


def read_capture(
    file: Input, inputs: Inputs, take: Callable[[Any], None], on_read: Callable[[int], None]
) -> None:
    """Hands each request to `take`. A line that it or JSON refuses is counted as skipped."""
    if file.kind != "capture":
        _read_documents(file, inputs, take, on_read)
        inputs.note_skipped(file, 0, 0, is_loss=False)
        return
    skipped = first_skipped = number = 0
    is_loss = False
    for chunk in file.chunks(on_read):
        for line in chunk.splitlines():
            number += 1
            try:
                if line.strip():
                    refuse_dense_json(line, f"{file.name}:{number}")
                    take(_request(line))
                    file.records += 1
            except BadInputError:
                raise
            except RecursionError:
                raise BadInputError(f"{file.name}:{number} nests its JSON too deeply") from None
            except SHAPE_ERRORS:
                skipped += 1
                first_skipped = first_skipped or number
                is_loss = is_loss or bool(_PART_OF_REQUEST.search(line))
    inputs.note_skipped(file, skipped, first_skipped, is_loss=is_loss)


def _read_documents(
    file: Input, inputs: Inputs, take: Callable[[Any], None], on_read: Callable[[int], None]
) -> None:
    """JSON that spans lines has no place to pick up again, so reading ends at the first fault."""
    try:
        for document in _documents(file, on_read):
            is_jaegers = file.kind == "jaeger"
            if is_jaegers and (problem := jaeger.errors_in(document)):
                inputs.note_loss(f"{file.name}: Jaeger left out traces: {printable(problem)}")
            requests = jaeger.requests_in(document) if is_jaegers else [document.get("result")]
            for request in requests:
                take(request or document)
                file.records += 1
    except BadInputError:
        raise
    except RecursionError:
        raise BadInputError(f"{file.name} nests its JSON too deeply") from None
    except SHAPE_ERRORS as error:
        problem = f"is not laid out as {'Jaeger' if file.kind == 'jaeger' else 'OTLP'} writes it"
        if isinstance(error, json.JSONDecodeError):
            problem = f"is cut short or damaged at line {error.lineno:,}"
        if not file.records:
            raise BadInputError(f"{file.name} {problem}") from None
        inputs.note_loss(f"{file.name}: skipped the rest, which {problem}")


def _documents(file: Input, on_read: Callable[[int], None]) -> Iterator[Any]:
    data = bytearray()
    for chunk in file.chunks(on_read):
        data += chunk
        if len(data) > MAX_DOCUMENT_BYTES:
            raise BadInputError(
                f"{file.name} is over {MAX_DOCUMENT_BYTES >> 20} MiB of JSON: split it, or put "
                "each OTLP request on one line (jq -c .)"
            )
    refuse_dense_json(data, file.name)
    text, end = data.decode(errors="replace"), 0
    while start := _OBJECT.search(text, end):
        document, end = _DECODER.raw_decode(text, start.start())
        if file.kind == "jaeger" or any(key.startswith(("resource", "result")) for key in document):
            yield document


def _request(line: bytes) -> Any:
    start = REQUEST.search(line)  # a launcher may have put a prefix before it
    if not start:
        raise ValueError("no request")
    return _DECODER.raw_decode(line[start.start() :].decode(errors="replace"))[0]
