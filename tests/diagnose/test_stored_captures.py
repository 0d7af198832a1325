"""What the rules find on a stored capture of each program. No job runs here."""

import ast
import builtins
import json
import textwrap
from pathlib import Path

import pytest

from otel_pt2.shared.diagnose import rules
from otel_pt2.shared.diagnose.rules import all_rules
from tests.support import advice, stored

MISTAKES, HEALTHY = advice.programs("reported", "made"), advice.programs("healthy")
# These need more than one run, a kill, vLLM, a GPU or seconds of work, and have own tests.
ELSEWHERE = {"cache-key-changed", "interrupted", "cudagraph-skip", "cudagraph-rerecord"}
ELSEWHERE |= {"uncached-tuning", "one-compile-worker", "remote-cache-error"}
ELSEWHERE |= {"cudagraph-sizes", "cudagraph-split", "other-cpu", "load-rejected", "call-refused"}
ELSEWHERE |= {"kernels-rebuilt", "load-probes-cpu", "warm-tracing", "cold-cache", "engine-helper"}
ELSEWHERE |= {"slow-compile"}


def test_every_subject_has_its_place_in_the_order():
    files = Path(rules.__file__).parent.glob("[a-z]*.py")
    subjects = {type(rule).__module__.rpartition(".")[2] for rule in all_rules()}
    assert subjects == {file.stem for file in files}


def test_every_rule_has_a_program():
    named = {name for p in MISTAKES + HEALTHY for name in p.says("Rule") + p.says("Expected")}
    assert {rule.id for rule in all_rules()} - ELSEWHERE == named


@pytest.mark.parametrize("program", MISTAKES + HEALTHY, ids=repr)
def test_a_program_gets_its_answer(program):
    program.assert_answered(stored.findings_on(program))


@pytest.mark.parametrize("program", MISTAKES + HEALTHY, ids=repr)
def test_the_findings_are_those_that_were_written_down(program):
    """After a change that is meant, run `python -m tests.support.stored`."""

    def rounded(text):  # the last digit of a sum depends on Python's version
        return json.loads(text, parse_float=lambda number: round(float(number), 7))

    found = json.dumps(stored.findings_on(program))
    assert rounded(found) == rounded(stored.findings_file_of(program).read_text())


def names_in(code, *contexts):
    tree = ast.parse(textwrap.dedent(code))
    assert tree.body
    found = {n.id for n in ast.walk(tree) if type(n) is ast.Name and type(n.ctx) in contexts}
    imports = (n.name.partition(".")[0] for n in ast.walk(tree) if type(n) is ast.alias)
    return found | set(imports if ast.Store in contexts else ())


def unknown_names(code, known):
    return names_in(code, ast.Load) - names_in(code, ast.Store) - known - set(dir(builtins))


@pytest.mark.parametrize("program", MISTAKES + HEALTHY, ids=repr)
def test_each_fix_is_a_setting_or_code_or_words(program):
    found = stored.findings_on(program)
    for finding in found["causes"] + found["expected"]:
        fix = finding["fix"]
        assert finding["advice"] and "``" not in finding["subject"]
        assert all(fix["env"].values()) and bool(fix["edit"]) == bool(fix["edits"])
        assert bool(fix["env"] or fix["setup"]) == ("The setting reaches" in finding["advice"])
        assert not fix["setup"] or not unknown_names("\n".join(fix["setup"]), set())
        for edit in fix["edits"]:
            replaced = "\n".join(program.lines[edit["line"] - 1 : edit["end_line"]])
            assert not unknown_names(fix["edit"], names_in(replaced, ast.Load))
            new = names_in(fix["edit"], ast.Store) - names_in(replaced, ast.Store)
            assert not new & names_in("\n".join(program.lines), ast.Load, ast.Store)
            assert fix["edit"].split() == edit["replacement"].split()
            ast.parse("\n".join(advice.edited(program.plain_lines, [edit])))


def test_some_programs_get_each_form():
    fixes = [cause["fix"] for each in MISTAKES for cause in stored.findings_on(each)["causes"]]
    assert all(sum(bool(fix[form]) for fix in fixes) >= 3 for form in ("env", "setup", "edits"))
