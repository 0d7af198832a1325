"""Reading keys out of cache folders, which hold other models' entries and damaged ones too."""

import json
import pickle

import pytest

from otel_pt2.job.hooks import cache_folder
from otel_pt2.job.hooks.engines import vllm_keys
from otel_pt2.shared.model.code import is_users

KEY = {"gm": "graph", "example_inputs[0]": "2x2", "torch_version": "a", "inductor_config[x]": "1"}


def lines(**changed):
    key = KEY | {name.replace("_0", "[0]").replace("_x", "[x]"): v for name, v in changed.items()}
    return [f"[{value.encode().hex():0>16}] {name}: {value}" for name, value in key.items()]


class Trap:
    def __reduce__(self):
        return pytest.fail, ("an entry was unpickled",)


def search(folder, *entries):
    for number, entry in enumerate(entries):
        (own := folder / "ab" / f"key{number}").mkdir(parents=True)
        (own / "entry").write_bytes(
            entry if type(entry) is bytes else pickle.dumps([entry, Trap()])
        )
    found = cache_folder.FolderSearch().compare(1, 0, str(folder), lines(), [])
    return found and found.changes


@pytest.mark.parametrize(
    ("entry", "changes"),
    [
        (lines(inductor_config_x="2"), [("inductor_config[x]", 2, 1)]),
        (lines(torch_version="b", inductor_config_x="2"), [("torch_version", "", "")]),
        (lines(), None),
        (lines(gm="another", inductor_config_x="2"), None),
        (lines(example_inputs_0="3x3", inductor_config_x="2"), None),
    ],
)
def test_only_the_same_graph_with_the_same_inputs_explains_a_miss(tmp_path, entry, changes):
    damaged = [b"", b"\xff\xfe", pickle.dumps(lines(default_dtype="half"))[:-9]]
    assert search(tmp_path / "a [folder]", *damaged, entry) == changes


def test_the_nearest_entry_is_named(tmp_path):
    far, near = lines(inductor_config_x="2", threads="4"), lines(threads="4")
    assert search(tmp_path, far, near) == [("threads", 4, None)]


def test_it_reads_no_more_than_its_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(cache_folder, "MAX_BYTES", 10)
    assert search(tmp_path, lines(inductor_config_x="2")) is None


def vllm_key(model="small", layers=2, version="1", port=1, source="a", path="/m.py", fuse=False):
    config = {"version": version, "model": {"model": model, "hf_config": f"{layers} layers"}}
    inductor = [[["hash", "h"]], "torch", [["fuse", fuse]]]
    code = {"files": [{"path": path, "hash": source}]}
    key = {"env": {"PORT": port}, "config": config, "compiler": {"inductor": inductor}}
    return json.dumps(key | {"code": code})


@pytest.mark.parametrize(
    ("other", "names", "files"),
    [
        ({"port": 2}, ["PORT"], []),
        ({"fuse": True}, ["compiler.inductor.fuse"], []),
        ({"version": "2", "port": 2}, ["vllm_version"], []),
        ({"source": "b"}, [], ["/m.py"]),
        ({"path": "/old/m.py"}, ["the list of traced files"], []),
        ({"model": "/mnt/small"}, ["config.model.model"], []),
        ({"model": "large", "layers": 80}, [], []),
    ],
)
def test_a_vllm_key_is_held_against_the_same_models(tmp_path, other, names, files):
    for name, text in enumerate([vllm_key(**other), "{", "[]", "", vllm_key()]):
        (folder := tmp_path / "torch_compile_cache" / str(name) / "rank_0_0").mkdir(parents=True)
        (folder / vllm_keys.FILE).write_text(text)
    found = vllm_keys.compare(1, 0, str(folder))
    assert ([name for name, *_ in found.changes], list(found.files)) == (names, files)
    assert found.was_empty == (not names and not files)


@pytest.mark.parametrize(
    ("config", "name"),
    [
        (lambda n: {"additional": {"ZQ": {"deep": n}}}, "config.additional"),
        (lambda n: {"model": {"overrides": [["ZQ", n]]}}, "config.model.overrides"),
        (lambda n: {"model": {"pool": ["vllm.Pool", [["size", n]]]}}, "config.model.pool.size"),
        (
            lambda n: {"model": {"pool": ["vllm.Pool", [["by", [["ZQ", n]]]]]}},
            "config.model.pool.by",
        ),
    ],
)
def test_a_vllm_factor_is_named_by_vllms_fields_and_never_by_the_jobs_keys(tmp_path, config, name):
    for number in (731, 732):
        (folder := tmp_path / "torch_compile_cache" / str(number) / "rank_0_0").mkdir(parents=True)
        key = json.loads(vllm_key()) | {"config": config(number)}
        (folder / vllm_keys.FILE).write_text(json.dumps(key))
    ((found, was, _),) = vllm_keys.compare(1, 0, str(folder)).changes
    assert found == name and (was == 731) == name.endswith(".size")


def test_an_engines_checkout_is_not_the_users_code_but_a_folder_of_its_name_is():
    assert not is_users("/src/vllm/vllm/model_executor/models/llama.py")
    assert is_users("/home/me/vllm/serve.py")


def write_keys(root, *keys):
    for number, key in enumerate(keys):
        (folder := root / "torch_compile_cache" / str(number) / "rank_0_0").mkdir(parents=True)
        (folder / vllm_keys.FILE).write_text(json.dumps(key))
    return str(folder)


@pytest.mark.parametrize(
    ("other", "name"),
    [
        ({"config_hash": "b"}, "a flag or the model"),
        ({"code_hash": "b"}, "the traced source"),
        ({"env": {"PORT": 2}}, "PORT"),
    ],
)
def test_an_older_vllms_key_names_the_part_that_changed(tmp_path, other, name):
    key = {"env": {"PORT": 1}, "config_hash": "a", "code_hash": "a", "compiler_hash": "a"}
    found = vllm_keys.compare(1, 0, write_keys(tmp_path, key | other, key))
    assert [change[0] for change in found.changes] == [name]


def test_a_key_of_an_unknown_form_is_said(tmp_path, clean_process, caplog):
    assert vllm_keys.compare(1, 0, write_keys(tmp_path, {"factors": []})) is None
    assert "cannot be read" in caplog.text


@pytest.mark.parametrize(("saved", "is_empty"), [("own/rank_1_0", True), ("other/rank_0_0", False)])
def test_a_cache_with_a_model_under_another_key_is_not_empty(tmp_path, saved, is_empty):
    (tmp_path / saved).mkdir(parents=True)
    (tmp_path / saved / "model").touch()
    found = vllm_keys.look_around(1, 0, str(tmp_path / "own/rank_0_0/model"))
    assert (found.was_empty, found.is_unexplained) == (is_empty, not is_empty)
