"""A file's text as UTF-8 chunks of whole lines, whether or not it is gzipped."""

import codecs
import gzip
import io
import zlib
from collections.abc import Callable, Generator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.words import printable

CHUNK_BYTES = 1 << 18  # for larger ones the allocator asks the kernel each time, which is slower
MAX_LINE_BYTES = 64 << 20
MAX_EXPANSION = 300  # of a gzip file; real logs reach about 30
LEAST_BOMB_BYTES = 4 << 20  # less is harmless, however well it was packed


class _Unpacked(io.RawIOBase):
    """Unlike a bare `GzipFile`, it gives all that a file holds when the file was cut short."""

    def __init__(self, packed: io.BufferedReader) -> None:
        # In small steps, so that the place in the file says how much has been unpacked.
        steps: Any = SimpleNamespace(read=lambda size: packed.read(min(size, 8192)))
        self.is_cut = False
        self._file = gzip.GzipFile(fileobj=steps, mode="rb")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            return self._file.readinto1(buffer)
        except EOFError:
            self.is_cut = True
            return 0


def read_chunks(
    path: Path, on_read: Callable[[int], None] = lambda size: None
) -> Generator[bytes, None, bool]:
    """Line ends become `\\n`. Only the last chunk can end without one.

    It returns True if the file is gzip data that was cut short in the middle of a line.
    """
    name, layers, is_in_line = printable(str(path)), list[_Unpacked](), False
    try:
        with path.open("rb") as file:
            data: Any = file
            for _ in range(2):  # a download often compresses a .gz again
                if data.peek(2).startswith(b"\x1f\x8b"):
                    layers.append(_Unpacked(data))
                    data = io.BufferedReader(layers[-1])
            is_utf16 = data.peek(2).startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
            text = io.TextIOWrapper(data, "utf-16" if is_utf16 else "utf-8-sig", "replace")
            taken = given = 0
            # A bomb is refused at its first chunk, before anything has to parse it.
            while chunk := text.read(CHUNK_BYTES if given or data is file else LEAST_BOMB_BYTES):
                chunk += text.readline(MAX_LINE_BYTES - CHUNK_BYTES)
                on_read(file.tell() - taken)
                taken, given = file.tell(), given + len(chunk)
                if len(chunk) >= MAX_LINE_BYTES:
                    raise BadInputError(f"{name} has a line of over {MAX_LINE_BYTES >> 20} MiB")
                if given >= max(LEAST_BOMB_BYTES, taken * MAX_EXPANSION):
                    raise BadInputError(
                        f"{name} unpacks to over {MAX_EXPANSION} times its size, unlike any log"
                    )
                is_in_line = not chunk.endswith("\n")
                yield chunk.encode()
    except (gzip.BadGzipFile, zlib.error) as error:
        raise BadInputError(f"{name} is damaged gzip data ({error})") from None
    except OSError as error:
        raise BadInputError(f"cannot read {name}: {error.strerror}") from None
    return is_in_line and any(layer.is_cut for layer in layers)
