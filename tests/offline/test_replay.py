import time

import pytest

from otel_pt2.desk.replay import senders
from otel_pt2.shared.export.delivery import Delivery
from tests.support.handmade import START, Log
from tests.support.receiver import RECEIVERS, HttpReceiver
from tests.support.telemetry import Telemetry

pytestmark = pytest.mark.slow


@pytest.fixture
def replay(cli, monkeypatch):
    def to_backend(*words, receiver=HttpReceiver, behave=None):
        with receiver(behave) as backend:
            for name, value in backend.environment.items():
                monkeypatch.setenv(name, value)
            return cli("replay", *words), backend.telemetry

    return to_backend


@pytest.fixture
def log(tmp_path):
    log = Log().compile("0/0", 2, breaks_at=("/job/train.py", 11), wasted=1)
    log.wait(100)
    return log.compile("0/1", 4, reason="0/0: x == 1").save(tmp_path / "job.log")


def long_log(path, compiles=1500):
    log = Log()
    for number in range(compiles):
        log.compile(f"{number}/0", 0.001)
    return log.save(path)


@pytest.fixture
def small_queue(monkeypatch):
    monkeypatch.setattr(Delivery.__init__, "__defaults__", (1,))


def identities(telemetry):
    return sorted(
        (s.trace_id, s.span_id, s.resource["service.instance.id"]) for s in telemetry.spans
    )


@pytest.mark.parametrize("protocol", RECEIVERS)
def test_a_log_arrives_with_its_own_times(protocol, replay, log):
    result, telemetry = replay(log, receiver=RECEIVERS[protocol])
    assert result.status == 0 and "sent 5 spans" in result.stderr
    assert "--shift-to-now" in result.stderr
    first, second = telemetry.roots()
    assert (first.start, first.seconds, second.seconds) == (START * 10**9, 3, 4)
    assert first.resource["service.name"] == "train"
    recompiles = [point for point in telemetry.history if point.name == "pt2.recompiles"]
    assert {
        (p.message.start_time_unix_nano, p.message.time_unix_nano, p.value) for p in recompiles
    } == {
        (first.start, first.end, 0),
        (first.start, second.end, 0),
        (first.start, second.end, 1),
    }


def test_ids_repeat_for_one_log_and_differ_between_logs(replay, log, tmp_path):
    renamed = tmp_path / "renamed"
    renamed.write_bytes(log.read_bytes().replace(b"\n", b"\r\n"))
    other = Log(pid=1).compile("0/0", 2).save(tmp_path / "other.log")
    once, again, both, others = (
        identities(replay(*paths)[1]) for paths in ([log], [renamed], [log, renamed], [other])
    )
    assert len(once) == 5 and once == again == both
    assert not {id for ids in once for id in ids} & {id for ids in others for id in ids}


@pytest.mark.parametrize("kind", ["log", "capture"])
def test_shift_to_now(kind, replay, cli, log, tmp_path):
    cli("replay", log, "--capture", tmp_path / "capture")
    before = time.time_ns()
    result, telemetry = replay(log if kind == "log" else tmp_path / "capture", "--shift-to-now")
    first, second = telemetry.roots()
    assert before <= second.end <= time.time_ns()
    assert (second.end - first.start) / 1e9 == pytest.approx(107.01)
    assert max(point.message.time_unix_nano for point in telemetry.history) == second.end
    assert "old enough" not in result.stderr


def test_a_capture_arrives_as_the_job_sent_it(replay, scenario, tmp_path):
    recording = scenario("lazy_backward")
    result, telemetry = replay(recording.capture, "--capture", tmp_path)

    def plain(found):
        return {span.span_id: vars(span) for span in found.spans}

    assert result.status == 0
    assert plain(telemetry) == plain(recording.telemetry) == plain(Telemetry.from_capture(tmp_path))
    assert telemetry.total("pt2.counter") == recording.telemetry.total("pt2.counter") > 0


def test_ranks_without_detail_send_roots_but_are_captured_whole(replay, tmp_path):
    log = Log(rank=9).compile("0/0", 1).save(tmp_path / "job.log")
    _, telemetry = replay(log, "--capture", tmp_path / "capture")
    assert (len(telemetry.spans), len(Telemetry.from_capture(tmp_path / "capture").spans)) == (1, 2)


def test_a_busy_backend_loses_nothing_though_the_queue_is_full(replay, small_queue, tmp_path):
    refusals = iter([503, 429, "reset", None, 503])
    result, telemetry = replay(
        long_log(tmp_path / "job.log"),
        behave=lambda call: next(refusals, None) if call.signal == "traces" else None,
    )
    assert (result.status, len(telemetry.by_id)) == (0, 3000)


@pytest.mark.parametrize("action", [400, 404, 503, "partial"])
def test_what_does_not_arrive_is_exit_status_1(action, replay, log, monkeypatch):
    monkeypatch.setattr(senders, "PATIENCE", 0.05)
    result, _ = replay(log, behave=lambda call: action)
    assert result.status == 1
    assert f"{1 if action == 'partial' else 5} spans" in result.stderr.splitlines()[-1]


def test_a_dead_backend_ends_the_replay_early(replay, small_queue, monkeypatch, tmp_path):
    monkeypatch.setattr(senders, "PATIENCE", 0.05)
    result, _ = replay(long_log(tmp_path / "job.log"), behave=lambda call: 503)
    assert (
        result.status == 1 and "gave up, since the backend took nothing for 0.5 s" in result.stderr
    )


def test_a_backend_for_traces_only_is_no_failure(replay, log):
    result, telemetry = replay(log, behave=lambda call: None if call.signal == "traces" else 404)
    assert (result.status, len(telemetry.spans)) == (0, 5)


def test_bad_input_is_refused_before_anything_is_sent(replay, log, tmp_path):
    (tmp_path / "deep").write_text('{"resourceSpans":' + "[" * 10**6)
    result, telemetry = replay(long_log(tmp_path / "a.log", 600), tmp_path / "deep")
    assert (result.status, telemetry.requests) == (2, [])


def test_without_a_destination_it_keeps_a_capture_and_says_so(cli, log, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    result = cli("replay", log)
    (folder,) = tmp_path.glob("otel-pt2-runs/2*")
    assert (result.status, result.stdout) == (0, "")
    assert "nothing was sent" in result.stderr and folder.name in result.stderr
    kept, logged = (cli("report", "--json", path).json["runs"][0] for path in (folder, log))
    assert kept["counts"] == logged["counts"] and kept["counts"]["compiles"]


def test_a_forbidden_destination_and_an_unwritable_one(cli, log, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_EXPORTER", "none")
    for words, cause in ([], "nowhere to send"), (["--capture", log / "x"], "Not a directory"):
        result = cli("replay", log, *words)
        assert result.status == 2 and cause in result.stderr


def test_long_work_shows_progress(cli, log, monkeypatch, tmp_path):
    assert "%" not in cli("replay", log, "--capture", tmp_path / "a").stderr
    monkeypatch.setattr("otel_pt2.desk.progress._QUIET_SECONDS", 0)
    assert "replayed 100%" in cli("replay", log, "--capture", tmp_path / "b").stderr
