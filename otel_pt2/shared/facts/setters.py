"""The user's line that sets something, where PyTorch only notices the value later.

It is searched for by name, in the user's files that the compile is known to come from.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from otel_pt2.shared.facts.cache import FOLDER_VARIABLE
from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.code import NOWHERE, Frame, SourceLine, is_users
from otel_pt2.shared.model.compiles import Compile, Fact
from otel_pt2.shared.model.events import CacheEntryRead, RecompileReported
from otel_pt2.shared.model.source_text import lines_of
from otel_pt2.shared.model.stored import records, stored

# By the name of a mode in PyTorch's guard, what a program calls to change it.
SETTERS = {
    "num_threads": "set_num_threads",
    "default_dtype": "set_default_dtype",
    "deterministic_algorithms": "use_deterministic_algorithms",
    "allow_tf32": "set_float32_matmul_precision",
}
FRESH_CACHES = ("fresh_cache", "fresh_inductor_cache")  # each makes a new folder


class Setter(NamedTuple):
    name: str
    line: SourceLine


class Setters(Fact):
    MARKER = "pt2.compile.setters"

    found: tuple[Setter, ...] = stored(MARKER, (), records(Setter))


def line_that_sets(name: str, compile: Compile) -> SourceLine:
    found = (compile.one(Setters) or Setters()).found
    return next((each.line for each in found if each.name == name), NOWHERE)


class SetterParser(Parser):
    EVENTS = (RecompileReported, CacheEntryRead)

    def take(
        self, event: RecompileReported | CacheEntryRead, draft: Draft, phases: Sequence[str]
    ) -> None:
        if isinstance(event, RecompileReported):
            said = " ".join(reason[:200] for reason in event.reasons[:8])
            names = [setter for mode, setter in SETTERS.items() if mode in said]
        else:
            names = [FOLDER_VARIABLE, *FRESH_CACHES] * event.is_first
        draft.notes[SetterParser] = [*draft.notes.get(SetterParser, ()), *names]

    def finish(self, draft: Draft) -> None:
        subject, found = draft.subject, []
        frames = filter(None, (subject.call_site, subject.compiled_at, subject.code))
        files = dict.fromkeys(frame.file for frame in frames)
        for name in dict.fromkeys(draft.notes.get(SetterParser, ())):
            if frame := _last_use(name, filter(is_users, files)):
                found.append(Setter(name, draft.redactor.line(frame)))
        draft.facts += [Setters(tuple(found))] if found else []


def _last_use(name: str, files: Iterable[str]) -> Frame | None:
    """A call, or a variable of the environment that is assigned or given a default."""
    signs = [f"{name}(", *(f"[{q}{name}{q}] =" for q in "'\"")]
    signs += [f"setdefault({quote}{name}" for quote in "'\""]
    for file in files:
        for number, text in reversed(list(enumerate(lines_of(file), 1))):
            if name in text and any(sign in text.partition("#")[0] for sign in signs):
                return Frame("", file, number)
    return None
