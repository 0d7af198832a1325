"""Fixes that no finding offers, since only a measurement can tell whether they pay."""

import ast
from collections.abc import Sequence

from otel_pt2.desk.trial.variant import CannotApplyError, Variant
from otel_pt2.shared.diagnose import settings, syntax
from otel_pt2.shared.model.code import Place
from otel_pt2.shared.model.findings import Edit, Fix

_WITHOUT_A_CALL = {
    False: settings.config("torch._dynamo.config.automatic_dynamic_shapes", False),
    True: settings.config("torch._dynamo.config.assume_static_by_default", False),
}


class CompileSite:
    """The line on which the user compiles. It is empty where a library does that."""

    def __init__(self, variant: Variant, place: Place) -> None:
        self._place = place
        self._variant = variant
        try:
            self._lines = variant.lines_of(place.file)
        except CannotApplyError:  # expected: then it has no rival to offer
            self._lines = []
        self._nodes = list(ast.walk(ast.parse("".join(self._lines))))
        found = {each: None for node in self._nodes for each in _compiles(node, place.line)}
        self._call = next(iter(found)) if len(found) == 1 else None

    @property
    def dynamic(self) -> object:
        """The value that the call spells out, or None."""
        given = self._keyword("dynamic")
        return given.value.value if given and isinstance(given.value, ast.Constant) else None

    def was_given(self, *, dynamic: bool) -> bool:
        """Whether a fix of this trial set `dynamic` so. The next fix should not undo that."""
        if self.dynamic is dynamic and (given := self._keyword("dynamic")):
            return self._is_from_a_fix(given)
        setting = _WITHOUT_A_CALL[dynamic].setup[-1].encode()
        return any(setting in text for text in self._variant.files.values())

    def _is_from_a_fix(self, node: ast.stmt | ast.keyword) -> bool:
        original = Variant(files=self._variant.originals).lines_of(self._place.file)
        return self._lines[node.lineno - 1] not in original

    def _keyword(self, name: str | None) -> ast.keyword | None:
        return next((k for k in getattr(self._call, "keywords", ()) if k.arg == name), None)

    def with_dynamic(self, value: bool) -> Fix:
        call, option = self._call, f"dynamic={value}"
        if given := self._keyword("dynamic"):
            return self._replacing(given, option)
        if call is None or self._keyword(None):  # `**options` may hold it already
            return _WITHOUT_A_CALL[value]
        if not isinstance(call, ast.Call):
            return self._replacing(call, f"{ast.unparse(call)}({option})")
        if arguments := call.keywords or call.args:
            return self._replacing(arguments[-1], f", {option}", is_after=True)
        return self._replacing(call, f"{ast.unparse(call.func)}({option})")

    def whole_model(self) -> Fix:
        """In place of a loop that does nothing but compile a model's blocks."""
        call = self._call
        loops = [each for each in self._nodes if isinstance(each, ast.For)]
        loop = next((each for each in loops if _only_holds(each, call)), None)
        if loop is None or not isinstance(call, ast.Call):
            return Fix()
        if self._is_from_a_fix(loop) or not (model := _owner_of_blocks(loop.iter)):
            return Fix()
        return self._replacing(
            loop, f"{model}.compile({', '.join(map(ast.unparse, call.keywords))})"
        )

    def _replacing(
        self, node: ast.expr | ast.stmt | ast.keyword, text: str, *, is_after: bool = False
    ) -> Fix:
        end = self._position(node.end_lineno or 0, node.end_col_offset or 0)
        start = end if is_after else self._position(node.lineno, node.col_offset)
        return Fix(edit=text, edits=(Edit(self._place.file, *start, *end, text),))

    def _position(self, line: int, offset: int) -> tuple[int, int]:
        """`ast` counts a line's bytes in UTF-8, and an edit its characters."""
        return line, len(self._lines[line - 1].encode()[:offset].decode())


def _compiles(node: ast.AST, line: int) -> Sequence[ast.expr]:
    if isinstance(node, ast.Call) and node.lineno <= line <= (node.end_lineno or 0):
        return [node] * (syntax.called(node) == "compile")
    # Python 3.10 places the call of a decorator on the line of its `def`.
    return [
        each
        for each in getattr(node, "decorator_list", ())
        if line in (each.lineno, getattr(node, "lineno", 0))
        and ast.unparse(getattr(each, "func", each)).rpartition(".")[2] == "compile"
    ]


def _only_holds(statement: ast.stmt, call: ast.expr | None) -> bool:
    if isinstance(statement, ast.For | ast.If):
        is_alone = len(statement.body) == 1 and not statement.orelse
        return is_alone and _only_holds(statement.body[0], call)
    # An assignment makes wrappers, and checkpoints have those in their keys.
    return isinstance(statement, ast.Expr) and statement.value is call


def _owner_of_blocks(blocks: ast.expr) -> str:
    """`model` in `enumerate(model.encoder.layers)`, and in `model.modules()`."""
    match blocks:
        case ast.Attribute(value=ast.Name(id=owner)):
            return owner
        case (
            ast.Attribute(value=inner)
            | ast.Subscript(value=inner)
            | ast.Call(func=ast.Name(id="enumerate" | "list"), args=[inner])
            | ast.Call(func=inner, args=[])
        ):
            return _owner_of_blocks(inner)
    return ""
