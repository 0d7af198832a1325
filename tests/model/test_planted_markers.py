"""Markers in generated keys, strings, numbers and source, and a search for them in all output."""

import contextlib
import io
import itertools
import re
import runpy

import pytest
import torch
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

import otel_pt2
from tests.support import jobs
from tests.support.handmade import Log

MARKER, DIGITS = "ZQZQ", "7310457"
NUMBERS = st.integers(0, 900).map(lambda last: int(DIGITS) * 1000 + last)
ROUTES = runpy.run_path(str(jobs.ROOT / "tests" / "model" / "routes.py"))["ROUTES"]
# What PyTorch's own text is made of, so that a value can pass for a part of it.
SIGNS = [
    *("'", '"', "\\", "\n", "\n\n", " ", "#", "  # ", "/", "[", "]", "(", "{}", "é", "\0"),
    *(" == ", " is None", "L['", "']", "' size mismatch ", ", type=", ".size()[0]", "; "),
    *('\n  File "', '", line 1, in ', "\n  Explanation: ", "x" * 5000),
]
STRINGS = st.lists(st.sampled_from(SIGNS), min_size=1, max_size=4).map(
    lambda signs: MARKER.join(["", *signs, ""])
)
# Each is valid where a call's argument is. `{x}` stands for a field that breaks the graph.
LITERALS = [
    *("'M'", 'b"M"', r"r'\'M'", "'M' 'M'", "'M\\\n M'", 'f"M {x} M"', "'M' in text"),
    *('"""M\n    M\n    M"""', 'f"""M\n    M {x} M\n    M"""', "f'''\nM # {x}\n'''"),
    *("f'''\nit's {x} M, isn't\n'''", "(  # M\n    1,\n  # M's\n)", "['M']", "{'k': 'M'}"),
]

PROGRAM = """
import torch

class Holder:
    pass

holder = Holder()

def step(x, text, table, key):  # M
    y = x * table[key].sum() + holder.URL[key] + len(text)  # M's
    print({literal}, end="")  # "M
    return y + x @ table[key]

def refuse(x, text, table, key):
    raise ValueError(text, {literal})  # M
"""


def program(literal):
    literal = literal.replace("{x}", "{x.sum().item()}")
    return PROGRAM.replace("{literal}", literal).replace("M", MARKER)


def assert_holds_no_marker(exported):
    found = re.search(rf"(?i){MARKER}|(?<![\w.]){DIGITS}\d{{3}}(?!\d)".encode(), exported)
    assert not found, exported[max(found.start() - 400, 0) : found.end() + 100]


def assert_no_output_holds_a_marker(cli, path, folder):
    """The summary, the JSON, the page, the Perfetto trace and stderr."""
    files = folder / "page.html", folder / "trace.json"
    cli("explain")  # takes what PyTorch itself has printed so far
    results = [
        cli("report", path, "--html", files[0], "--perfetto", files[1]),
        cli("report", "--json", path),
        cli("diff", "--json", jobs.ROOT / "tests/fixtures/v1/before", path),
    ]
    assert [each.status for each in results] == [0] * 3 and "What to fix first" in results[0].stdout
    assert_holds_no_marker("".join(each.stdout + each.stderr for each in results).encode())
    assert_holds_no_marker(b"".join(file.read_bytes() for file in files))


def contents_of(folder):
    return b"".join(path.read_bytes() for path in folder.iterdir())


@pytest.mark.slow
@pytest.mark.thorough
def test_no_marker_in_source_or_arguments_leaves_a_job(bridge, cli, tmp_path):
    bridge.start(capture=tmp_path / "capture")
    numbers, literals = itertools.count(), itertools.cycle(LITERALS)

    @settings(max_examples=len(LITERALS), phases=[Phase.explicit, Phase.generate])
    @given(STRINGS, STRINGS)
    @example(f"/home/{MARKER}", f"password == {MARKER}")
    def run(key, text):
        torch._dynamo.reset()
        path = tmp_path / f"job{next(numbers)}.py"
        path.write_text(program(next(literals)))
        job = runpy.run_path(str(path))
        step = torch.compile(job["step"], backend="eager", dynamic=False)
        calls = [(2, text, key, 1), (2, text, key, 2), (2, text + "!", key, 2), (3, text, key, 2)]
        for size, *strings, factor in [*calls, (2, text, text, 2)]:
            job["holder"].URL = {strings[1]: factor}
            arguments = torch.ones(2), strings[0], {strings[1]: torch.ones(size)}, strings[1]
            with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
                step(*arguments)
        for name in ("step", "refuse"):
            torch._dynamo.reset()
            with pytest.raises(Exception):  # noqa: B017 - its type differs by version
                torch.compile(job[name], backend="eager", fullgraph=True)(*arguments)

    run()
    telemetry = bridge.received()
    assert telemetry.total("pt2.recompiles") > len(LITERALS) <= len(telemetry.events("exception"))
    assert telemetry.events("pt2.graph_break") and telemetry.named("pt2.finding")
    assert_holds_no_marker(telemetry.wire_bytes())
    assert_holds_no_marker(contents_of(tmp_path / "capture"))
    assert_no_output_holds_a_marker(cli, tmp_path / "capture", tmp_path)


@pytest.mark.parametrize("route", ROUTES, ids=lambda route: route.__name__)
def test_no_marker_leaves_by_this_route(bridge, cli, tmp_path, route):
    def take(text, number):
        torch._dynamo.reset()
        with contextlib.suppress(Exception), contextlib.redirect_stdout(io.StringIO()):
            route(text, number)

    # The route is real: with nothing masked, a marker does leave by it.
    artifacts = "recompiles,graph_breaks,guards"
    bridge.start(redact="none", artifacts=artifacts, capture=tmp_path / "unmasked")
    take(MARKER, int(DIGITS) * 1000)
    otel_pt2.uninstrument()
    with pytest.raises(AssertionError):
        assert_holds_no_marker(contents_of(tmp_path / "unmasked"))

    sent = len(bridge.receiver.telemetry.wire_bytes())
    bridge.start(artifacts=artifacts, capture=tmp_path / "capture")
    texts = example(f"{MARKER}_corp", int(DIGITS) * 1000 + 17)(given(STRINGS, NUMBERS)(take))
    settings(max_examples=3, phases=[Phase.explicit, Phase.generate])(texts)()
    assert_holds_no_marker(bridge.received().wire_bytes()[sent:])
    assert_holds_no_marker(contents_of(tmp_path / "capture"))
    assert_no_output_holds_a_marker(cli, tmp_path / "capture", tmp_path)


@pytest.mark.slow
def test_no_marker_leaves_run_or_the_jobs_own_log(cli, tmp_path):
    arguments = f"--api-key={MARKER}/{MARKER} {MARKER}", int(DIGITS) * 1000
    command = [*jobs.CLI, "run", "--capture", "capture", jobs.ROOT / "tests/model/routes.py"]
    done = jobs.run([*command, *arguments], {"TORCH_TRACE": tmp_path / "log"}, cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    _, found, summary = done.stderr.partition("\nroutes: ")  # what comes before is PyTorch's
    assert found and summary.replace("'", "").endswith("routes.py YOUR_ARGUMENTS\n")
    assert_holds_no_marker(summary.encode() + contents_of(tmp_path / "capture"))
    assert MARKER.encode() in contents_of(tmp_path / "log")
    assert cli("replay", tmp_path / "log", "--capture", tmp_path / "replayed").status == 0
    assert_holds_no_marker(contents_of(tmp_path / "replayed"))
    assert_no_output_holds_a_marker(cli, tmp_path / "log", tmp_path)


@pytest.mark.parametrize("literal", LITERALS)
def test_no_marker_leaves_a_log_whose_source_is_not_at_hand(cli, tmp_path, literal):
    @settings(max_examples=4, suppress_health_check=list(HealthCheck))
    @given(STRINGS)
    def replay(text):
        log = Log()
        for number, line in enumerate(lines_with_code):
            reason = f"0/{number - 1}: table[{text!r}] == {text!r}  # {line}  # job.py:1 in step"
            with log.compiling(f"0/{number}", reason=number and reason):
                report = (
                    "Graph break in user code at /job/a.py:1\nReason: none\nUser code traceback:"
                )
                stack = f'  File "/job/a.py", line 1, in step\n    {line}'
                log.artifact("dynamo_graph_break_reason", f"{report}\n{stack}")
        path = log.save(tmp_path / "job.log")
        assert cli("replay", path, "--capture", tmp_path / "capture").status == 0

    lines, function = program(literal).split("\n"), compile(program(literal), "job.py", "exec")
    codes = [each for each in function.co_consts if hasattr(each, "co_lines")]
    numbers = sorted({number for code in codes for *_, number in code.co_lines() if number})
    lines_with_code = [lines[number - 1].strip() for number in numbers]
    replay()
    exported = contents_of(tmp_path / "capture")
    assert b"y + x @ table[key]" in exported
    assert_holds_no_marker(exported)
