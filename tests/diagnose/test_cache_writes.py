"""What a first start says of its cache, held against what is on the disk afterwards."""

import os

import pytest

from tests.support import advice

pytestmark = pytest.mark.slow

# A matrix product needs no C++ kernel, so these compile quickly.
START = """
import os, torch, torch._dynamo, torch._inductor.config
torch._inductor.config.cpp.vec_isa_ok = False
torch._inductor.runtime.cache_dir_utils.cache_dir()  # as importing Dynamo does
"""
PRODUCT = """
weight = torch.ones(4, 4, requires_grad=True)
product = torch.compile(lambda x: x @ weight)
"""
INFERS = PRODUCT + "with torch.no_grad():\n    product(torch.ones(4, 4))"
FULL_DISK = """
import torch._inductor.codecache as cache
write = cache.write_atomic
def write_atomic(path, *more, **named):
    if "fxgraph" in path:
        raise OSError(28, "No space left on device")
    write(path, *more, **named)
cache.write_atomic = write_atomic
"""


def start(folder, source, **env):
    env = {"TORCHINDUCTOR_CACHE_DIR": folder / "cache"} | env
    summary = advice.run(folder / "job.py", (START + source).splitlines(), env).summary
    return summary, [row["title"] for row in summary["causes"] + summary["suggested"]]


def entries(folder, cache):
    return list(folder.glob(f"cache/{cache}/**/*/*"))


@pytest.mark.parametrize("source", [INFERS, PRODUCT + "product(torch.ones(4, 4)).sum().backward()"])
def test_a_start_that_saves_all_has_no_finding(tmp_path, source):
    summary, titles = start(tmp_path, source)
    assert entries(tmp_path, "aotautograd") and titles == []
    assert (summary["cache_folder"], summary["cache_is_temporary"]) == (f"{tmp_path}/cache", False)


def test_a_graph_whose_backward_never_ran_is_not_saved(tmp_path):
    _, (title,) = start(tmp_path, PRODUCT + "product(torch.ones(4, 4))")
    assert not entries(tmp_path, "aotautograd") and "backward never ran" in title


def test_an_entry_that_could_not_be_written_is_told(tmp_path):
    _, (title,) = start(tmp_path, FULL_DISK + INFERS)
    assert not any(map(os.path.isfile, entries(tmp_path, "fxgraph")))
    assert "could not be written" in title


@pytest.mark.parametrize("is_assigned", [False, True])
def test_a_folder_that_the_script_names_in_vain_is_a_finding(tmp_path, is_assigned):
    name, kept = "'TORCHINDUCTOR_CACHE_DIR'", repr(f"{tmp_path}/cache")
    line = (
        f"os.environ[{name}] = {kept}" if is_assigned else f"os.environ.setdefault({name}, {kept})"
    )
    summary, _ = start(tmp_path, line + INFERS, TORCHINDUCTOR_CACHE_DIR=None, TMPDIR=tmp_path)
    assert bool(entries(tmp_path, "fxgraph")) == is_assigned != summary["cache_is_temporary"]
    assert [row["line"] for row in summary["causes"]] == ([] if is_assigned else [5])


@pytest.mark.thorough
def test_a_folder_that_differs_at_each_start_is_found_at_the_second(tmp_path):
    line = f"os.environ['TORCHINDUCTOR_CACHE_DIR'] = f'{tmp_path}/cache/{{os.getpid()}}'"
    tag = {"TORCH_COMPILE_CACHE_KEY_TAG": "the same"}
    first, second = (start(tmp_path, line + INFERS, **tag)[0]["causes"] for _ in range(2))
    assert (first, [(row["rule"], row["line"]) for row in second]) == ([], [("cold-cache", 5)])
