"""The job with some fixes applied: variables, and the new text of files."""

from __future__ import annotations

import ast
import difflib
import io
import os
import tokenize
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from otel_pt2.model.code import short_path
from otel_pt2.model.findings import Edit, Fix, is_list, joined


class CannotApplyError(Exception):
    """Its message is the reason that the user is given."""


@dataclass(frozen=True)
class Variant:
    env: dict[str, str] = field(default_factory=dict)  # a list holds only the added entries
    files: dict[str, bytes] = field(default_factory=dict)  # by real path
    originals: dict[str, bytes] = field(default_factory=dict)

    def with_fix(self, fix: Fix, script: str) -> Variant:
        """`script` is the file that takes the fix's settings in Python."""
        variant = Variant(joined([Fix(fix.env), Fix(self.env)]).env, self.files, self.originals)
        for edit in sorted(fix.edits, key=lambda each: (each.line, each.column), reverse=True):
            variant = variant._with_lines(edit.file, _edited(variant.lines_of(edit.file), edit))
        if fix.setup:
            if not script:
                raise CannotApplyError("its setting is Python, and the job has no script of yours")
            variant = variant._with_lines(script, _with_setup(variant.lines_of(script), fix.setup))
        return variant

    def lines_of(self, file: str) -> list[str]:
        """With their own line endings."""
        data = self._bytes_of(file)
        try:
            text = data.decode(_encoding_of(data))
            ast.parse(text)
        except (SyntaxError, ValueError):
            raise CannotApplyError(f"{short_path(file)} is no longer valid Python") from None
        return io.StringIO(text, newline="").readlines()

    def _bytes_of(self, file: str) -> bytes:
        try:
            return self.files.get(os.path.realpath(file)) or Path(file).read_bytes()
        except OSError as error:
            raise CannotApplyError(f"cannot read {short_path(file)}: {error.strerror}") from None

    def _with_lines(self, file: str, lines: Iterable[str]) -> Variant:
        path, old = os.path.realpath(file), self._bytes_of(file)
        try:
            new = "".join(lines).encode(_encoding_of(old))
            ast.parse(new)
        except (SyntaxError, ValueError):
            raise CannotApplyError(f"its edit does not fit {short_path(file)}") from None
        return Variant(self.env, self.files | {path: new}, {path: old} | self.originals)

    @property
    def variables(self) -> dict[str, str]:
        """Their whole values: a list keeps the user's own entries."""
        own = {name: os.environ[name] for name in filter(is_list, self.env) if os.environ.get(name)}
        return joined([Fix(own), Fix(self.env)]).env

    def patch_folder(self, working_folder: Path) -> Path:
        """`patch` refuses a path that leads upwards, so this is a parent if a file lies outside."""
        return Path(os.path.commonpath([working_folder.resolve(), *self.files]))

    def patch(self, working_folder: Path) -> bytes:
        lines: list[bytes] = []
        for path, new in sorted(self.files.items()):
            name = os.fsencode(os.path.relpath(path, self.patch_folder(working_folder)))
            name += b"\t" * (b" " in name)  # `patch` ends a name at a space, unless a tab follows
            texts = [io.BytesIO(text).readlines() for text in (self.originals[path], new)]
            lines += difflib.diff_bytes(
                difflib.unified_diff, texts[0], texts[1], b"a/" + name, b"b/" + name
            )
        unended = b"\n\\ No newline at end of file\n"
        return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


def _encoding_of(data: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(data).readline)[0]


def _ending_of(lines: Sequence[str]) -> str:
    return "\r\n" if lines and lines[0].endswith("\r\n") else "\n"


def _edited(lines: list[str], edit: Edit) -> list[str]:
    if edit.end_line > len(lines):
        raise CannotApplyError(f"{short_path(edit.file)} has changed since the job ran")
    start, end = lines[edit.line - 1][: edit.column], lines[edit.end_line - 1][edit.end_column :]
    new = edit.replacement.replace("\n", _ending_of(lines))
    return [*lines[: edit.line - 1], start + new + end, *lines[edit.end_line :]]


def _with_setup(lines: list[str], setup: Sequence[str]) -> list[str]:
    """After the imports that bring in PyTorch, since the lines above them may set variables."""
    body = ast.parse("".join(lines)).body
    first = next((n for n, each in enumerate(body) if _imports_torch(each)), 0)
    place = next((n for n, line in enumerate(lines) if not line.startswith("#")), 0)
    for statement in body[first:]:
        if not _is_header(statement):
            break
        place = statement.end_lineno or place
    present = {line.rstrip() for line in lines[:place]}
    added = [each for each in setup if not (each.startswith("import ") and each in present)]
    return [*lines[:place], *(each + _ending_of(lines) for each in added), *lines[place:]]


def _imports_torch(statement: ast.stmt) -> bool:
    names = [each.name for each in statement.names] if isinstance(statement, ast.Import) else []
    names += [statement.module or ""] if isinstance(statement, ast.ImportFrom) else []
    return any(name.partition(".")[0] == "torch" for name in names)


def _is_header(statement: ast.stmt) -> bool:
    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
    return is_docstring or isinstance(statement, ast.Import | ast.ImportFrom)
