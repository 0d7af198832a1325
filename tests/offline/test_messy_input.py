"""A log or a capture as people keep it gives the result of the clean one."""

import gzip
import itertools
import json
import os
import re
import threading

import pytest

from otel_pt2.desk.offline import decoding
from tests.support.handmade import START, Log


def each_line(change):
    def apply(data):
        return b"".join(change(line, n) for n, line in enumerate(data.splitlines(keepends=True)))

    return apply


def two_gzip_members(data):
    return gzip.compress(data[:999]) + gzip.compress(data[999:]) + b"\0" * 9


CHANGES = {
    "gzip": gzip.compress,
    "gzip twice": lambda data: gzip.compress(gzip.compress(data)),
    "gzip in members": two_gzip_members,
    "gzip without its end": lambda data: gzip.compress(data)[:-8],
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "BOM": lambda data: b"\xef\xbb\xbf" + data,
    "UTF-16": lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
    "gzipped UTF-16": lambda data: gzip.compress(data.decode().encode("utf-16")),
    "blank lines": lambda data: data.replace(b"\n", b"\n\n"),
    "padded lines": lambda data: data.replace(b"\n", b"  \n"),
    "no final newline": lambda data: data.rstrip(b"\n"),
    "torchrun's prefix": each_line(lambda line, _: b"[default0]:" + line),
    "Slurm's prefix": each_line(lambda line, _: b" 3: " + line),
    "Ray's prefix": each_line(lambda line, _: b"\x1b[36m(Worker pid=71)\x1b[0m " + line),
    "timestamps": each_line(lambda line, n: b"2025-06-15T15:06:40.%09dZ stderr F %s" % (n, line)),
    "line numbers": each_line(lambda line, n: b"%6d\t%s" % (n + 1, line)),
    "a progress bar": each_line(lambda line, n: b" 5%%|#  | %d/9\r%s" % (n, line)),
}


@pytest.fixture(params=["log", "capture"])
def clean(request, scenario):
    recording = scenario("graph_breaks")
    folder, name = (
        (recording.trace, "*") if request.param == "log" else (recording.capture, "*.traces.*")
    )
    return max(folder.glob(name), key=lambda path: path.stat().st_size)


@pytest.mark.parametrize("change", CHANGES)
def test_same_result(clean, change, cli, tmp_path):
    (tmp_path / "kept").write_bytes(CHANGES[change](clean.read_bytes()))
    found, expected = (cli("report", "--json", path).json for path in (tmp_path / "kept", clean))
    assert len(expected["runs"][0]["compiles"]) == 7
    assert found["runs"] == expected["runs"]
    assert bool(found["notes"]) == (change == "a progress bar")


@pytest.mark.parametrize("size", [97, 4096])
def test_records_may_straddle_chunks(clean, size, summary, monkeypatch, tmp_path):
    expected = summary(clean)
    monkeypatch.setattr(decoding, "CHUNK_BYTES", size)
    (tmp_path / "kept").write_bytes(CHANGES["CRLF"](clean.read_bytes()))
    assert summary(tmp_path / "kept") == summary(clean) == expected


def test_other_output_is_skipped_and_counted(clean, cli, summary, tmp_path):
    lines = clean.read_bytes().splitlines(keepends=True)
    noise = b"step 3 loss=0.7 \xff\nW0615 15:06:40.000000 1 torch/x.py:1] a warning\n"
    (tmp_path / "kept").write_bytes(b"".join(noise + line for line in lines))
    result = cli("report", "--json", tmp_path / "kept")
    assert result.json["runs"] == [summary(clean)]
    assert f"skipped {2 * len(lines):,} lines" in result.stderr
    assert "the first at line 1\n" in result.stderr


def test_text_without_a_newline_before_a_header(summary, tmp_path):
    log = Log().compile("0/0", 1).compile("1/0", 2)
    expected = summary(log.save(tmp_path / "clean.log"))
    log.records[1::2] = [f"loading {n}... {text}" for n, text in enumerate(log.records[1::2])]
    assert summary(log.save(tmp_path / "kept.log")) == expected


def test_a_pipe(clean, summary, tmp_path):
    os.mkfifo(tmp_path / "pipe")
    threading.Thread(target=(tmp_path / "pipe").write_bytes, args=[clean.read_bytes()]).start()
    assert summary(tmp_path / "pipe") == summary(clean)


def test_a_copy_counts_once(clean, summary, tmp_path):
    (tmp_path / "copy.gz").write_bytes(gzip.compress(clean.read_bytes()))
    assert summary(clean, tmp_path) == summary(clean)


def interleaved(*parts):
    return "".join(filter(None, itertools.chain(*itertools.zip_longest(*parts))))


@pytest.mark.slow
@pytest.mark.thorough
def test_ranks_whose_lines_interleave_behind_prefixes(scenario, summary, tmp_path):
    trace = scenario("ddp").trace
    same_pid = [
        re.sub(r"(?m)^(V\d+ \S+) \d+", r"\1 71", log.read_text()) for log in trace.iterdir()
    ]
    parts = [[f"[rank{n}]:{line}\n" for line in log.split("\n")] for n, log in enumerate(same_pid)]
    (tmp_path / "job.out").write_text(interleaved(*parts))
    assert summary(tmp_path) == summary(trace)


def test_two_processes_in_one_file_keep_their_own_paths(summary, tmp_path):
    parent = Log(pid=1).compile("0/0", 1, code=("f", "/job/a.py", 1))
    child = Log(pid=2, start=START + 0.5).compile("0/0", 2, code=("g", "/job/b.py", 2))
    (tmp_path / "job.log").write_text(interleaved(parent.records, child.records))
    found = [(each["where"], each["seconds"]) for each in summary(tmp_path)["compiles"]]
    assert found == [("/job/a.py:1", 1), ("/job/b.py:2", 2)]


def test_several_runs_in_one_folder_are_not_ranks_of_one_job(cli, tmp_path):
    starts = [(0, 0), (1, 3), (0, 60), (1, 61), (None, 200), (None, 201), (5, 9000)]
    for number, (rank, start) in enumerate(starts):
        Log(pid=number, rank=rank, start=START + start).compile("0/0", 5).save(
            tmp_path / f"{number}"
        )
    (tmp_path / "empty.log").touch()
    (tmp_path / "notes.txt").write_text("to do")
    result = cli("report", "--json", tmp_path)
    ranks = [[rank["rank"] for rank in run["ranks"]] for run in result.json["runs"]]
    assert ranks == [[0, 1], [0, 1], [None], [None], [5]]
    assert "skipped 1 file of another kind" in result.stderr
    assert "=== Run 5 of 5" in cli("report", tmp_path).stdout


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 0)[:-8]])
def test_a_log_cut_short_leaves_its_open_compile_interrupted(pack, scenario, cli, tmp_path):
    (log,) = scenario("graph_breaks").trace.iterdir()
    data = log.read_bytes()
    (tmp_path / "cut").write_bytes(pack(data[: data.rindex(b'"name": "compile_attempt_0"') + 9]))
    result = cli("report", "--json", tmp_path / "cut")
    compiles = result.json["runs"][0]["compiles"]
    assert [each["outcome"] for each in compiles] == ["ok"] * 6 + ["interrupted"]
    assert compiles[-1]["label"] == "loop"
    assert "skipped 3 lines" in result.stderr


def test_a_killed_jobs_capture_shows_how_far_it_got(scenario, summary, tmp_path):
    recording = scenario("graph_breaks")
    (whole,) = recording.capture.glob("*.traces.jsonl")
    last = recording.telemetry.roots()[-1]
    with (tmp_path / "killed.jsonl").open("w") as killed:
        for request in map(json.loads, whole.read_text().splitlines()):
            spans = request["resourceSpans"][0]["scopeSpans"][0]["spans"]
            spans[:] = [span for span in spans if span["spanId"] != last.span_id]
            print(json.dumps(request), file=killed)
        killed.write('{"resourceSpans":[{"resou')
    found = summary(tmp_path)["compiles"][-1]
    assert (found["id"], found["kind"], found["outcome"]) == ("6/0", "forward", "interrupted")
    assert found["phases"] == len(recording.telemetry.tree(last)) - 1
    assert 0 < found["seconds"] <= last.seconds


@pytest.mark.parametrize(
    "write",
    [
        lambda requests: "\n".join(json.dumps(each, indent=2) for each in requests),  # jq .
        lambda requests: json.dumps(requests, indent="\t", sort_keys=True),  # jq -sS --tab .
        lambda requests: "".join(json.dumps({"result": each}, indent=1) for each in requests),
        lambda requests: "".join(json.dumps(e).replace("[{", "[\n{", 2) for e in requests),
    ],
    ids=["one after another", "in a list", "from Jaeger's API", "broken after a bracket"],
)
def test_indented_requests(write, scenario, cli, summary, tmp_path):
    (whole,) = scenario("graph_breaks").capture.glob("*.traces.jsonl")
    text = write(list(map(json.loads, whole.read_text().splitlines())))
    (tmp_path / "kept.json").write_text(text)
    assert summary(tmp_path / "kept.json") == summary(whole)
    assert cli("replay", tmp_path / "kept.json", "--capture", tmp_path / "out").status == 0
    assert summary(tmp_path / "out") == summary(whole)
    (tmp_path / "kept.json").write_text(text + '\n{\n "resourceSpans": [')
    result = cli("report", "--json", tmp_path / "kept.json")
    (run,) = result.json["runs"]
    assert run | {"partial": ""} == summary(whole) and "a file is cut short" in run["partial"]
    assert "skipped the rest, which is cut short" in result.stderr


def test_spans_of_other_scopes_are_left_out_and_counted(scenario, cli, summary, tmp_path):
    (whole,) = scenario("graph_breaks").capture.glob("*.traces.jsonl")
    foreign = {"resourceSpans": [{"scopeSpans": [{"scope": {"name": "flask"}, "spans": [{}, {}]}]}]}
    (tmp_path / "collector.json").write_text(whole.read_text() + json.dumps(foreign))
    result = cli("report", "--json", tmp_path)
    assert result.json["runs"] == [summary(whole)]
    assert "left out 2 spans of other scopes" in result.stderr
