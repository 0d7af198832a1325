"""The page in Chromium: what it says first."""

import json
import linecache
import os
import re
import subprocess
import time

import pytest
from playwright.sync_api import expect

from otel_pt2.desk.own_source import OwnSource
from otel_pt2.desk.page.data import page_data
from tests.support import jobs

pytestmark = pytest.mark.slow

JOB = '''\
import torch

class Block(torch.nn.Module):
    def forward(self, x):
        return x.sin().cos()

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.a, self.b = Block(), Block()

    def forward(self, x):
        """It takes
        hunter1 </pre><img src=x>
        """
        y = x * 2
        self.label = "hunter2"
        return self.b(self.a(y))

net = torch.compile(Net(), backend="eager")
for size in (4, 5):
    net(torch.ones(size))

@torch.compile(backend="eager")
def step(module, x):
    return module(x)

dropout = torch.nn.Dropout()
for is_training in (True, False):
    step(dropout.train(is_training), torch.ones(2))
'''


@pytest.fixture(scope="module")
def job(shared_folder):
    folder = shared_folder / "page_job"
    folder.mkdir(exist_ok=True)
    recording = jobs.record_once(folder, [jobs.script(folder, JOB)])
    assert recording.status == 0, recording.stderr
    return recording


def test_it_leads_with_the_line_the_culprit_and_a_fix_to_copy(show, job):
    page = show(job.capture)
    finding = page.locator("#causes > .findings > li")
    expect(finding.locator(".own")).to_have_text("16y = x * 2")
    expect(finding.locator(".line").last).to_have_text("18return self.b(self.a(y))")
    expect(finding.locator(".culprit")).to_contain_text("dimension 0 of x (4, 5)")
    button = finding.get_by_role("button")
    expect(button).to_be_in_viewport()
    button.click()
    expect(button).to_have_text("Copied")
    pasted = page.evaluate("navigator.clipboard.readText()")
    shell = ["sh", "-c", f"{pasted}\nprintenv TORCH_COMPILE_DYNAMIC_SOURCES"]
    assert subprocess.check_output(shell, text=True).startswith("L['x']")


def test_what_is_expected_is_folded_below(show, job):
    page = show(job.capture)
    expect(page.locator("#expected h3")).to_be_hidden()
    page.get_by_text("Expected, with nothing to fix (1)").click()
    expect(page.locator("#expected h3")).to_contain_text("step", use_inner_text=True)


def test_an_accepted_finding_is_apart_and_pytorchs_hints_are_marked(show, tmp_path):
    source = """
        import torch

        @torch.compile(backend="eager")
        def noisy(x):
            print(x.sin())  # otel-pt2: accept[log-call] we <i>want</i> it
            return x.cos()

        @torch.compile(backend="eager")
        def sparse(x):
            return x.sin().to_sparse().to_dense().cos()

        noisy(torch.ones(2)), sparse(torch.ones(2))
    """
    page = show(jobs.record(tmp_path, [jobs.script(tmp_path, source)]).capture)
    finding = page.locator("#causes > .findings > li")
    expect(finding).to_have_count(1)
    expect(finding).to_contain_text(re.compile("not checked for your job.*move sparse tensor"))
    page.get_by_text("Accepted (1)").click()
    expect(page.locator("#accepted")).to_contain_text("Accepted: we <i>want</i> it")
    expect(page.locator("#accepted").get_by_role("button")).to_have_count(0)


@pytest.mark.parametrize(
    ("level", "flags", "lines", "is_shown"),
    [
        ("", [], 5, False),
        ("", ["--show-source"], 5, True),
        ("none", [], 5, True),
        ("values", [], 5, False),
        ("all", [], 1, False),
    ],
)
def test_the_lines_around_are_masked_unless_the_page_says_otherwise_at_its_top(
    level, flags, lines, is_shown, show, job, monkeypatch
):
    if level:
        monkeypatch.setenv("OTEL_PT2_REDACT", level)
    page = show(job.capture, *flags)
    expect(page.locator("#causes > .findings .line")).to_have_count(lines)
    assert [secret in page.content() for secret in ("hunter1", "hunter2")] == [is_shown] * 2
    expect(page.locator("#report > #unmasked:first-child")).to_have_count(int(is_shown))
    assert ("Strings are masked" in page.inner_text("body")) != is_shown
    expect(page.locator("img")).to_have_count(0)


def test_a_file_that_is_not_as_the_job_saw_it_is_not_quoted(tmp_path, clean_process):
    for name in ("job.py", "secrets.txt"):
        (tmp_path / name).write_text("a = 1\nb = 2\n")
    around = OwnSource("2999-01-01T00:00:00Z").around
    assert around(str(tmp_path / "job.py"), 2, "b = 2") == [(1, "a = 1"), (2, "b = 2")]
    assert around(str(tmp_path / "job.py"), 2, "b = 3") == [(2, "b = 3")]
    assert around(str(tmp_path / "job.py"), 9, "b = 2") == [(9, "b = 2")]
    assert around(str(tmp_path / "secrets.txt"), 2, "b = 2") == [(2, "b = 2")]


def test_the_terminal_unmasks_the_users_line_only_when_asked(cli, tmp_path):
    source = """
        import torch
        torch.compile(lambda x: print('hunter3') or x + 1, backend='eager')(torch.ones(1))
    """
    done = jobs.record(tmp_path, [program := jobs.script(tmp_path, source)])
    assert "print('hunter3')" in cli("report", "--show-source", done.capture).stdout
    assert "hunter3" not in cli("report", "--show-source", "--json", done.capture).stdout
    assert not any("hunter3" in path.read_text() for path in done.capture.iterdir())
    assert "hunter3" not in str(done.telemetry.requests)
    assert "hunter3" not in cli("report", done.capture).stdout
    program.write_text(program.read_text().replace("hunter3", "hunter4"))
    os.utime(program, (time.time() + 5,) * 2)
    linecache.checkcache()
    assert "print('<redacted>')" in cli("report", "--show-source", done.capture).stdout


def test_kernels_are_listed_if_the_summary_has_them(show, job, monkeypatch):
    kernel = {"name": "triton_mm", "compile_seconds": 2, "tune_seconds": None, "cache": "miss"}

    def with_a_kernel(*arguments):
        data = page_data(*arguments)
        data["runs"][0]["kernels"] = [kernel | {"choice": json.dumps({"BLOCK": 64})}]
        return data

    expect(show(job.capture).locator("#kernels")).to_have_count(0)
    monkeypatch.setattr("otel_pt2.desk.page.html.page_data", with_a_kernel)
    cells = show(job.capture).locator("#kernels td")
    expect(cells).to_have_text(["triton_mm", "2.0 s", "", "miss", '{"BLOCK": 64}'])


def test_a_job_that_never_ran_what_it_compiled_has_a_page(show, tmp_path):
    script = jobs.script(tmp_path, "import torch\nfast = torch.compile(torch.nn.Linear(2, 2))\n")
    page = show(jobs.record(tmp_path, [script]).capture)
    expect(page.locator("#causes .own")).to_contain_text("fast = torch.compile")


def test_the_terminal_links_to_the_start_up_trace(cli, job, monkeypatch):
    assert "start-up trace" not in cli("report", job.capture).stdout
    monkeypatch.setenv("OTEL_PT2_TRACE_URL", "http://jaeger/trace/{trace_id}")
    (span,) = job.telemetry.named("pt2.startup")
    assert f"http://jaeger/trace/{span.trace_id}\n" in cli("report", job.capture).stdout


def test_code_from_the_page_or_the_terminal_can_be_pasted_over_its_line(show, cli, tmp_path):
    source = """\
        import torch
        def main():
            net = torch.nn.Linear(2, 2)
            fast = torch.compile(net, backend="eager")
            net(torch.ones(2))
        main()
        """
    job = jobs.script(tmp_path, source)
    jobs.run_python([job], {"OTEL_PT2_CAPTURE": tmp_path / "capture"})
    page = show(tmp_path / "capture")
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    lines = job.read_text().splitlines()
    lines[3] = page.evaluate("navigator.clipboard.readText()")
    assert ".forward" in lines[3]
    compile("\n".join(lines), "job.py", "exec")
    assert f"\n{lines[3]}\n" in cli("report", tmp_path / "capture").stdout
