"""Fingerprints, `diff`, a changed cache key, and `explain`."""

import ast

import pytest

from otel_pt2.shared.diagnose.rules import all_rules
from tests.support import advice, jobs
from tests.support.handmade import Log

pytestmark = pytest.mark.slow

RESIZED = "0/0: tensor '{}' size mismatch at index 0. expected 2, actual 3"


def job(*statements, sizes=(2,)):
    head = ["import torch", "@torch.compile(backend='eager')", "def step(x):"]
    body = [f"    {each}" for each in ("x = x.sin()", *statements, "return x + 1")]
    return [*head, *body, f"[step(torch.ones(n)) for n in {sizes}]"]


def test_diff_gates_on_new_findings_wherever_the_code_has_moved(cli, tmp_path):
    printing = advice.run(tmp_path / "a" / "job.py", job("print()"))
    moved = advice.run(tmp_path / "b" / "job.py", ["", "", *job("x = x + 2", "print()")])
    resized = advice.run(tmp_path / "c" / "job.py", job(sizes=(2, 3)))

    def diff(after, gate):
        return cli("diff", printing.capture, after.capture, "--json", "--fail-on", gate)

    same, other = diff(moved, "findings"), diff(resized, "findings")
    assert (same.status, same.json["new_findings"], same.json["gone_findings"]) == (0, [], [])
    assert other.status == 1
    assert [each["rule"] for each in other.json["new_findings"]] == ["varying-shape"]
    assert [each["rule"] for each in other.json["gone_findings"]] == ["log-call"]
    assert diff(resized, "rule.varying-shape").status == 1
    assert diff(resized, "rule.log-call").status == 0
    assert diff(resized, "rule.no-such").status == 2


def test_a_changed_part_of_the_key_is_named_and_keeping_it_hits(cli, tmp_path):
    def run(dtype, *fix):
        lines = [
            "import torch",
            f"torch.set_default_dtype({dtype})",
            *fix,
            "torch.compile(lambda x: x @ x)(torch.ones(2, 2, dtype=torch.float32))",
        ]
        cache = {"TORCHINDUCTOR_CACHE_DIR": tmp_path / "cache", "TORCH_COMPILE_CACHE_KEY_TAG": ""}
        return advice.run(tmp_path / "job.py", lines, cache)

    first, second = run("torch.float32"), run("torch.float64")
    if jobs.TORCH < (2, 13):  # its key lacks the dtype
        assert (second.rules, second.counted("inductor", "fxgraph_cache_hit")) == ([], 1)
        return
    assert (first.rules, second.rules) == ([], ["cache-key-changed"])
    assert (first.summary["cache_was_empty"], second.summary["cache_was_empty"]) == (True, False)
    (cause,) = second.summary["causes"]
    assert "default_dtype (torch.float32 before, torch.float64 now)" in cause["subject"]
    third = run("torch.float16", "torch.set_default_dtype(torch.float32)")
    assert (third.rules, third.counted("inductor", "fxgraph_cache_hit")) == ([], 1)


@pytest.mark.parametrize("name", ["x'];import os;L['y", "x$(id)", "a,b"])
def test_a_name_from_a_log_never_becomes_code(name, summary, tmp_path):
    log = Log().compile("0/0", 1).compile("0/1", 1, reason=RESIZED.format(name))
    (cause,) = summary(log.save(tmp_path / "job.log"))["causes"]
    fix = cause["fix"]
    assert name not in str(fix["env"])
    code = ast.parse("\n".join([*fix["setup"], fix["edit"]]))
    assert not [node for node in ast.walk(code) if isinstance(node, ast.Import)]


def test_explain_shows_each_rule_and_the_manual_has_the_same(cli):
    listed = [line.split()[0] for line in cli("explain").stdout.splitlines()]
    assert sorted(listed) == sorted(rule.id for rule in all_rules())
    assert "unbacked" in cli("explain", "size-one").stdout
    misspelt = cli("explain", "varying-shapes")
    assert misspelt.status == 2 and "is it varying-shape?" in misspelt.stderr
    assert (
        cli("explain", "--markdown").stdout == (jobs.ROOT / "docs/reference/rules.md").read_text()
    )
