"""The `export` line is readable, and a shell and PyTorch both take it as it was meant."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_pt2.shared.model.findings import Fix
from otel_pt2.shared.summary.terminal import render_settings
from tests.support import advice

NAME = "TORCH_COMPILE_DYNAMIC_SOURCES"


def pasted(fix):
    shell = f"{render_settings(fix)}\nprintenv {NAME}"
    return subprocess.check_output(["sh", "-c", shell], text=True).removesuffix("\n")


@given(st.text("\\$`\"'![]a ;(", min_size=1, max_size=8))
def test_any_value_comes_through_a_shell_as_text(value):
    assert pasted(Fix({NAME: value})) == value


@pytest.mark.slow
@pytest.mark.parametrize("level", ["values", "none"])
@pytest.mark.thorough
def test_keys_with_an_apostrophe_a_space_or_a_comma_get_a_setting_that_works(tmp_path, level):
    lines = [
        "import torch",
        "KEYS = [\"user's\", 'two words', 'a,b']",
        "@torch.compile(backend='eager')",
        "def total(batch):",
        "    return sum(batch[key].sum() for key in KEYS)",
        "[total({key: torch.ones(n) for key in KEYS}) for n in (2, 3)]",
    ]
    before = advice.run(tmp_path / "a" / "job.py", lines, {"OTEL_PT2_REDACT": level})
    fix = Fix(before.summary["settings_to_paste"]["env"])
    assert "'\"'\"'" not in render_settings(fix)
    after = advice.run(tmp_path / "b" / "job.py", lines, {NAME: pasted(fix)})
    assert [each.counted("stats", "unique_graphs") for each in (before, after)] == [2, 1]
