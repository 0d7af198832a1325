"""`report --perfetto`, held against the Trace Event format and against what a backend received."""

import json
from collections import Counter, defaultdict

import pytest

from tests.support import jobs
from tests.support.handmade import START, Log

# The fields that the format asks of each type of event, beyond ph, name, pid and tid.
REQUIRED = {
    "X": {"ts", "dur"},
    "i": {"ts", "s"},
    "s": {"ts", "id", "cat"},
    "f": {"ts", "id", "cat"},
    "M": {"args"},
}


@pytest.fixture
def trace(cli, tmp_path):
    """The events by type, after checking the format's rules."""

    def events_of(*paths):
        assert cli("report", *paths, "--perfetto", tmp_path / "trace.json").status == 0
        document = json.loads((tmp_path / "trace.json").read_text(), parse_constant=pytest.fail)
        events, ends = defaultdict(list), defaultdict(list)
        for event in document["traceEvents"]:
            assert {"name", "pid", "tid", *REQUIRED[event["ph"]]} <= set(event)
            assert all(type(event.get(name, 0)) is int for name in ("pid", "tid", "ts", "dur"))
            events[event["ph"]].append(event)
        for event in events["X"]:  # slices of one thread must nest
            still_open = [end for end in ends[event["tid"]] if end > event["ts"]]
            assert all(event["ts"] + event["dur"] <= end for end in still_open), event
            ends[event["tid"]] = [*still_open, event["ts"] + event["dur"]]
        assert sorted(e["id"] for e in events["s"]) == sorted(e["id"] for e in events["f"])
        return events

    return events_of


def named(events, what):
    return {e["tid"]: e["args"]["name"] for e in events["M"] if e["name"] == what}


@pytest.mark.slow
def test_every_span_is_a_slice_on_its_rank_and_links_are_arrows(trace, scenario):
    recording = scenario("ddp")
    events, telemetry = trace(recording.capture), recording.telemetry
    ranks = {pid: int(name.split()[-1]) for pid, name in named(events, "process_name").items()}
    assert list(ranks.values()) == [0, 1]
    for root in telemetry.roots():
        (found,) = [
            event
            for event in events["X"]
            if (event["name"], ranks[event["pid"]]) == (root.name, root["pt2.rank"])
            and event["args"]["pt2.compile.id"] == root["pt2.compile.id"]
        ]
        assert found["dur"] == pytest.approx(root.seconds * 1e6, abs=2)
    on_rank_0 = [root for root in telemetry.all_roots() if root["pt2.rank"] == 0]
    assert Counter(e["name"] for e in events["X"] if ranks[e["pid"]] == 0) == Counter(
        span.name for root in on_rank_0 for span in telemetry.tree(root)
    )
    arrows = Counter(event["name"] for event in events["s"])
    assert arrows == {"forward": len(telemetry.roots("backward")), "previous": 2}
    assert any(event["cat"] == "finding" for event in events["i"])


def test_compiles_that_overlap_get_a_thread_each(trace, tmp_path):
    log = Log()
    for edge in "BE":
        for stamp, name in (("0/0", "entire_backward_compile"), ("1/0", "dynamo")):
            log.stamp = stamp
            log.event(edge, name)
            log.wait(1)
    events = trace(log.compile("2/0", 1).save(tmp_path / "job.log"))
    threads = named(events, "thread_name")
    roots = [event for event in events["X"] if "pt2.compile.kind" in event["args"]]
    assert [(threads[e["tid"]], e["ts"], e["dur"]) for e in roots] == [
        ("thread 1", 0, 2_000_000),
        ("thread 2", 1_000_000, 2_000_000),
        ("thread 1", 4_000_000, 1_000_000),
    ]


@pytest.mark.slow
def test_a_stall_is_an_instant_on_the_thread_that_stalled(trace, tmp_path):
    env = {"OTEL_PT2_CAPTURE": tmp_path / "capture", "OTEL_PT2_STALL_SECONDS": 0.5}
    assert jobs.run_python([jobs.PROGRAMS / "stall.py"], env).returncode == 0
    events = trace(tmp_path / "capture")
    assert list(named(events, "thread_name").values()) == ["thread 1"]
    stalls = [event["args"] for event in events["i"] if event["name"] == "pt2.stall"]
    assert any("sleepy_backend" in stall["code.stacktrace"] for stall in stalls)


def test_folded_phases_cover_none_of_their_siblings(trace, tmp_path):
    log = Log()
    with log.compiling("0/0"):
        for _ in range(200):
            log.timed("ping", 0.01)
            log.timed("pong", 0.01)
    events = trace(log.save(tmp_path / "job.log"))
    threads = named(events, "thread_name")
    folded = [threads[e["tid"]] for e in events["X"] if "pt2.phase.folded" in e["args"]]
    assert sorted(folded) == ["folded 1", "folded 2"]


def test_several_runs_and_a_second_write(trace, cli, tmp_path):
    logs = [
        Log(pid=n, start=START + 99 * n).compile("0/0", 1).save(tmp_path / f"{n}.json")
        for n in (0, 1)
    ]
    trace(logs[0])
    assert list(named(trace(*logs), "process_name").values()) == ["run 1: train", "run 2: train"]
    before = logs[0].read_bytes()
    assert cli("report", "--perfetto", *logs).status == 2
    assert logs[0].read_bytes() == before
