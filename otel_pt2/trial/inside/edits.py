"""Makes Python read the edited text of a file, which keeps its path and is never written."""

from __future__ import annotations

import io
import linecache
import os
import sys
import tokenize
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

_RUN_SCRIPT = """\
import os, runpy, sys
del sys.argv[0]
if sys.path[0] == "":
    sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
"""


def apply(edited: Mapping[str, str]) -> None:
    if os.path.realpath(sys.argv[0]) in edited:
        # The interpreter reads a script in C, so start again in a way that reads it in Python.
        options = sys.orig_argv[: -len(sys.argv)]
        os.execv(sys.executable, [*options, "-c", _RUN_SCRIPT, *sys.argv])
    open_code, get_code = io.open_code, SourceFileLoader.get_code

    def new_text_of(path: str) -> str | None:
        if (copy := edited.get(os.path.realpath(path))) is not None:
            with tokenize.open(copy) as file:
                # For findings and tracebacks. An entry with no time is never read again.
                linecache.cache[path] = (0, None, file.readlines(), path)
        return copy

    def open_edited_code(path: str) -> Any:
        return open_code(new_text_of(path) or path)

    def get_edited_code(loader: SourceFileLoader, name: str) -> Any:
        if (copy := new_text_of(loader.path)) is None:
            return get_code(loader, name)
        return compile(Path(copy).read_bytes(), loader.path, "exec", dont_inherit=True)

    io.open_code = open_edited_code  # runpy reads a script with it, also for a spawned child
    SourceFileLoader.get_code = get_edited_code  # type: ignore[assignment, method-assign]
