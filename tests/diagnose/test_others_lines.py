"""Where the line that breaks a graph, or the method that it calls, is not the user's."""

import textwrap

import pytest

from tests.support import advice

pytestmark = pytest.mark.slow

LIBRARY = """
    import logging, types

    def note(self, text):
        self.debug(text)

    log = logging.getLogger("shelf")
    {adds_the_method}

    def noted(x):
        log.note("here")
        return x.cos()

    def clipped(x):
        return x / 2 if x.sum() > 1 else x
"""
TO_THE_CLASS, TO_ONE_LOGGER = "logging.Logger.note = note", "log.note = types.MethodType(note, log)"


def program_with(folder, body, options="", adds_the_method=TO_THE_CLASS):
    packages = folder / "site-packages"
    packages.mkdir()
    (packages / "shelf.py").write_text(textwrap.dedent(LIBRARY.format(**locals())))
    (folder / "job.py").write_text(
        f'"""A job."""\nimport shelf, torch\n@torch.compile(backend="eager", {options})\n'
        f"def step(x):\n    x = x.sin()\n    {body}\n    return x + 1\nstep(torch.ones(2))\n"
    )
    return advice.Program(folder / "job.py", prelude=f"import sys; sys.path += [{str(packages)!r}]")


@pytest.mark.parametrize(
    ("body", "adds_the_method", "may_have_a_setting"),
    [
        ("x = shelf.noted(x)", TO_THE_CLASS, True),
        ("x = shelf.noted(x)", TO_ONE_LOGGER, True),
        ("shelf.log.note('here')", TO_THE_CLASS, False),  # nothing says who added it
    ],
)
@pytest.mark.thorough
def test_the_fix_for_an_added_log_method_runs(body, adds_the_method, may_have_a_setting, tmp_path):
    program = program_with(tmp_path, body, "", adds_the_method)
    (cause,) = program.run(tmp_path / "before").summary["causes"]
    assert cause["rule"] == "log-call" and (may_have_a_setting or not cause["fix"]["setup"])
    if cause["fix"]["setup"]:
        after = program.run_with(cause["fix"], tmp_path / "after")
        assert after.status == 0, after.stderr
        assert after.rules == ["log-call"] * (adds_the_method == TO_ONE_LOGGER)


def test_a_librarys_branch_under_fullgraph_is_not_the_users_to_rewrite(tmp_path):
    program = program_with(tmp_path, "x = shelf.clipped(x)", "fullgraph=True")
    (cause,) = program.run(tmp_path / "run").summary["causes"]
    assert (cause["source"], cause["origin"]) == ("x = shelf.clipped(x)", "shelf.py:15")
    assert "The line is in shelf" in cause["advice"] and "torch.where" not in cause["advice"]
