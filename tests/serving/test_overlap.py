"""Time that overlaps within a process counts once."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from otel_pt2.shared.assemble.assembler import Assembler
from otel_pt2.shared.model.compiles import Collector
from otel_pt2.shared.model.events import PhaseEnded, PhaseStarted
from otel_pt2.shared.model.stages import CACHE_HIT, LOAD
from otel_pt2.shared.settings import Settings
from tests.support import jobs

SECOND = 10**9


def assembled(phases):
    """Each is a thread, a name, and its first and last second."""
    assembler, events = Assembler([seen := Collector()], Settings()), []
    for thread, name, start, end in phases:
        events += [PhaseStarted(thread, start * SECOND, name, None, {})]
        events += [PhaseEnded(thread, end * SECOND, name)]
    for event in sorted(events, key=lambda event: event.time_ns):
        assembler.feed(event)
    assembler.settle()
    return seen.compiles


WORK = st.tuples(
    st.sampled_from(["dynamo", "entire_backward_compile", LOAD]),
    st.integers(0, 30),
    st.integers(1, 20),
)


@given(st.lists(WORK, max_size=8))
def test_roots_add_up_to_the_seconds_in_which_any_was_at_work(work):
    phases = [(n, name, start, start + length) for n, (name, start, length) in enumerate(work)]
    busy = {second for *_, start, end in phases for second in range(start, end)}
    assert sum(each.seconds for each in assembled(phases)) == pytest.approx(len(busy))


def test_a_phase_of_the_users_hides_no_compile():
    compiles = assembled([(1, "my_epoch", 0, 100), (2, "dynamo", 10, 15)])
    assert {each.kind: each.seconds for each in compiles} == {"other": 100, "forward": 5}


def test_a_load_owns_its_threads_and_has_their_stages():
    threads = [(n, CACHE_HIT, 2, 10) for n in (2, 3, 4)]
    builds = [(n, "compile_file", 3, 9) for n in (2, 3, 4)]
    (load,) = assembled([(1, LOAD, 0, 11), *threads, *builds])
    assert (load.kind, len(load.phases)) == ("load", 6)
    assert load.stages == pytest.approx({"cache": 5, "kernel_compile": 6})


@pytest.mark.slow
def test_each_metric_the_summary_and_the_diff_count_it_once(tmp_path, cli):
    program = jobs.script(
        tmp_path,
        """
        import threading, time, torch
        together = threading.Barrier(4)
        def load():
            with torch._dynamo.utils.dynamo_timed("AOTAutogradCache.inductor_load"):
                together.wait()
                time.sleep(0.5)
        threads = [threading.Thread(target=load) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        """,
    )
    done = jobs.record(tmp_path, [program])
    loads, points = done.telemetry.roots("load"), done.telemetry.points
    wall = pytest.approx((max(r.end for r in loads) - loads[0].start) / 1e9, abs=0.05)
    assert len(loads) == 4
    assert done.telemetry.total("pt2.compile.time") == wall
    assert done.telemetry.total("pt2.phase.self_time") == wall
    assert sum(p.message.sum for p in points if p.name == "pt2.compile.duration") == wall
    for source in (done.capture, done.trace):
        assert cli("report", "--json", source).json["runs"][0]["seconds"] == wall
    diff = cli("diff", "--json", done.capture, done.capture).json
    assert sum(row["after"] for row in diff["phases"]) == wall
