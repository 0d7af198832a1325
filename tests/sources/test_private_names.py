"""What this PyTorch has moved or reworded, of all that the bridge relies on. Each id names one."""

import ast
import functools
import re
from pathlib import Path

import pytest
import torch

from otel_pt2.desk.doctor.probe import is_present
from otel_pt2.job.hooks.table import HOOKS
from otel_pt2.shared.facts.cudagraphs import CAUSES, SKIP_KINDS
from otel_pt2.shared.model import stages
from tests.support import jobs

NAMES = [name for hook in HOOKS for name in (*hook.wraps, *hook.reads)]
# The bridge times some itself, and a major phase is missed by the tests of real compiles.
PHASES = {*stages.ROOT_KINDS, *stages.PASS_GROUPS, stages.CACHE_HIT, stages.CUDAGRAPH_RECORD}
PHASES -= {stages.NON_STRICT_EXPORT, stages.LOAD, stages.ENGINE_COMPILE}
PHASES |= {stages.KERNEL_IN_PROCESS}
SINCE = {"fullgraph_capture": (2, 9), "no_gpu": (2, 16)}


@functools.cache
def compilers_source():
    folder = Path(torch.__file__).parent
    paths = [
        p for part in ("_dynamo", "_functorch", "_inductor") for p in (folder / part).rglob("*.py")
    ]
    return "".join(path.read_text() for path in paths)


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith("?")])
def test_a_private_name_is_there(name):
    assert is_present(name)


@pytest.mark.parametrize("name", ["torch._dynamo.utils:gone", "torch._guards:Guard.gone", "gone:a"])
def test_one_that_is_gone_is_not(name):
    assert not is_present(name.replace("gone", "gone_since"))


@pytest.mark.parametrize("phase", sorted(p for p in PHASES if SINCE.get(p, ()) <= jobs.TORCH))
def test_a_phase_still_has_its_name(phase):
    assert f'"{phase}"' in compilers_source()


@pytest.mark.parametrize("kind", [k for k in SKIP_KINDS | CAUSES if SINCE.get(k, ()) <= jobs.TORCH])
def test_a_reason_that_only_a_gpu_gives_still_has_its_wording(kind):
    assert re.search((SKIP_KINDS | CAUSES)[kind], compilers_source())


def test_the_table_has_each_private_name_that_the_hooks_spell():
    listed = set(re.findall(r"\w+", " ".join(NAMES)))
    trees = [ast.parse(p.read_text()) for p in (jobs.ROOT / "otel_pt2/job/hooks").glob("*.py")]
    nodes = [node for tree in trees for node in ast.walk(tree)]
    texts = {node.value for node in nodes if isinstance(node, ast.Constant)}
    others = {
        node.attr
        for node in nodes
        if isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "sys")
    }
    private = {name for name in texts | others if re.fullmatch(r"_[a-z]\w+[a-z]", str(name))}
    not_pytorchs = {"_wants", "_is_gil_enabled", "_bootstrap", "_register_atexit"}
    assert len(private) > 10 and private - listed <= not_pytorchs
