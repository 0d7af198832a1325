"""How many guards run on each call, and the container that has most of them."""

import re
from collections import Counter
from collections.abc import Sequence

from otel_pt2.shared.facts.guard_text.sources import (
    Source,
    container_of,
    stored_source,
    whole_source,
)
from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.code import NOWHERE, SourceLine, frames_of, users_frame
from otel_pt2.shared.model.compiles import Fact
from otel_pt2.shared.model.events import Traced
from otel_pt2.shared.model.stored import LINE, Codec, stored

LEAST_GUARDS = 300  # fewer cost too little to say where they are

_MODULE_TABLES = re.compile("_modules|_parameters|_buffers")


class ManyGuards(Fact):
    MARKER = "pt2.guards.count"

    count: int = stored(MARKER, 0, always=True)
    source: Source = stored("pt2.guards.source", Source(), Codec(stored_source, str))
    on_source: int = stored("pt2.guards.on_source", 0)
    line: SourceLine = stored("pt2.guards.line", NOWHERE, LINE)


def _own_container(source: str) -> str:
    """Empty for a submodule or a weight, whose guards are a model's ordinary ones."""
    container = container_of(source)
    return "" if _MODULE_TABLES.search(source, len(container), 400) else container


def is_modules_table(source: Source) -> bool:
    return source.words[-1:] in (("__dict__",), ("_modules",), ("_parameters",))


class GuardCountParser(Parser):
    EVENTS = (Traced,)

    def take(self, event: Traced, draft: Draft, phases: Sequence[str]) -> None:
        # By source, since the text of guards leaves out those on a dictionary's ordered items.
        if len(event.stacks) < LEAST_GUARDS:
            return
        containers = Counter(filter(None, map(_own_container, event.stacks)))
        for key, count in containers.most_common(1):
            stack = next((each for name, each in event.stacks.items() if each and key in name), ())
            redactor = draft.redactor
            source = Source() if redactor.hides_text else whole_source(redactor.tokens(key))
            line = redactor.line(users_frame(frames_of(stack)))
            if not is_modules_table(source):
                draft.facts.append(ManyGuards(len(event.stacks), source, count, line))
