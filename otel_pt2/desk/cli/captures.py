"""The folder in which a command keeps a capture, and the summary of what arrived there."""

import contextlib
import os
import tempfile
import time
from pathlib import Path

RUNS_FOLDER = "otel-pt2-runs"


def new_run_id() -> str:
    return f"{time.strftime('%Y%m%d-%H%M%S')}-{os.urandom(3).hex()}"


def folder_for(run_id: str) -> str:
    """For spans that have nowhere else to go."""
    return os.path.abspath(os.path.join(RUNS_FOLDER, run_id))


def why_unwritable(folder: str) -> str | None:
    try:
        os.makedirs(folder, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "Not a directory" if isinstance(error, FileExistsError) else error.strerror
        return f"cannot write the capture in {folder}: {reason}"
    return None


def summary_of(folder: Path, *, is_kept: bool = True, status: int = 0) -> str:
    earlier: list[Path] = []
    if folder.parent.name == RUNS_FOLDER:
        with contextlib.suppress(OSError):  # expected: another job may be clearing the folder
            earlier = sorted(set(folder.parent.iterdir()) - {folder}, key=os.path.getmtime)[::-1]
            if not (ignore := folder.parent / ".gitignore").exists():
                ignore.write_text("*\n")
    try:
        from otel_pt2.desk.cli.report import summarize

        return summarize(folder, earlier, is_kept=is_kept, status=status).rstrip()
    except Exception as error:  # the command's exit status matters more than its summary
        return f"otel-pt2: the capture is in {folder}, but has no summary: {error}"
