"""Loading what an earlier process compiled, and a call that the loaded function refused."""

from collections.abc import Iterable

from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.code import NOWHERE, Frame, SourceLine
from otel_pt2.shared.model.compiles import Fact, Measurement, Metric
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.spans import clean_text
from otel_pt2.shared.model.stored import LINE, stored
from otel_pt2.shared.model.words import first_line

AOT_FUNCTION, CACHE_ARTIFACTS, AOTI_PACKAGE = "aot_function", "cache_artifacts", "aoti_package"
REFUSED = Metric("pt2.load.refused_calls", "{call}", "Calls that failed a loaded function's guards")


class Load(Fact):
    MARKER = "pt2.load.source"

    source: str = stored(MARKER, always=True)
    result: str = stored("pt2.load.result")  # empty if it was interrupted
    reason: str = stored("pt2.load.reason")
    line: SourceLine = stored("pt2.load.user_line", NOWHERE, LINE)


class RefusedCall(Fact):
    """Such a function cannot compile again, so it raises."""

    EVENT = "pt2.load.refused_call"

    guard: str = stored("pt2.load.failed_guard")
    line: SourceLine = stored("pt2.load.user_line", NOWHERE, LINE)

    def measure(self) -> Iterable[Measurement]:
        yield REFUSED, (), 1

    @property
    def is_routine(self) -> bool:
        return True


def refused_call(guard: str, caller: Frame | None, redactor: Redactor) -> RefusedCall:
    from otel_pt2.shared.facts.guard_text.failures import failed_guard

    return RefusedCall(failed_guard(guard, redactor).reason, redactor.line(caller))


class LoadParser(Parser):
    def finish(self, draft: Draft) -> None:
        if draft.compile.kind != "load":
            return
        load = Load(draft.subject.load_source or AOT_FUNCTION)
        load.line = draft.redactor.line(draft.subject.call_site)
        if failure := draft.failure:
            message = first_line(draft.redactor.message(failure.message))
            words = draft.redactor.qualified(failure.type), message
            load.result, load.reason = "rejected", clean_text(": ".join(filter(None, words)), 512)
        elif draft.compile.outcome == "ok":
            load.result = "loaded"
        draft.facts.append(load)
