"""Turns the bridge on in every Python process under `otel-pt2 run`, which puts this on the path.

It may run in any interpreter that the job starts, so it assumes little and does little.
"""

import os
import sys

_FOLDER = os.path.dirname(os.path.abspath(__file__))
_PACKAGE = os.path.dirname(os.path.dirname(_FOLDER))
_FIRST_PID = os.getpid()


def _watch_for_the_compiler() -> None:
    # By its path, since the package may not be installed for this interpreter.
    machinery = sys.modules["_frozen_importlib_external"]
    name, path = "otel_pt2_import_watch", os.path.join(_PACKAGE, "shared", "import_watch.py")
    watch = type(sys)(name)
    machinery.SourceFileLoader(name, path).exec_module(watch)
    watch.CompilerWatch(_start).start()


def _start() -> None:
    try:
        from otel_pt2.job import bridge
    except ImportError as error:
        if sys.stderr is not None:
            sys.stderr.write("otel-pt2: the bridge is off in " + sys.executable + ": ")
            sys.stderr.write(str(error) + "\n")
    else:
        bridge.instrument_unless_the_job_did(_FIRST_PID)


def run_the_next_sitecustomize(folder: str) -> None:
    """Takes `folder` off the path, and imports the `sitecustomize` that its own was hiding."""
    own = sys.modules.pop("sitecustomize")
    sys.path[:] = [entry for entry in sys.path if os.path.normpath(entry) != folder]
    try:
        __import__("sitecustomize")
    except ImportError as error:  # expected: most Pythons have none
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", own)  # the import under way expects an entry


if __name__ == "sitecustomize":
    if sys.version_info >= (3, 10):  # noqa: UP036 - the job may start an older Python
        _watch_for_the_compiler()
    run_the_next_sitecustomize(_FOLDER)
