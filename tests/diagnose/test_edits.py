"""The code that replaces a statement with `torch.compile`, in the shapes that people write."""

import pytest

from otel_pt2.shared.diagnose.compile_call import compile_call
from otel_pt2.shared.model.source_text import SourceFile
from tests.support import advice

KEEP, WHY = "compiler.disable", "  # keeps _orig_mod; its parts stay compiled"


def edited(source):
    """With the module's `head` compiled in its place, or None if no code is offered."""
    lines = source.splitlines(keepends=True)
    number = next(n for n, line in enumerate(lines, 1) if "compile(" in line)
    if not (call := compile_call("job.py", SourceFile(lines).statement(number))):
        return None
    (edit,) = call.replaced_by(call.in_place(f"{call.module}.head", ())).edits
    fields = {name: getattr(edit, name) for name in edit.__slots__}
    return "\n".join(filter(None, advice.edited(source.splitlines(), [fields])))


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("net = torch.compile(net)\n", f"net.head.compile()\nnet = torch.{KEEP}(net){WHY}"),
        ("net.compile(dynamic=a.b)", "net.head.compile(dynamic=a.b)"),
        (
            "é = th.compile(Net(3), **kw)  # why",
            f"é = Net(3)\né.head.compile(**kw)\né = th.{KEEP}(é){WHY}  # why",
        ),
        ('net.compile(mode="default")\r\n', "net.head.compile(mode='default')"),
        (
            "if fast:\n\t# note\n\tself.m = torch.compile(\n\t\tm,  # big\n\t)\nrun()\n",
            "if fast:\n\t# note\n\tself.m = m\n\tself.m.head.compile()\n"
            f"\tself.m = torch.{KEEP}(self.m){WHY}\nrun()",
        ),
    ],
)
def test_every_argument_and_all_around_it_is_kept(source, expected):
    assert edited(source) == expected


@pytest.mark.parametrize(
    "source",
    [
        "ddp = DDP(torch.compile(net))",
        "net = torch.compile(net) if fast else net",
        "if fast: net = torch.compile(net)",
        "a = 1; net = torch.compile(net)",
        "a = b = torch.compile(net)",
        "nets[next(ids)] = torch.compile(net)",
        "def build():\n    return torch.compile(net)",
        "net = torch.compile(model=net)",
        "net = torch.compile(*both)",
        "net = torch.compile(dynamic=True)(net)",
        "net = torch.compile(net, backend=make_backend())",  # each block would get its own
        "net = torch.compile(net, backend='a secret')",  # it would be masked
        "torch.compile(Net())",
        "net = compile(net)",  # the wrapper could not be kept
    ],
)
def test_no_code_is_offered_for_a_statement_that_does_more(source):
    assert edited(source + "\n") is None
