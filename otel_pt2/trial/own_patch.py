"""A unified diff of the user's, applied to a variant by the `patch` program."""

from __future__ import annotations

import codecs
import os
import re
import subprocess
import tempfile
from pathlib import Path

from otel_pt2.model.code import short_path
from otel_pt2.trial.variant import CannotApplyError, Variant

_HEADER = re.compile(rb"(?m)^--- ([^\t\n]+).*\n\+\+\+ ([^\t\n]+).*\n(?=@@ )")
_NO_FILE = b"/dev/null"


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
