"""The job with some fixes applied: variables, and the new text of files."""

from __future__ import annotations

import ast
import codecs
import difflib
import io
import itertools
import os
import re
import subprocess
import tempfile
import tokenize
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from otel_pt2.shared.model.code import Place, short_path
from otel_pt2.shared.model.findings import Edit, Fix, is_list, joined
from otel_pt2.shared.model.words import short_digest

_NOWHERE = Place()

_HEADER = re.compile(rb"(?m)^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n(?=@@ )")
_NO_FILE = b"/dev/null"


class CannotApplyError(Exception):
    """Its message is the reason that the user is given."""


@dataclass(frozen=True)
class Variant:
    env: dict[str, str] = field(default_factory=dict)  # a list holds only the added entries
    files: dict[str, bytes] = field(default_factory=dict)  # by real path
    originals: dict[str, bytes] = field(default_factory=dict)

    def with_fix(self, fix: Fix, site: Place = _NOWHERE) -> Variant:
        """The fix's settings in Python go above `site`."""
        variant = Variant(joined([Fix(fix.env), Fix(self.env)]).env, self.files, self.originals)
        for edit in sorted(fix.edits, key=lambda each: (each.line, each.column), reverse=True):
            variant = variant._with_lines(edit.file, _edited(variant.lines_of(edit.file), edit))
        if fix.setup:
            if not site.file:
                raise CannotApplyError("its setting is Python, and no line of yours compiles")
            lines = _with_setup(variant.lines_of(site.file), fix.setup, site.line)
            variant = variant._with_lines(site.file, lines)
        return variant

    def with_file(self, file: str, new: bytes) -> Variant:
        path = os.path.realpath(file)
        old = self.bytes_of(file) if os.path.exists(path) else b""
        return Variant(self.env, self.files | {path: new}, {path: old} | self.originals)

    @property
    def digest(self) -> str:
        return short_digest(repr((sorted(self.env.items()), sorted(self.files.items()))))

    def lines_of(self, file: str) -> list[str]:
        """With their own line endings."""
        data = self.bytes_of(file)
        try:
            text = data.decode(_encoding_of(data))
            ast.parse(text)
        except (SyntaxError, ValueError):
            raise CannotApplyError(f"{short_path(file)} is no longer valid Python") from None
        return io.StringIO(text, newline="").readlines()

    def bytes_of(self, file: str) -> bytes:
        path = os.path.realpath(file)
        try:
            return self.files[path] if path in self.files else Path(path).read_bytes()
        except OSError as error:
            raise CannotApplyError(f"cannot read {short_path(file)}: {error.strerror}") from None

    def _with_lines(self, file: str, lines: Iterable[str]) -> Variant:
        try:
            new = "".join(lines).encode(_encoding_of(self.bytes_of(file)))
            ast.parse(new)
        except (SyntaxError, ValueError):
            raise CannotApplyError(f"its edit does not fit {short_path(file)}") from None
        return self.with_file(file, new)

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


def _with_setup(lines: list[str], setup: Sequence[str], line: int) -> list[str]:
    """Just above the statement on that line, by when the job has set up its environment."""
    module = ast.parse("".join(lines))
    if not (around := list(_statements_around(module, line))):
        raise CannotApplyError("the line that compiles has changed since the job ran")
    start = _first_line(around[0]) - 1
    for outer, inner in itertools.pairwise(around):
        if isinstance(outer, ast.For | ast.While):
            break
        own = lines[inner.lineno - 1]
        begins_its_line = not own[: inner.col_offset].strip() and not re.match(r"\s*elif\b", own)
        if begins_its_line and not isinstance(outer, ast.ClassDef):
            start = _first_line(inner) - 1
    indent = lines[start].removesuffix(lines[start].lstrip())
    # In a function an import would make its name a local one. PyTorch loads its parts on demand.
    imports = (
        each for each in module.body if isinstance(each, ast.Import) and each.lineno <= start
    )
    known = {f"import {n.asname or n.name}".partition(".")[0] for i in imports for n in i.names}
    added = [each for each in setup if each.partition(".")[0] not in known]
    return [*lines[:start], *(indent + each + _ending_of(lines) for each in added), *lines[start:]]


def _statements_around(node: ast.AST, line: int) -> Iterator[ast.stmt]:
    """The outermost first."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ExceptHandler | ast.match_case):
            yield from _statements_around(child, line)
        elif isinstance(child, ast.stmt) and _first_line(child) <= line <= (child.end_lineno or 0):
            yield child
            yield from _statements_around(child, line)
            return


def _first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))


def patched(variant: Variant, patch: bytes) -> Variant:
    """Its paths are taken from the working folder, with or without their first part."""
    _, *parts = _HEADER.split(patch.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n"))
    if not parts:
        raise CannotApplyError("it holds no unified diff, as `git diff` or `diff -u` writes one")
    for old_name, new_name, hunks in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if new_name == _NO_FILE:
            raise CannotApplyError("it deletes a file, which a trial cannot do")
        path = _path_of(old_name, new_name)
        old = b"" if old_name == _NO_FILE else variant.bytes_of(path)
        new = _applied(old.replace(b"\r\n", b"\n"), hunks, path)
        variant = variant.with_file(path, new.replace(b"\n", b"\r\n") if b"\r\n" in old else new)
    return variant


def _path_of(old_name: bytes, new_name: bytes) -> str:
    names = [_unquoted(each) for each in (new_name, old_name) if each != _NO_FILE]
    if old_name == _NO_FILE:
        return names[0].removeprefix("b/")
    found = filter(os.path.isfile, [*names, *(each.partition("/")[2] for each in names)])
    if not (path := min(found, key=len, default="")):
        raise CannotApplyError(f"it changes {names[0]}, which is not in the working folder")
    return path


def _unquoted(name: bytes) -> str:
    """Git spells a name that is not ASCII as C does."""
    is_quoted = name.startswith(b'"')
    return os.fsdecode(name[1:-1].decode("unicode_escape").encode("latin-1") if is_quoted else name)


def _applied(old: bytes, hunks: bytes, path: str) -> bytes:
    # Only the hunks, since what follows them may name another file for `patch` to act on.
    own = re.split(rb"(?m)^(?![-+ @\\\n])", hunks)[0].removesuffix(b"\n")
    with tempfile.TemporaryDirectory(prefix="otel-pt2-patch-") as folder:
        (copy := Path(folder, "file")).write_bytes(old)
        try:
            done = subprocess.run(
                ["patch", "--force", "--fuzz=0", "file"],
                input=b"--- file\n+++ file\n" + own + b"\n",
                cwd=folder,
                capture_output=True,
                check=False,
            )
        except FileNotFoundError:
            raise CannotApplyError("it needs the program `patch`, which is not installed") from None
        if done.returncode:
            raise CannotApplyError(f"it does not fit {short_path(path)}. Is it applied already?")
        return copy.read_bytes()
