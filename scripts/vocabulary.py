"""Adds the words of the installed PyTorch's messages to `otel_pt2/shared/model/vocabulary.txt`.

Run it in the environment of each PyTorch that is taken on: `python scripts/vocabulary.py`.
Read the difference in git: every word there may leave a job at the default level of redaction.
"""

import ast
import builtins
import errno
import keyword
import os
import re
import textwrap
from pathlib import Path

import torch

from otel_pt2.shared.model import vocabulary

TORCH = Path(torch.__file__).parent
COMPILER = (
    *("_dynamo", "_export", "_functorch", "_higher_order_ops", "_inductor", "export", "fx"),
    *("_decomp", "_library", "_meta_registrations.py", "_prims_common", "_refs", "_subclasses"),
    *("compiler", "nn/functional.py", "nn/modules"),
)
# Files that put their messages together in many steps, or that list the values of settings.
ALL_MESSAGES = ("config", "_config", "exc", "graph_break_hints", "guards", "source", "trace_rules")
ALL_MESSAGES += ("convert_frame", "symbolic_convert", "symbolic_shapes")
# What is raised, reported or assigned under such a name is a message.
SAYS = re.compile(
    r"(?i)unimplemented|check|error|exception|reason|hint|msg|message|expla|bypass|skip|fail|warn"
)


def strings_in(node):
    return [n.value for n in ast.walk(node) if type(n) is ast.Constant and type(n.value) is str]


def messages_in(path):
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None  # a docstring
    if path.stem in ALL_MESSAGES:
        yield from strings_in(tree)
    for node in ast.walk(tree):
        about = [getattr(node, "func", None), getattr(node, "target", None)]
        about += getattr(node, "targets", ())
        is_message = any(each and SAYS.search(ast.unparse(each)[-40:]) for each in about)
        if is_message or isinstance(node, ast.Raise):
            yield from (text for text in strings_in(node) if len(text) < 1000)


def texts():
    for part in (TORCH / name for name in COMPILER):
        for path in [part] if part.is_file() else part.rglob("*.py"):
            if "examples" not in path.parts:
                yield from messages_in(path)
    module, optimizer = torch.nn.Module(), torch.optim.Adam([torch.ones(1)])
    named = builtins, torch, torch.Tensor, torch.nn, torch.nn.functional, module, optimizer, ast
    for holder in (*named, texts, texts.__code__, torch._C.DispatchKey, torch._dynamo.variables):
        yield from dir(holder)
    yield from (*keyword.kwlist, *optimizer.defaults, *map(os.strerror, errno.errorcode))


if __name__ == "__main__":
    words = {part for text in texts() for part in vocabulary.parts_of(text) if part.isalpha()}
    words |= set(vocabulary.FILE.read_text().split())
    vocabulary.FILE.write_text(textwrap.fill(" ".join(sorted(words)), 100) + "\n")
    print(f"{len(words):,} words")
