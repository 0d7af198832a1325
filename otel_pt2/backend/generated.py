"""Writes generated files into a user's folder, but never over one that was edited since."""

import hashlib
from pathlib import Path

DIGESTS = ".otel-pt2-digests"  # of each text that was ever written in the folder


class GeneratedFiles:
    def __init__(self, folder: Path) -> None:
        self._folder, self._record = folder, folder / DIGESTS
        known = self._record.read_text(errors="replace") if self._record.exists() else ""
        self._digests = set(known.split())
        self.kept: dict[str, str] = {}  # each edited file, and the one beside it with the new text

    def write(self, name: str, text: str) -> bool:
        """False if the file was kept."""
        if (digest := _digest(text)) not in self._digests:
            self._digests.add(digest)
            with self._record.open("a") as record:
                record.write(f"{digest}\n")
        path = self._folder / name
        while (
            path.exists() and _digest(path.read_text("utf-8-sig", "replace")) not in self._digests
        ):
            path = path.with_name(f"{path.name}.new")
            self.kept[name] = str(path.relative_to(self._folder))
        path.write_bytes(text.encode())
        return name not in self.kept


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
