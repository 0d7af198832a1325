"""Places in code, and which of them are the user's to edit."""

from __future__ import annotations

import functools
import os
import re
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from otel_pt2.shared.model.engines import ENGINES

if TYPE_CHECKING:
    from traceback import FrameSummary

MAX_NAME_CHARS = 1000
MAX_PATH_CHARS = 4096

_PACKAGES = r".*[/\\](?:site|dist)-packages[/\\]"
_PYTHON = r".*[/\\](?:lib(?:64)?[/\\]python3\.\d+t?|Python3\d+[/\\]Lib)[/\\]"
_INSTALLED = re.compile(f"{_PACKAGES}|{_PYTHON}")
_PYTHONS = re.compile(f"<frozen |(?!{_PACKAGES}){_PYTHON}")
# Generated code; and PyTorch, the bridge and an engine where they run from a checkout.
_OTHERS = re.compile(
    r"<(?!stdin>|console>|i?python-input)|.*[/\\](torchinductor_|inductor_cache[/\\])"
    r"|.*[/\\]c[a-z2-7]{51}\.py$"  # Inductor's, in a folder of any name
    r"|.*[/\\]torch[/\\](_\w+|nn|amp|autograd|distributed|export|fx|optim|utils)[/\\.]"
    r"|.*[/\\]otel_pt2[/\\](job|shared|desk[/\\]trial)[/\\]"
    r"|.*[/\\]otel_pt2[/\\](sources|runtime|trial|import_watch)[/\\.]"  # in older captures
    + "".join(rf"|.*[/\\]{e.name}[/\\]({e.subpackages})[/\\.]" for e in ENGINES.values())
)
_RESUME = re.compile(r"torch_dynamo_resume_in_(.+)_at_(\d+)$")


class Place(NamedTuple):
    file: str = ""
    line: int = 0

    @property
    def short(self) -> str:
        return (
            f"{short_path(self.file)}:{self.line}"
            if self.file and self.line
            else short_path(self.file)
        )


class Frame(NamedTuple):
    """One line of a function."""

    function: str
    file: str
    line: int

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)


class SourceLine(NamedTuple):
    """A line of the user's, with as much of its path and text as may leave the process."""

    function: str = ""
    file: str = ""
    line: int = 0
    text: str = ""

    @property
    def place(self) -> Place:
        return Place(self.file, self.line)


NOWHERE = SourceLine()


class Statement(NamedTuple):
    """A statement of the user's that has its lines to itself, and no text that is masked."""

    line: int = 0
    indent: str = ""
    end_line: int = 0
    end_column: int = 0
    text: str = ""  # on one line, without comments
    free_name: str = ""  # for a new variable: the file has it nowhere


def frames_of(stack: Iterable[FrameSummary]) -> list[Frame]:
    return [Frame(found.name, found.filename, found.lineno or 0) for found in stack]


def users_frame(stack: Sequence[Frame]) -> Frame | None:
    """The innermost one."""
    return next((frame for frame in reversed(stack) if is_users(frame.file)), None)


@functools.lru_cache(maxsize=4096)
def is_users(path: str) -> bool:
    path = path[:MAX_PATH_CHARS]
    return bool(path) and not _INSTALLED.match(path) and not _OTHERS.match(path)


@functools.lru_cache(maxsize=4096)
def is_pythons(path: str) -> bool:
    return _PYTHONS.match(path, 0, MAX_PATH_CHARS) is not None


def short_path(path: str) -> str:
    """Relative to the package folder or to the current folder, where it lies in one."""
    if installed := _INSTALLED.match(path, 0, MAX_PATH_CHARS):
        return path[installed.end() :]
    try:
        return path.removeprefix(os.path.join(os.getcwd(), ""))
    except OSError:  # expected: the job has deleted its working folder
        return path


def package_of(path: str) -> str:
    """The name of the installed package that holds that file, or ""."""
    name = short_path(path).replace("\\", "/").partition("/")[0].removesuffix(".py")
    return name if name.isidentifier() and not (is_users(path) or is_pythons(path)) else ""


def resumed_function(name: str) -> tuple[str, int]:
    """`Net.torch_dynamo_resume_in_forward_at_19` is `Net.forward`, from line 19."""
    line, name = 0, name[:MAX_NAME_CHARS]
    while match := _RESUME.search(name):
        name, line = name[: match.start()] + match[1], line or int(match[2])
    return name, line


def file_name(path: str) -> str:
    """A capture may be from a system with another separator."""
    return re.split(r"[/\\]", path)[-1]
