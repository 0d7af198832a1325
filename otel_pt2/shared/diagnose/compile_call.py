"""Fixes that are code. Each replaces the statement in which the user compiles a module."""

import ast
from collections.abc import Collection
from typing import NamedTuple

from otel_pt2.shared.diagnose import syntax
from otel_pt2.shared.model.code import Statement
from otel_pt2.shared.model.features import SKIPS_OWN_MODULES
from otel_pt2.shared.model.findings import Edit, Fix


class CompileCall(NamedTuple):
    """`module = torch.compile(model, options)`, or `module.compile(options)`."""

    file: str
    statement: Statement
    module: str
    model: str
    compiler: str  # the user's name for `torch.compile`, which the second form lacks
    options: tuple[str, ...]
    is_wrapped: bool  # the wrapper is assigned to `module`

    def compiled(self, function: str) -> str:
        return f"{self.compiler}({', '.join((function, *self.options))})"

    def in_place(self, module: str, features: Collection[str]) -> str:
        """A statement that compiles that module with the same options, if one can be written."""
        if SKIPS_OWN_MODULES not in features:
            return f"{module}.compile({', '.join(self.options)})"
        # Dynamo guards a bound method by its identity, so instances would not share a compile.
        forward = self.compiled(f"type({module}).forward")
        return f"{module}.forward = {forward}.__get__({module})" if self.compiler else ""

    def replaced_by(self, *lines: str) -> Fix:
        """In them, `module` is the model itself.

        Afterwards it is a wrapper if it was one: code anywhere may use its `_orig_mod`, and
        checkpoints have that in their keys.
        """
        lines = (f"{self.module} = {self.model}",) * (self.module != self.model) + lines
        if self.is_wrapped:
            wrapper = f"{self.compiler.partition('.')[0]}.compiler.disable({self.module})"
            lines += (f"{self.module} = {wrapper}  # keeps _orig_mod; its parts stay compiled",)
        line, indent, end_line, end_column, *_ = self.statement
        replacement = f"\n{indent}".join(lines)
        edit = Edit(self.file, line, len(indent), end_line, end_column, replacement)
        return Fix(edit="\n".join(lines), edits=(edit,))


def compile_call(file: str, statement: Statement) -> CompileCall | None:
    """None unless the statement does nothing else, and its options can be read many times."""
    found = syntax.statements_in(statement.text)
    calls = [c for c in syntax.nodes_in(statement.text, ast.Call) if syntax.called(c) == "compile"]
    if len(found) != 1 or len(calls) != 1 or getattr(found[0], "value", None) is not calls[0]:
        return None
    (call,), targets = calls, getattr(found[0], "targets", [])
    parts = (node for keyword in call.keywords for node in ast.walk(keyword))
    if any(isinstance(node, ast.Call | ast.Lambda | ast.NamedExpr) for node in parts):
        return None
    if statement.indent.strip() or not statement.free_name.isidentifier():
        return None
    options = tuple(map(ast.unparse, call.keywords))
    if len(call.args) == 1 and not isinstance(call.args[0], ast.Starred):
        model, compiler = call.args[0], ast.unparse(call.func)
    elif not call.args and not targets and isinstance(call.func, ast.Attribute):
        model, compiler = call.func.value, ""
    else:
        return None
    module = targets[0] if len(targets) == 1 else model if isinstance(found[0], ast.Expr) else None
    if module is None or not _is_path(module) or any(k.arg == "model" for k in call.keywords):
        return None
    if targets and compiler.count(".") != 1:  # the edit needs the user's name for `torch`
        return None
    names = ast.unparse(module), ast.unparse(model)
    return CompileCall(file, statement, *names, compiler, options, bool(targets))


def _is_path(node: ast.expr) -> bool:
    return _is_path(node.value) if isinstance(node, ast.Attribute) else isinstance(node, ast.Name)
