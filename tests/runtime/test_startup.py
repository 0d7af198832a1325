"""The end of warm-up, late compiles, and the start-up trace."""

import signal
import sys
import textwrap
import time

import pytest

from otel_pt2.desk.cli.report import startup_link
from otel_pt2.desk.offline.load import load_runs
from otel_pt2.job.startup import MAX_COMPILES
from tests.support import jobs, oracle
from tests.support.receiver import HttpReceiver

pytestmark = pytest.mark.slow

PRELUDE = """
import os, signal, sys, time, torch, otel_pt2
step = torch.compile(lambda x: x + 1, backend="eager", dynamic=False)
def call(*sizes):
    for size in sizes:
        step(torch.ones(size))
def wait_for_test():
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
    print(flush=True)
    signal.sigwait([signal.SIGUSR1])
"""


@pytest.fixture
def receiver():
    with HttpReceiver() as found:
        yield found


@pytest.fixture
def start(receiver, tmp_path):
    started = []

    def start_job(source, **variables):
        name = tmp_path / str(len(started))
        name.mkdir()
        script = jobs.script(name, PRELUDE + textwrap.dedent(source))
        env = {**receiver.environment, "OTEL_PT2_EXIT_TIMEOUT": 30, **variables}
        started.append(jobs.start_python([script], env))
        return started[-1]

    yield start_job
    for job in started:
        if job.returncode is None:
            job.kill()
            job.communicate()


def finish(job):
    _, stderr = job.communicate()
    assert (job.returncode, jobs.bridge_lines(stderr)) == (0, []), stderr


def rank(number, **others):
    return {"RANK": number, "WORLD_SIZE": 3, "OTEL_PT2_JOB_ID": "job", **others}


def lateness(telemetry):
    return [root.get("pt2.compile.late", False) for root in telemetry.roots()]


def test_the_call_ends_warm_up_at_once_and_later_compiles_are_late(start, receiver):
    before_ns = time.time_ns()
    job = start(
        "call(2, 3); otel_pt2.warmup_done(); wait_for_test(); call(4); otel_pt2.warmup_done()"
    )
    job.stdout.readline()
    receiver.wait_for(lambda t: t.named("pt2.startup") and t.total("pt2.startup.time"))
    values = {point.name: point.value for point in receiver.telemetry.points}
    assert [values[f"pt2.{n}"] for n in ("compile.late", "compile.late_time", "job.size")] == [
        0,
        0,
        1,
    ]
    job.send_signal(signal.SIGUSR1)
    finish(job)

    telemetry = receiver.telemetry
    oracle.assert_well_formed(telemetry)
    (startup,), (*early, late) = telemetry.named("pt2.startup"), telemetry.roots()
    assert lateness(telemetry) == [False, False, True]
    assert telemetry.total("pt2.compile.late") == 1
    assert telemetry.total("pt2.compile.late_time") == pytest.approx(late.seconds)
    assert telemetry.total("pt2.startup.time") == pytest.approx(startup.seconds)
    assert before_ns - 2e7 < startup.start < early[-1].end < startup.end < late.start
    assert (startup.parent_id, startup["pt2.startup.ended_by"]) == ("", "call")
    assert (startup["pt2.startup.compiles"], startup["pt2.startup.recompiles"]) == (2, 1)
    assert startup["pt2.startup.compile_time"] == pytest.approx(sum(r.seconds for r in early))
    (imports,) = telemetry.named("pt2.startup.import")
    assert startup.start == imports.start < imports.end < early[0].start
    assert [(s.parent_id, s.links, s.end) for s in telemetry.named("pt2.startup.compile")] == [
        (startup.span_id, [("compile", root.span_id)], root.end) for root in early
    ]


def test_without_the_call_it_ends_at_the_last_compile_before_the_quiet(start, receiver):
    job = start("call(2); wait_for_test(); call(3)", OTEL_PT2_WARMUP_QUIET_SECONDS=0.1)
    job.stdout.readline()
    receiver.wait_for(lambda telemetry: telemetry.total("pt2.startup.time"))
    job.send_signal(signal.SIGUSR1)
    finish(job)
    (startup,), (first, _) = receiver.telemetry.named("pt2.startup"), receiver.telemetry.roots()
    assert (startup.end, startup["pt2.startup.ended_by"]) == (first.end, "quiet")
    assert lateness(receiver.telemetry) == [False, True]


def test_after_a_call_before_any_compile_all_are_late(start, receiver):
    finish(start("otel_pt2.warmup_done(); call(2)"))
    (startup,) = receiver.telemetry.named("pt2.startup")
    assert (startup["pt2.startup.compiles"], lateness(receiver.telemetry)) == (0, [True])


def test_the_call_loads_nothing_in_a_process_that_never_compiles():
    source = """
import sys, threading, otel_pt2
otel_pt2.warmup_done(); otel_pt2.instrument(); otel_pt2.warmup_done()
heavy = [name for name in sys.modules if name.startswith(("torch", "opentelemetry"))]
print(heavy, threading.active_count())
"""
    assert jobs.run([sys.executable, "-c", source]).stdout == "[] 1\n"


def test_a_job_that_ends_in_mid_compile_has_no_time_to_its_first_step(start, receiver):
    finish(start("torch.compile(lambda x: x + 1, backend=lambda *_: sys.exit())(torch.ones(1))"))
    (startup,) = receiver.telemetry.named("pt2.startup")
    assert startup["pt2.startup.ended_by"] == "interrupt"
    assert "pt2.startup.time" not in {point.name for point in receiver.telemetry.points}


def test_the_costliest_findings_and_a_bounded_number_of_compiles(start, receiver):
    source = f"""
        call(*range(2, 14))
        for _ in range({MAX_COMPILES}):
            with torch._dynamo.utils.dynamo_timed("compile_fx_aot"):
                pass
    """
    finish(start(source))
    telemetry = receiver.telemetry
    (startup,) = telemetry.named("pt2.startup")
    assert len(telemetry.named("pt2.startup.compile")) == MAX_COMPILES
    assert startup["pt2.startup.compiles"] == len(telemetry.roots())
    assert startup["pt2.startup.compiles_left_out"] == len(telemetry.roots()) - MAX_COMPILES
    sent = {span["pt2.finding.title"] for span in telemetry.named("pt2.finding")}
    assert 1 <= len(startup["pt2.startup.findings"]) <= 3
    assert set(startup["pt2.startup.findings"]) <= sent


def test_ranks_share_one_whole_trace_though_rank_0_has_no_detail_and_is_killed(start, receiver):
    detail = {"OTEL_PT2_DETAIL_RANKS": "1-2"}
    first = start("call(2); wait_for_test()", **rank(0, **detail))
    receiver.wait_for(lambda telemetry: telemetry.named("pt2.startup.job"))
    first.kill()
    first.communicate()
    for number in (1, 2):
        finish(start("call(2)", **rank(number, **detail)))
    spans = [span for span in receiver.telemetry.spans if span.name.startswith("pt2.startup")]
    (top,) = (span for span in spans if not span.parent_id)
    assert {span.trace_id for span in spans} == {top.trace_id}
    assert {span.parent_id for span in spans} - {""} <= {span.span_id for span in spans}
    assert [span["pt2.rank"] for span in receiver.telemetry.named("pt2.startup")] == [1, 2]


@pytest.mark.parametrize("counter", ["TORCHELASTIC_RESTART_COUNT", "OTEL_PT2_JOB_RESTART"])
def test_each_attempt_has_a_trace_and_the_link_is_to_the_last(
    start, receiver, tmp_path, monkeypatch, counter
):
    for attempt in (0, 1):
        source = f"os.environ['{counter}'] = '{attempt}'; call(2)"
        finish(start(source, **rank(0, OTEL_PT2_CAPTURE=tmp_path / "capture")))
    first, last = receiver.telemetry.named("pt2.startup.job")
    assert first.trace_id != last.trace_id
    (run,) = load_runs([tmp_path / "capture"]).runs
    monkeypatch.setenv("OTEL_PT2_TRACE_URL", 'http://grafana/?q={"id":"{trace_id}"}')
    assert startup_link(run) == f'http://grafana/?q={{"id":"{last.trace_id}"}}'
    monkeypatch.setenv("OTEL_PT2_TRACE_URL", "http://jaeger/trace/")
    assert startup_link(run) is None


def test_report_marks_late_compiles_and_missing_ranks(start, cli, tmp_path):
    source = "call(2); otel_pt2.warmup_done(); call(3)"
    finish(start(source, **rank(0, OTEL_PT2_CAPTURE=tmp_path / "capture")))
    (run,) = cli("report", "--json", tmp_path / "capture").json["runs"]
    assert [each["late"] for each in run["compiles"]] == [False, True]
    text = cli("report", tmp_path / "capture").stdout
    assert "1 late (after warm-up)" in text and "recompile, late]" in text
    part = "This may be only a part of the run: it has compiles of 1 of 3 ranks."
    assert part in text and part in cli("diff", *[tmp_path / "capture"] * 2).stdout


def test_a_sampler_drops_the_trace_on_every_rank(start, receiver):
    for number in (0, 1):
        finish(start("call(2)", **rank(number, OTEL_TRACES_SAMPLER="parentbased_always_off")))
    assert receiver.telemetry.spans == []


def test_neither_a_helper_nor_a_second_session_sends_the_top_again(start, receiver):
    source = """
        import multiprocessing
        helper = multiprocessing.get_context("fork").Process(target=call, args=(2,))
        helper.start(); helper.join()
        call(3)
        otel_pt2.instrument(min_span_ms=1)
        call(4)
    """
    finish(start(source, **rank(0)))
    (top,), startups = (receiver.telemetry.named(n) for n in ("pt2.startup.job", "pt2.startup"))
    assert sorted(span.parent_id for span in startups) == ["", top.span_id]


def test_a_rank_without_detail_sends_few_series_and_no_start_up_span(start, receiver):
    finish(start("call(2, 3); otel_pt2.warmup_done(); call(4)", **rank(2, OTEL_PT2_DETAIL_RANKS=0)))
    telemetry = receiver.telemetry
    assert not [span for span in telemetry.spans if span.name.startswith("pt2.startup")]
    assert (telemetry.total("pt2.job.size"), telemetry.total("pt2.compile.late")) == (3, 1)
    assert telemetry.total("pt2.startup.time") > 0
    assert telemetry.series_count() < 60
