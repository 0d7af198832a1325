import json

import pytest

from tests.support import jobs
from tests.support.handmade import START, Log

pytestmark = pytest.mark.slow

PROGRAM = """\
import torch
{setting}

@torch.compile
def project(x, weight):
    y = x @ weight  # library calls, so no C++ kernel is built
    {extra}
    return y @ weight


project(torch.ones({rows}, 4), torch.ones(4, 4))
"""
UNCHANGED = {"setting": "", "extra": "", "rows": 4}
VERSIONS = {
    "cold": {},
    "warm": {},
    "setting": {"setting": "import torch._inductor.config as c; c.epilogue_fusion = False"},
    "break": {"extra": "print(end='')"},
    "rows": {"rows": 8},
    "product": {"extra": "y = y @ weight"},
}
RESIZED = "0/0: tensor 'x' size mismatch at index 0. expected 2, actual 3"


@pytest.fixture(scope="module")
def recordings(shared_folder):
    """The versions of one program, run one after another on one cache."""
    found = {}
    for name, changes in VERSIONS.items():
        folder = shared_folder / "diff" / name
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "job.py").exists():
            jobs.script(folder, PROGRAM.format(**{**UNCHANGED, **changes}))
        cache = {
            "TORCHINDUCTOR_CACHE_DIR": folder.parent / "cache",
            "TORCH_COMPILE_CACHE_KEY_TAG": "",
        }
        found[name] = jobs.record_once(folder, ["job.py"], cache)
        assert found[name].status == 0, found[name].stderr
    return found


@pytest.fixture(params=["capture", "trace"])
def diff(request, recordings, cli):
    def compare(before, after, *words):
        return cli(
            "diff", *(getattr(recordings[n], request.param) for n in (before, after)), *words
        )

    return compare


def test_cold_against_warm_names_the_cache(diff):
    assert "The cache was cold before and warm after" in diff("cold", "warm").stdout
    found = diff("warm", "cold", "--json").json
    assert [(m["cache"], m["why"]) for m in found["new_cache_misses"]] == [
        ("aot_autograd", "same_key")
    ]
    assert found["settings"] == []


@pytest.mark.thorough
def test_two_partly_warm_runs_are_not_like_for_like(tmp_path, cli):
    again = "for n in {}: torch._dynamo.reset(); project(torch.ones(n, 4), torch.ones(4, 4))"
    cache = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "cache", "TORCH_COMPILE_CACHE_KEY_TAG": ""}
    captures = []
    for name, sizes in {"before": [4], "after": [4, 8]}.items():
        (folder := tmp_path / name).mkdir()
        jobs.script(folder, PROGRAM.format(**UNCHANGED) + again.format(sizes))
        captures.append(jobs.record_once(folder, ["job.py"], cache).capture)
    assert "The cache served 1 compile before and 2 after" in cli("diff", *captures).stdout
    assert not cli("diff", "--json", captures[1], captures[1]).json["warnings"]


def test_a_changed_setting_is_named_with_the_part_of_the_key(diff):
    found = diff("cold", "setting", "--json").json
    assert [(s["name"], s["after"]) for s in found["settings"]] == [
        ("inductor.epilogue_fusion", ["False"])
    ]
    assert {(m["cache"], *m["changed_parts"]) for m in found["new_cache_misses"]} == {
        ("aot_autograd", "config"),
        ("fx_graph", "config"),
    }
    against_warm = diff("warm", "setting").stdout
    assert "inductor.epilogue_fusion: " in against_warm
    assert "1 miss in aot_autograd; the key's config changed" in against_warm


@pytest.mark.parametrize(("version", "part"), [("rows", "inputs"), ("product", "graph")])
def test_a_warm_run_is_enough_to_name_the_part_of_the_key(diff, version, part):
    (miss,) = diff("warm", version, "--json").json["new_cache_misses"]
    assert part in miss["changed_parts"] and "system" not in miss["changed_parts"]


def test_an_added_graph_break_is_named_by_its_line(diff):
    line = PROGRAM.splitlines().index("    {extra}") + 1
    result = diff("cold", "break", "--fail-on", "graph_breaks")
    assert result.status == 1
    assert f"job.py:{line}: " in result.stdout.partition("New graph breaks\n")[2].splitlines()[0]
    functions = diff("cold", "break", "--json").json["functions"]
    (function,) = [each for each in functions if each["label"] == "project"]
    assert (function["compiles_before"], function["compiles_after"]) == (1, 2)
    assert diff("break", "cold", "--fail-on", "graph_breaks").status == 0


def test_a_run_against_itself_passes_every_rule(diff):
    rules = [
        "time>+0%",
        "stage.inductor>+0",
        "compiles",
        "recompiles",
        "graph_breaks",
        "cache_misses",
    ]
    result = diff("break", "break", "--json", *(f"--fail-on={rule}" for rule in rules))
    lists = ("warnings", "new_recompiles", "new_graph_breaks", "settings", "new_cache_misses")
    assert result.status == 0 and not any(result.json[name] for name in lists)


def test_a_capture_matches_the_log_of_the_same_run(recordings, cli):
    found = cli("diff", "--json", recordings["break"].capture, recordings["break"].trace).json
    assert not any(change["beyond_noise"] for change in found["totals"] + found["functions"])
    assert not found["new_graph_breaks"] and not found["new_cache_misses"]


def test_only_captures_have_cpu_time(recordings, cli):
    cold = recordings["cold"]
    assert cli("diff", cold.capture, cold.capture, "--fail-on", "cpu>0").status == 1
    result = cli("diff", cold.trace, cold.trace, "--fail-on", "cpu")
    assert result.status == 2 and "only a capture has CPU time" in result.stderr


@pytest.fixture
def compare(cli, tmp_path):
    def logs(before, after, *words):
        return cli("diff", before.save(tmp_path / "before"), after.save(tmp_path / "after"), *words)

    return logs


def test_settings_that_differ_in_every_run_are_no_change(compare):
    def log(folder, threads, fusion):
        dump = {"xpu.cutlass_dir": folder, "compile_threads": threads, "epilogue_fusion": fusion}
        return Log().compile("0/0", 1, inductor_config=json.dumps(dump))

    found = compare(log("/a", 2, True), log("/b", 8, False), "--json").json
    assert [each["name"] for each in found["settings"]] == ["inductor.epilogue_fusion"]


def test_functions_and_breaks_match_though_ids_lines_and_folders_moved(compare):
    before = Log().compile("0/0", 1, code=("f", "/a/m.py", 5), breaks_at=("/a/m.py", 6, "Odd call"))
    before.compile("1/0", 2, code=("g", "/a/m.py", 20))
    after = Log().compile("0/0", 9, code=("g", "/b/m.py", 23), breaks_at=("/b/m.py", 24, "Print"))
    after.compile("0/1", 1, code=("g", "/b/m.py", 23), reason=RESIZED)
    after.compile("1/0", 1, code=("f", "/b/m.py", 8), breaks_at=("/b/m.py", 9, "Odd call"))
    found = compare(before, after, "--json").json
    assert [
        (f["label"], f["seconds_before"], f["seconds_after"], f["beyond_noise"])
        for f in found["functions"]
    ] == [
        ("g", 2, 10, True),
        ("f", 1, 1, False),
    ]
    assert ([row["line"] for row in found["new_graph_breaks"]], found["fixed_graph_breaks"]) == (
        [24],
        [],
    )
    assert [(row["label"], row["cause"]) for row in found["new_recompiles"]] == [("g", "shape")]


@pytest.mark.parametrize(
    ("rule", "before", "after", "status"),
    [
        ("time", 10, 19, 0),
        ("time", 10, 21, 1),
        ("time", 0.1, 0.5, 0),
        ("time", 21, 10, 0),
        ("time>+50%", 10, 15, 0),
        ("time > +50%", 10, 16, 1),
        ("time>+2s", 10, 12, 0),
        ("time>+2", 10, 12.5, 1),
        ("time>9", 10, 10, 1),
        ("stage.dynamo>+10%", 10, 12, 1),
        ("stage.inductor", 10, 99, 0),
        ("compiles>1", 1, 1, 0),
        ("compiles>0", 1, 1, 1),
    ],
)
def test_rules(rule, before, after, status, compare):
    result = compare(Log().compile("0/0", before), Log().compile("0/0", after), "--fail-on", rule)
    assert result.status == status
    assert f"{'FAILED' if status else 'passed'}  {rule}" in result.stdout


@pytest.mark.parametrize(
    ("rule", "words"),
    [
        ("speed>1", "the figures are"),
        ("stage.nope", "the figures are"),
        ("time<3", "write NAME"),
        ("time>50%", "'time>+50%'"),
        ("recompiles>+2s", "a count, not a time"),
    ],
)
def test_a_bad_rule(rule, words, cli):
    result = cli("diff", "unread", "unread", "--fail-on", rule)
    assert result.status == 2 and words in result.stderr


def test_of_several_runs_the_latest_counts(cli, tmp_path):
    Log(pid=1).compile("0/0", 1).save(tmp_path / "runs" / "b.log")
    latest = Log(pid=2, start=START + 99).compile("0/0", 50).save(tmp_path / "runs" / "a.log")
    result = cli("diff", tmp_path / "runs", latest, "--fail-on", "time>+0")
    assert result.status == 0 and "holds 2 runs; using the latest" in result.stderr


def test_a_run_without_compiles_passes_no_gate(compare):
    empty = Log()
    empty.artifact("torch_version", "{}")
    result = compare(Log().compile("0/0", 1), empty, "--fail-on", "time")
    assert result.status == 2 and "holds no compile" in result.stderr
