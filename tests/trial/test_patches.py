"""A patch, applied by the real `patch`, gives exactly the bytes that were measured."""

import subprocess

import pytest

from otel_pt2.desk.trial.candidates import RULES_ON_SIZES
from otel_pt2.desk.trial.rivals import CompileSite
from otel_pt2.desk.trial.variant import CannotApplyError, Variant, patched
from otel_pt2.shared.diagnose.rules import all_rules
from otel_pt2.shared.model.code import Place
from otel_pt2.shared.model.findings import Edit, Fix

SOURCE = '# A job\nimport torch\nname = "café"; net = torch.compile(net)'
EDITED = '# A job\nimport torch\nprint(1)\nname = "café"; net = net\nnet.compile()'
FORMS = {
    "plain": lambda text: f"{text}\n".encode(),
    "no last newline": str.encode,
    "CRLF": lambda text: f"{text}\n".replace("\n", "\r\n").encode(),
    "BOM": lambda text: f"{text}\n".encode("utf-8-sig"),
    "Latin-1": lambda text: f"{text}\n".replace("# A job", "# coding: latin-1").encode("latin-1"),
}


def apply_patch(variant, folder):
    command = ["patch", "-p1", "-d", variant.patch_folder(folder)]
    subprocess.run(command, input=variant.patch(folder), check=True, capture_output=True)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("name", ["job.py", "my jobs/é.py", "../beside.py"])
def test_a_file_keeps_its_form(tmp_path, form, name):
    folder = tmp_path / "work"
    (folder / "my jobs").mkdir(parents=True)
    path = folder / name
    path.write_bytes(FORMS[form](SOURCE))
    edit = Edit(str(path), 3, 21, 3, 39, "net\nnet.compile()")
    fix = Fix(setup=("import torch", "print(1)"), edits=(edit,))
    variant = Variant().with_fix(fix, Place(str(path), 3))
    assert path.read_bytes() == FORMS[form](SOURCE)
    apply_patch(variant, folder)
    assert path.read_bytes() == FORMS[form](EDITED) == variant.files[str(path.resolve())]


@pytest.mark.parametrize(
    "expected",
    [
        "import os\nos.environ['A'] = '1'\n+import torch._dynamo\n+S\nlib.train()  # here\n",
        "import torch\nload_dotenv()\n+S\n@torch.compile  # here\ndef f(): ...\n",
        "import torch\ndef main():\n\ttorch.seed(); set_up()\n+\tS\n\tf = c(\n\t\tf)  # here\n",
        "import torch as th\nif main:\n  set_up()\n+  import torch._dynamo\n+  S\n  c(f)  # here\n",
        "import torch\n+S\nclass Net:\n  @torch.compile  # here\n  def f(): ...\n",
        "import torch\n+S\nfor b in net:\n  b.compile()  # here\n",
        "import torch\n+S\nif a: pass\nelif c(f): pass  # here\n",
        "import torch\ntry: a()\nexcept E:\n  set_up()\n+  S\n  c(f)  # here\n",
    ],
)
def test_a_setting_goes_just_above_the_line_that_compiles(tmp_path, expected):
    lines = [line for line in expected.splitlines(keepends=True) if not line.startswith("+")]
    (path := tmp_path / "job.py").write_text("".join(lines))
    site = Place(str(path), next(n for n, line in enumerate(lines, 1) if "# here" in line))
    variant = Variant().with_fix(Fix(setup=("import torch._dynamo", "S")), site)
    assert variant.files[str(path)].decode() == expected.replace("+", "")


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("options", [[], ["--no-prefix"]])
def test_a_patch_from_git_gives_the_users_own_bytes(tmp_path, monkeypatch, form, ending, options):
    def git(*words):
        return subprocess.run(["git", *words], check=True, capture_output=True).stdout

    monkeypatch.chdir(tmp_path)
    job, new = tmp_path / "my é.py", tmp_path / "new.yaml"
    job.write_bytes(FORMS[form](SOURCE))
    git("init"), git("add", ".")
    job.write_bytes(FORMS[form](EDITED))
    new.write_text("a: 1\n")
    git("add", "--intent-to-add", new)
    patch = git("diff", *options).replace(b"\r\n", b"\n").replace(b"\n", ending)
    with pytest.raises(CannotApplyError, match="applied already"):
        patched(Variant(), patch)
    job.write_bytes(FORMS[form](SOURCE))
    new.unlink()
    assert patched(Variant(), patch).files == {str(job): FORMS[form](EDITED), str(new): b"a: 1\n"}
    assert job.read_bytes() == FORMS[form](SOURCE) and not new.exists()


@pytest.mark.parametrize(
    ("name", "line", "reason"),
    [
        ("job.py", 9, "has changed"),
        ("job.py", 1, "does not fit"),
        ("gone.py", 1, "cannot read"),
        ("broken.py", 1, "no longer valid Python"),
    ],
)
def test_an_edit_that_does_not_apply_says_why(tmp_path, name, line, reason):
    (tmp_path / "job.py").write_text("x = 1\n")
    (tmp_path / "broken.py").write_bytes(b"x = (\xe9\n")
    with pytest.raises(CannotApplyError, match=reason):
        Variant().with_fix(Fix(edits=(Edit(str(tmp_path / name), line, 0, line, 1, "("),)))


def test_a_list_keeps_the_users_own_entries(monkeypatch):
    name = "TORCH_COMPILE_DYNAMIC_SOURCES"
    monkeypatch.setenv(name, "L['mine']")
    variant = Variant().with_fix(Fix({name: "L['x']"}))
    assert set(variant.variables[name].split(",")) == {"L['mine']", "L['x']"}


def test_a_variable_that_is_no_list_keeps_its_value():
    assert Variant().with_fix(Fix({"SIZES": "1,1, $(x)"})).variables == {"SIZES": "1,1, $(x)"}


def with_rival(tmp_path, source, line, make):
    (path := tmp_path / "job.py").write_text(source)
    fix = make(CompileSite(Variant(), Place(str(path), line)))
    return "".join(Variant().with_fix(fix, Place(str(path), line)).lines_of(str(path)))


@pytest.mark.parametrize(
    ("source", "static"),
    [
        ("f = torch.compile(f)", "f = torch.compile(f, dynamic=False)"),
        ("f = compile(f, mode='é',\n)", "f = compile(f, mode='é', dynamic=False,\n)"),
        ("f = torch.compile(f, dynamic=True)", "f = torch.compile(f, dynamic=False)"),
        ("net.compile()", "net.compile(dynamic=False)"),
        ("@torch.compile\ndef f(): ...", "@torch.compile(dynamic=False)\ndef f(): ..."),
    ],
)
def test_static_sizes_are_spelled_in_the_call(tmp_path, source, static):
    assert with_rival(tmp_path, source, 1, lambda site: site.with_dynamic(False)) == static


@pytest.mark.parametrize("source", ["f = torch.compile(f, **options)", "trainer.train()"])
def test_static_sizes_are_a_setting_where_the_call_is_out_of_sight(tmp_path, source):
    edited = with_rival(tmp_path, source, 1, lambda site: site.with_dynamic(False))
    assert edited.endswith(f"automatic_dynamic_shapes = False\n{source}")


@pytest.mark.parametrize(
    ("loop", "whole"),
    [
        ("for b in net.layers:\n    b.compile(mode=m)", "net.compile(mode=m)"),
        ("for i, b in enumerate(net.h):\n    net.h[i] = torch.compile(b)", None),
        ("for b in net.layers:\n    b.compile()\n    shard(b)", None),
        ("for b in net.body.modules():\n    b.compile()", "net.compile()"),
        ("for b in net.layers[1:]:\n    b.compile()", "net.compile()"),
        ("for b in blocks:\n    b.compile()", None),
        ("for b in blocks[: args.depth]:\n    b.compile()", None),
        ("for b in net if args.regional else [net]:\n    b.compile()", None),
        ("for b in itertools.chain(first, second):\n    b.compile()", None),
    ],
)
def test_the_whole_model_replaces_only_a_loop_that_does_nothing_else(tmp_path, loop, whole):
    assert with_rival(tmp_path, loop, 2, CompileSite.whole_model) == (whole or loop)


def test_a_rival_does_not_undo_a_kept_fix(tmp_path):
    (path := tmp_path / "job.py").write_text("net.compile()\n")
    edit = Edit(str(path), 1, 0, 1, 13, "for b in net.modules():\n    b.compile()")
    variant = Variant().with_fix(Fix(edits=(edit,)))
    assert not CompileSite(variant, Place(str(path), 2)).whole_model()


@pytest.mark.parametrize("source", ["f = torch.compile(f)", "f = torch.compile(f, **options)"])
@pytest.mark.parametrize("dynamic", [False, True])
def test_sizes_from_a_fix_are_told_from_the_users_own(tmp_path, source, dynamic):
    own = with_rival(tmp_path, source, 1, lambda site: site.with_dynamic(dynamic))
    path = tmp_path / "job.py"
    place = Place(str(path), 1)
    fixed = Variant().with_fix(CompileSite(Variant(), place).with_dynamic(dynamic), place)
    assert CompileSite(fixed, place).was_given(dynamic=dynamic)
    assert not CompileSite(fixed, place).was_given(dynamic=not dynamic)
    path.write_text(own)
    assert not CompileSite(Variant(), place).was_given(dynamic=dynamic)


def test_the_rules_that_have_rivals_exist():
    assert set(RULES_ON_SIZES) <= {rule.id for rule in all_rules()}
