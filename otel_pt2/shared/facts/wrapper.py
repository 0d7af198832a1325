"""The user's `torch.compile`: its line, its module, and what never ran under it."""

from otel_pt2.shared.facts.parsing import Draft, Parser
from otel_pt2.shared.model.code import NOWHERE, Frame, SourceLine, Statement
from otel_pt2.shared.model.compiles import Fact
from otel_pt2.shared.model.redaction import Redactor
from otel_pt2.shared.model.source_text import SourceFile, lines_of, words_in
from otel_pt2.shared.model.stored import LINE, STATEMENT, stored

_REGISTERS = {"register_forward_hook", "register_forward_pre_hook"}


class CompiledAt(Fact):
    MARKER = "pt2.compile.wrapper"

    line: SourceLine = stored(MARKER, NOWHERE, LINE, always=True)
    is_nested: bool = stored("pt2.compile.wrapper.nested", False)  # called from eager code in it
    # Only where it compiles a module, which is all that a fix edits.
    statement: Statement = stored("pt2.compile.wrapper.statement", Statement(), STATEMENT)


class MainSubmodule(Fact):
    """The child that holds most of the compiled module's parameters. Only a break needs it."""

    MARKER = "pt2.compile.submodule"

    name: str = stored(MARKER, always=True)
    classes: tuple[str, ...] = stored("pt2.compile.submodule.classes", ())  # its own comes first


class Offered(Fact):
    """On a process's first forward."""

    MARKER = "pt2.torch.features"

    features: tuple[str, ...] = stored(MARKER, (), always=True)


class NeverRan(Fact):
    """On a span of its own, since there is no compile."""

    MARKER = "pt2.never_ran.name"

    name: str = stored(MARKER, always=True)
    line: SourceLine = stored("pt2.never_ran.wrapper", NOWHERE, LINE)
    is_module: bool = stored("pt2.never_ran.is_module", False)
    methods: tuple[str, ...] = stored("pt2.never_ran.methods", ())  # that go round the wrapper
    statement: Statement = stored("pt2.never_ran.statement", Statement(), STATEMENT)


def never_ran(
    name: str, site: Frame, is_module: bool, methods: list[str], redactor: Redactor
) -> NeverRan:
    statement = redactor.statement(site) if is_module else Statement()
    return NeverRan(name, redactor.line(site), is_module, tuple(methods), statement)


class WrapperParser(Parser):
    _has_offered = False

    def finish(self, draft: Draft) -> None:
        subject = draft.subject
        if (site := subject.compiled_at) is not None:
            found = CompiledAt(draft.redactor.line(site), subject.is_nested)
            if subject.compiles_module and not subject.is_nested:
                found.statement = draft.redactor.statement(site)
            draft.facts.append(found)
        if subject.features and not self._has_offered:
            self._has_offered = True
            draft.facts.append(Offered(subject.features))


class LateHook(Fact):
    """On a span of its own, since there is no compile."""

    MARKER = "pt2.never_ran.hook"

    name: str = stored(MARKER, always=True)
    module: str = stored("pt2.never_ran.hook.module")  # the class
    line: SourceLine = stored("pt2.never_ran.hook.line", NOWHERE, LINE)


def late_hook(hook: Frame, module: str, redactor: Redactor) -> LateHook:
    """The line is the one that registers it, if its file has just one, or else its own first."""
    source = SourceFile(lines_of(hook.file))
    numbers = (number for number, text in enumerate(source.lines, 1) if "register_forward" in text)
    worded = ((number, set(words_in(source.masked(number).text))) for number in numbers)
    found = [number for number, words in worded if words & _REGISTERS and hook.function in words]
    place = Frame("", hook.file, found[0]) if len(found) == 1 else hook
    return LateHook(hook.function, module, redactor.line(place))
