"""The folder `--output`, and whether a trial may go on with the runs in it."""

import json
import os
from collections.abc import Iterable
from pathlib import Path

from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model.code import short_path
from otel_pt2.shared.model.words import printable, short_digest

_SET_UP = "set-up.json"  # digests alone, since a command may hold a key


def open_output(folder: Path, set_up: object, *, resume: bool) -> Path:
    """`set_up` is all that must be the same for two runs to be compared."""
    name, own = printable(str(folder)), short_digest(repr(set_up))
    try:
        if resume:
            _require_same(folder / "runs" / _SET_UP, own, name)
        elif folder.is_dir() and any(folder.iterdir()):
            raise BadInputError(
                f"--output: {name} is not empty: name a new folder, or add --resume"
            )
    except OSError as error:
        raise BadInputError(f"--output: cannot read {name}: {error.strerror}") from None
    return folder.resolve()


def note_set_up(runs_folder: Path, set_up: object, sources: Iterable[str] = ()) -> None:
    digests = {path: _digest_of(path) for path in sources}
    (runs_folder / _SET_UP).write_text(json.dumps([short_digest(repr(set_up)), digests]))


def _require_same(path: Path, own: str, name: str) -> None:
    try:
        stored, sources = json.loads(path.read_text())
    except (FileNotFoundError, ValueError):
        raise BadInputError(f"--resume: {name} holds no trial to go on with") from None
    if stored != own:
        raise BadInputError(
            f"--resume: the trial in {name} had another command, working folder, --steps, "
            "--network or --in-place"
        )
    for source in (each for each in sources if sources[each] != _digest_of(each)):
        changed = printable(short_path(source))
        raise BadInputError(f"--resume: {changed} has changed since that trial: start a new one")


def _digest_of(path: str) -> str:
    return short_digest(repr(Path(path).read_bytes())) if os.path.isfile(path) else ""
