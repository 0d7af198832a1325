"""Lines from the user's own files, where those are on this machine."""

import contextlib
import os
import textwrap
from datetime import datetime

from otel_pt2.shared.model.source_text import SourceFile, lines_of
from otel_pt2.shared.model.spans import clean_text

AROUND = 2  # lines on each side of an excerpt's own
MAX_FILE_BYTES = 1 << 20


class OwnSource:
    """`started` is the run's, and `level` is one of `OTEL_PT2_REDACT`.

    Strings and comments show only at `none`, and only from a file that has not changed since.
    """

    def __init__(self, started: str, level: str = "values") -> None:
        self._level = level
        self._started = datetime.fromisoformat(started.replace("Z", "+00:00")).timestamp()
        self._files: dict[str, tuple[SourceFile, bool]] = {}

    def line(self, file: str | None, number: int | None, recorded: str) -> str:
        found = dict(self.around(file, number, recorded))
        return found.get(number or 0, recorded).strip()

    def around(self, file: str | None, number: int | None, recorded: str) -> list[tuple[int, str]]:
        """Numbered lines. Only the `recorded` one, unless the file still has it at that line."""
        if not recorded:
            return []
        number, (source, is_plain) = number or 0, self._open(file or "")
        if recorded not in [_text(source, number, is_plain=each).strip() for each in (False, True)]:
            return [(number, recorded)]
        numbers = range(max(number - AROUND, 1), number + AROUND + 1)
        texts = (_text(source, each, is_plain=is_plain) for each in numbers)
        shown = list(zip(numbers, textwrap.dedent("\n".join(texts)).split("\n"), strict=True))
        filled = [number for number, text in shown if text] or [number]
        return [each for each in shown if filled[0] <= each[0] <= filled[-1]]

    def _open(self, file: str) -> tuple[SourceFile, bool]:
        """The file, and whether it may be shown as it is."""
        if file not in self._files:
            self._files[file] = SourceFile([]), False
            with contextlib.suppress(OSError, ValueError):  # expected: it ran on another machine
                found = os.stat(file)
                is_source = file.endswith(".py") and found.st_size <= MAX_FILE_BYTES
                is_unchanged = found.st_mtime < self._started + 1  # which is in whole seconds
                if is_source and self._level != "all":
                    is_plain = self._level == "none" and is_unchanged
                    self._files[file] = SourceFile(lines_of(file)), is_plain
        return self._files[file]


def _text(source: SourceFile, number: int, *, is_plain: bool) -> str:
    plain = "".join(source.lines[max(number - 1, 0) : number]).rstrip()
    return clean_text(plain if is_plain else source.masked(number).text, 200)
