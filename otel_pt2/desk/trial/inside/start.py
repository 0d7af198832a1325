"""The start of a process. Most never compile, so each part waits for the import that it needs."""

import io
import linecache
import os
import random
import sys
import tokenize
from collections.abc import Mapping
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any

from otel_pt2.desk.trial.inside import caches
from otel_pt2.desk.trial.plan import PLAN_FILE, Plan
from otel_pt2.shared.import_watch import COMPILER, ImportWatch

_RUN_SCRIPT = """\
import os, runpy, sys
del sys.argv[0]
if sys.path[0] == "":
    sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
runpy.run_path(os.path.abspath(sys.argv[0]), run_name="__main__")
"""


def start() -> None:
    plan = Plan.load(os.environ[PLAN_FILE])
    if plan.edited:
        apply(plan.edited)
    caches.redirect(plan.cache)
    _seed(int(rank) if (rank := os.environ.get("RANK", "")).isdecimal() else 0)
    ImportWatch(COMPILER, lambda: _watch_calls(plan)).start()


def _seed(seed: int) -> None:
    """Before the job runs, so that a seed of its own wins."""
    random.seed(seed)
    ImportWatch("numpy.random", lambda: sys.modules["numpy.random"].seed(seed)).start()
    ImportWatch("torch", lambda: sys.modules["torch"].manual_seed(seed)).start()


def _watch_calls(plan: Plan) -> None:
    from otel_pt2.desk.trial.inside.calls import watch_calls

    watch_calls(plan)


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
