"""A finding points to where its fault was caused, and offers nothing that is seen to fail."""

import sys

import pytest

from otel_pt2.shared.model.code import is_users
from tests.support import advice

pytestmark = pytest.mark.slow


def run(folder, source):
    return advice.run(folder / "job.py", f"import functools, torch{source}".splitlines()).summary


@pytest.mark.parametrize(
    ("setter", "values", "told"),
    [
        ("set_num_threads", "1, 2", "num threads (1, 2)"),
        ("use_deterministic_algorithms", "False, True", "deterministic algorithms"),
    ],
)
def test_a_mode_is_blamed_on_the_line_that_sets_it(tmp_path, setter, values, told):
    source = f"""
step = torch.compile(lambda x: x.sin(), backend="eager")
for value in ({values}):
    torch.{setter}(value)
    step(torch.ones(2))"""
    (finding,) = run(tmp_path, source)["causes"]
    assert (finding["line"], finding["rule"]) == (4, "mode-change") and setter in finding["advice"]
    assert told in finding["subject"] or advice.jobs.TORCH < (2, 11)  # those log no values


TIMED = """
def counted(function):
    @functools.wraps(function)
    def with_count(*inputs):
        return function(*inputs)
    return with_count
torch._dynamo.config.recompile_limit = LIMIT
def a(x): return x + 1
def b(x): return x + 2
def c(x): return x + 3
def d(x): return x + 4
for each in [torch.compile(counted(f), backend="eager") for f in (a, b, c, d)]:
    each(torch.ones(2))"""


def test_functions_behind_one_wrapper_share_its_limit(tmp_path):
    (finding,) = run(tmp_path, TIMED.replace("LIMIT", "2"))["causes"]
    assert "with_count" in finding["title"] and finding["line"] == 3
    assert finding["subject"].startswith("a, b") and "recompile_limit" in finding["fix"]["setup"][1]


def test_below_the_limit_they_are_just_different_functions(tmp_path):
    summary = run(tmp_path, TIMED.replace("LIMIT", "8"))
    assert ([row["label"] for row in summary["compiles"]], summary["causes"]) == ([*"abcd"], [])


@pytest.mark.parametrize(
    ("use", "has_setting"),
    [
        ("if size > 2:", False),
        ("half = size / 2\n    while half > 9:", False),
        ("if x.ndim > 2:", True),
        ("if size is None:", True),
    ],
)
def test_no_setting_is_offered_where_a_branch_on_the_value_follows(tmp_path, use, has_setting):
    source = f"""
@torch.compile(backend="eager")
def step(x):
    size = x.sum().item()
    {use}
        x = x + 1
    return x * 2
step(torch.ones(2))"""
    (finding,) = run(tmp_path, source)["causes"]
    assert bool(finding["fix"]["env"]) == has_setting != ("branches" in finding["advice"])


@pytest.mark.parametrize(("rows", "is_short"), [((8, 8, 3, 8), True), ((3, 8, 5), False)])
def test_a_short_last_batch_is_named(tmp_path, rows, is_short):
    source = f"""
step = torch.compile(lambda x: x.sin(), backend="eager")
for rows in {rows}:
    step(torch.ones(rows, 4))"""
    (finding,) = run(tmp_path, source)["causes"]
    assert ("drop_last" in finding["advice"]) == is_short


@pytest.mark.parametrize(
    ("sizes", "rule"), [(3, None), (6, "varying-shape"), (10, "planned-sizes")]
)
def test_dynamic_false_is_never_overridden(tmp_path, sizes, rule):
    source = f"""
step = torch.compile(lambda x: x.sin(), backend="eager", dynamic=False)
for size in range({sizes}):
    step(torch.ones(size + 2))"""
    summary = run(tmp_path, source)
    assert [(row["rule"], row["saving"]) for row in summary["causes"]] == [(rule, None)] * bool(
        rule
    )
    pasted = summary["settings_to_paste"]
    assert not pasted["env"] and ("recompile_limit" in str(pasted["setup"])) == (sizes > 8)


def test_an_operator_without_a_fake_kernel_gets_its_cure_in_words(tmp_path):
    source = """
library = torch.library.Library("own", "DEF")
library.define("halve(Tensor x) -> Tensor")
library.impl("halve", lambda x: x / 2, "CPU")
torch.compile(lambda x: torch.ops.own.halve(x.sin()), backend="eager")(torch.ones(2))"""
    assert "register_fake" in run(tmp_path, source)["causes"][0]["advice"]


LAYERS = """
class Layer(torch.nn.Module):
    def forward(self, x):
        for _ in range(25):
            x = x.sin()
        BETWEEN
        return x.cos()
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.ModuleList(Layer() for _ in range(7))
    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x
torch.compile(Net(), backend="eager")(torch.ones(2))"""


def test_a_module_whose_forward_is_a_frame_is_counted(tmp_path):
    (module,) = run(tmp_path, LAYERS.replace("BETWEEN", "torch._dynamo.graph_break()"))["modules"]
    # On Python 3.10, the code after the break has neither a qualified name nor a `self`.
    operations = 26 if sys.version_info >= (3, 11) else 25
    assert (module["name"], module["operations"]) == ("Layer", operations)


def test_a_loop_inside_each_layer_is_not_counted_as_the_layers_loop(tmp_path):
    causes = run(tmp_path, LAYERS.replace("BETWEEN", "pass"))["causes"]
    assert [(cause["title"][-17:], cause["line"]) for cause in causes] == [("unrolled 25 times", 4)]


def test_inductors_code_is_not_the_users_in_a_folder_of_any_name():
    assert not is_users(f"/data/kept/kz/c{'kz2' * 17}.py") and is_users("/data/kept/kz/coder.py")
