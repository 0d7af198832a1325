"""PyTorch's three loaders, and a call that a loaded function refuses.

The public functions import Dynamo when they are called, so their first call is under way before
there are any hooks. These wrap what they call next.
"""

import os
import sys
import time
from functools import partial
from itertools import islice
from threading import get_ident
from typing import Any

from otel_pt2.job.hooks import stacks, wrappers
from otel_pt2.job.hooks.notes import Opened
from otel_pt2.job.hooks.patching import Ending, Patches, Slot, Steps
from otel_pt2.job.hooks.phases import is_in_root, timed
from otel_pt2.job.hooks.recorder import Recorder
from otel_pt2.shared.facts.load import AOT_FUNCTION, AOTI_PACKAGE, CACHE_ARTIFACTS, refused_call
from otel_pt2.shared.model.code import Frame
from otel_pt2.shared.model.events import Named, Observed, Subject
from otel_pt2.shared.model.stages import LOAD

_ARTIFACTS = "cache artifacts"
_AOT_FILE = os.path.join("_dynamo", "aot_compile.py")


def hook_functions(
    patches: Patches, recorder: Recorder, deserialize: Slot | None, explain_guards: Slot
) -> None:
    def load(*args: Any, **kwargs: Any) -> Steps:
        if not is_in_root(recorder):  # or else an engine is loading, and has said so
            with timed(recorder, LOAD, Subject(load_source=AOT_FUNCTION)):
                if (function := (yield)) is not None:
                    wrappers.note_ran([function._artifacts.original_code])
                    recorder.note(Named(get_ident(), _subject_of(function)))

    # A call asks for this explanation only after its guards have failed.
    def note_refusal(ending: Ending, /, *args: Any, **kwargs: Any) -> None:
        for frame in islice(stacks.callers(sys._getframe()), 6):
            if frame.f_code.co_name == "__call__" and frame.f_code.co_filename.endswith(_AOT_FILE):
                guards = ending.result.verbose_code_parts if ending.returned else ()
                fact = partial(refused_call, "".join(guards[:1]), stacks.call_site(frame))
                event = Observed(get_ident(), time.time_ns(), fact)
                subject = _subject_of(frame.f_locals["self"])
                recorder.prepare_for_trouble()
                recorder.note_anywhere(event, None, backward=False, subject=subject)
                return

    patches.surround(deserialize, load)
    if deserialize is not None:
        patches.observe_end(explain_guards, note_refusal)


def _subject_of(function: Any) -> Subject:
    code = function._artifacts.original_code
    return Subject(Frame(stacks.qualified_name(code), code.co_filename, code.co_firstlineno))


def hook_artifacts(patches: Patches, recorder: Recorder, unpack: Slot, populate: Slot) -> None:
    def load(*args: Any, **kwargs: Any) -> Steps:
        if not is_in_root(recorder):
            with timed(recorder, LOAD, Subject(wraps=_ARTIFACTS, load_source=CACHE_ARTIFACTS)):
                yield

    # PyTorch logs this failure, and goes on with empty caches.
    def note_damage(ending: Ending, /, *args: Any, **kwargs: Any) -> None:
        if not ending.returned and not is_in_root(recorder):
            subject = Subject(wraps=_ARTIFACTS, load_source=CACHE_ARTIFACTS, handles_failure=True)
            with timed(recorder, LOAD, subject, ending.start_ns):
                for entry in recorder.open.get(get_ident(), [])[-1:]:
                    if isinstance(entry, Opened):
                        entry.handling = 0  # the exception is this phase's, not an earlier one

    patches.observe_end(unpack, note_damage)
    patches.surround(populate, load)


def hook_packages(patches: Patches, recorder: Recorder, load_package: Slot) -> None:
    def load(path: Any, *args: Any, **kwargs: Any) -> Steps:
        if not is_in_root(recorder):
            name = os.path.basename(path) if isinstance(path, (str, os.PathLike)) else ""
            with timed(recorder, LOAD, Subject(load_source=AOTI_PACKAGE, load_file=name)):
                yield

    patches.surround(load_package, load)
