"""The C++ compiler's runs, each under the name of the kernel that it built."""

from __future__ import annotations

import contextlib
import re
import shlex
import sys
import time
from functools import partial
from itertools import islice
from pathlib import Path
from threading import get_ident
from typing import Any

from otel_pt2.facts.kernels import CPP, Kernel, KernelTimed
from otel_pt2.model.bounded import Bounded
from otel_pt2.model.code import Place
from otel_pt2.model.events import CppCompiled
from otel_pt2.sources.live.patching import Ending, Patches, Slot
from otel_pt2.sources.live.recorder import Recorder
from otel_pt2.sources.live.stacks import callers

MAX_WAITING = 256

# By its source, the line of generated Python that gives a kernel its name.
_asked: Bounded[str, Place] = Bounded(MAX_WAITING)


def hook_requests(patches: Patches, recorder: Recorder, request: Slot) -> None:
    def note(_: Any, argtypes: Any, source_code: str, *args: Any, **kwargs: Any) -> None:
        frames = (f for f in callers(sys._getframe()) if f.f_code.co_name == "<module>")
        if module := next(frames, None):
            _asked.put(source_code, Place(module.f_code.co_filename, module.f_lineno))

    patches.observe(request, note)
    patches.on_undo(_asked.clear)


def hook_builds(patches: Patches, recorder: Recorder, run_compiler: Slot) -> None:
    def note(ending: Ending, cmd_line: str, /, *args: Any, **kwargs: Any) -> None:
        functions = (frame.f_code.co_name for frame in callers(sys._getframe()))
        thread, now_ns, is_header = get_ident(), time.time_ns(), "_precompile_header" in functions
        seconds = max(now_ns - ending.start_ns, 0) / 1e9
        recorder.note(CppCompiled(thread, seconds, is_header))
        if _asked and not is_header:
            recorder.note_later(partial(_timed, thread, now_ns, seconds, cmd_line))

    patches.observe_end(run_compiler, note)


def _timed(thread: int, time_ns: int, seconds: float, command: str) -> KernelTimed | None:
    """On the bridge's thread, since it reads two files."""
    with contextlib.suppress(OSError, ValueError):  # expected: a temporary cache is gone by now
        sources = (word for word in shlex.split(command) if word.endswith(".cpp"))
        built = "".join(Path(source).read_text(encoding="utf-8") for source in sources)
        for source in (source for source in list(_asked) if source in built):
            file, line = _asked.pop(source, Place())
            with open(file, encoding="utf-8") as lines:
                name = re.match(r"\w*", "".join(islice(lines, line - 1, line)))
            kernel = Kernel("compile", name[0] if name else "", CPP, "none", seconds)
            return KernelTimed(thread, time_ns, kernel)
    return None
