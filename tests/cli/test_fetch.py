"""`otel-pt2 fetch` from a stand-in for Tempo. tests/stack has the real Jaeger."""

import base64
import itertools

import pytest

from deploy.stack.ports import free_port
from otel_pt2.desk.fetch import client, download
from tests.support import jobs
from tests.support.telemetry import Telemetry
from tests.support.tempo import Tempo

RUN, SECRET = 'nightly "7" \\ é', "hunter2-token"


@pytest.fixture(scope="module")
def captures(shared_folder):
    """Of the run, and of another one."""
    program = jobs.PROGRAMS / "graph_breaks.py"
    return [
        jobs.record_once(
            shared_folder / f"fetched {n}", [program], {"OTEL_PT2_JOB_ID": run}
        ).capture
        for n, run in enumerate((RUN, "other"))
    ]


@pytest.fixture
def tempo(captures):
    return lambda **options: Tempo(*map(Telemetry.from_capture, captures), **options)


@pytest.fixture
def fetch(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(client, "PAUSES", (0, 0))
    return lambda url, *more: cli("fetch", url, "--run", RUN, "--output", tmp_path / "out", *more)


@pytest.mark.slow
class TestFromTempo:
    @pytest.mark.parametrize("page", [1, 2, 3, 100])
    def test_every_span_comes_once_whatever_a_page_holds(
        self, tempo, captures, fetch, summary, monkeypatch, tmp_path, page
    ):
        monkeypatch.setattr(download, "PAGE", page)
        with tempo() as backend:
            results = [fetch(backend.url) for _ in range(2)]  # the second adds nothing
        assert [(each.status, each.stderr) for each in results] == [(0, "")] * 2
        own, fetched = (Telemetry.from_capture(each) for each in (captures[0], tmp_path / "out"))
        assert len(fetched.spans) == len(own.spans) > 3
        assert all(span.message == own.by_id[span.span_id].message for span in fetched.spans)
        assert summary(tmp_path / "out") == summary(captures[0])

    def test_what_the_backend_has_forgotten_stays_in_the_capture(
        self, tempo, captures, fetch, tmp_path
    ):
        with tempo() as backend:
            first, *_, last = Telemetry.from_capture(captures[0]).roots()
            later = backend.traces.pop(last.trace_id)
            fetch(backend.url)
            forgotten = backend.traces.pop(first.trace_id)
            backend.traces[last.trace_id] = later
            result = fetch(backend.url)
        assert f"keeps {len(forgotten)} spans from an earlier fetch" in result.stderr
        own, fetched = (Telemetry.from_capture(each) for each in (captures[0], tmp_path / "out"))
        assert sorted(span.span_id for span in fetched.spans) == sorted(own.by_id)

    def test_a_trace_that_two_runs_share_gives_only_this_one(self, captures, fetch, tmp_path):
        own, other = map(Telemetry.from_capture, captures)
        with Tempo(own, other) as backend:
            backend.traces[own.spans[0].trace_id] += other.spans
            fetch(backend.url)
        assert Telemetry.from_capture(tmp_path / "out").by_id.keys() == own.by_id.keys()

    @pytest.mark.parametrize("way", ["flag", "variable", "url"])
    def test_it_signs_in(self, tempo, fetch, monkeypatch, way):
        basic = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()

        def refuse(path, headers):
            return None if headers["authorization"] == basic else (401, "who are you?")

        with tempo(refuse=refuse) as backend:
            assert "give that with --header" in fetch(backend.url).stderr
            url = backend.url.replace("//", f"//me:{SECRET}@" if way == "url" else "//")
            if way == "variable":
                monkeypatch.setenv("OTEL_PT2_FETCH_HEADERS", f"a=b,Authorization={basic}")
            result = fetch(url, *["--header", f"Authorization: {basic}"] * (way == "flag"))
        assert result.status == 0
        assert SECRET not in str(result) and basic not in str(result)

    def test_without_a_run_it_lists_them(self, tempo, cli):
        with tempo() as backend:
            rows = cli("fetch", backend.url).stdout.splitlines()[2:]
        assert [row.split(None, 2)[2] for row in rows] == ["other", RUN]

    def test_a_busy_backend_is_asked_again(self, tempo, fetch):
        statuses = [(429, "slow down"), None, (503, "")]
        with tempo(refuse=lambda *_: statuses and statuses.pop()) as backend:
            assert fetch(backend.url).status == 0

    def test_a_failure_halfway_leaves_no_part_of_the_run(self, tempo, fetch, tmp_path):
        asked = []

        def refuse(path, headers):
            asked.extend([path] * path.startswith("/api/traces/"))
            return asked[2:] and (500, f"cannot serve {headers['x-key']}\x1b[2J")

        with tempo(refuse=refuse) as backend:
            result = fetch(backend.url, "--header", f"x-key={SECRET}")
        assert (result.status, list(tmp_path.iterdir())) == (2, [])
        assert "answered 500: cannot serve ...\\x1b[2J" in result.stderr


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        # More than the limit, and little enough that a client without one survives it.
        (lambda: itertools.repeat(b" " * 2**20, 300), "did not end within 256 MiB"),
        (lambda: [b'{"data": ' + b"[" * 100_000], "nests too deeply"),
        (lambda: [b'{"data": [' + b"{}," * 10**6 + b"{}]}"], "more JSON objects"),
    ],
    ids=["endless", "deep", "dense"],
)
def test_a_reply_beyond_any_real_one_is_refused(fetch, reply, cause):
    with Tempo(refuse=lambda path, headers: (200, iter(reply()))) as backend:
        result = fetch(backend.url)
    assert result.status == 2 and cause in result.stderr and result.stderr.count("\n") == 1


def test_a_redirect_takes_the_headers_nowhere(fetch):
    asked = []
    with Tempo(refuse=lambda path, headers: asked.append(path)) as elsewhere:
        moved = 302, "", {"location": f"{elsewhere.url}/login?key={SECRET}"}
        with Tempo(refuse=lambda *_: moved) as backend:
            result = fetch(backend.url, "--header", f"x-key={SECRET}")
    assert (result.status, asked) == (2, [])
    assert "answered 302" in result.stderr and SECRET not in result.stderr


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((200, "<html>Sign in</html>"), "is neither Jaeger's query API"),
        ((404, ""), "is neither Jaeger's query API"),
        ((200, {"services": ["train"], "operations": [1]}), "did not answer as Jaeger or Tempo"),
        ((500, {"error": {"message": "a shard failed"}}), "a shard failed"),
    ],
)
def test_another_kind_of_server_is_named_so(fetch, answer, cause):
    with Tempo(refuse=lambda *_: answer) as backend:
        result = fetch(backend.url)
    assert result.status == 2 and cause in result.stderr


@pytest.mark.parametrize(
    ("url", "more", "cause"),
    [
        ("127.0.0.1:{port}", [], "the URL must be like"),
        ("file:///tmp", [], "the URL must be like"),
        (f"http://127.0.0.1:{{port}}/?key={SECRET}", [], "the URL must be like"),
        (f"http://me:{SECRET}@127.0.0.1:{{port}}", [], "cannot reach http://127.0.0.1:"),
        ("http://127.0.0.1:{port}", ["--header", SECRET], "entry 1 of --header is not NAME=VALUE"),
        ("http://127.0.0.1:{port}", ["--header", f"a={SECRET}\nb: c"], "entry 1 of --header"),
        ("http://127.0.0.1:{port}", ["--days", "0"], "--days must be"),
    ],
)
def test_bad_usage_is_named_without_a_secret(fetch, url, more, cause):
    result = fetch(url.format(port=free_port()), *more)
    assert result.status == 2 and cause in result.stderr and SECRET not in result.stderr
