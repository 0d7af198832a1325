"""What cannot be read gets one line that says why. Nothing crashes the readers."""

import gzip
import json
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from otel_pt2.shared import faults
from tests.support.handmade import Log

HEADER = b"V0615 15:06:40.000000 1 torch/x.py:1] "


def assert_refused(result, words):
    assert (result.status, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert words in result.stderr


@pytest.mark.parametrize("command", ["report", "replay", "diff"])
@pytest.mark.parametrize(
    ("content", "seems"),
    [
        (b"", "empty"),
        (b"epoch 1\n", "other text"),
        (b'{"traceEvents": []}', "a Chrome or profiler trace"),
        (b'{"a": 1}', "JSON of another kind"),
        (b"<!DOCTYPE html>", "a web page"),
        (HEADER + b"[0/0] torchdynamo start tracing\n", "TORCH_LOGS output"),
        (b"PK\x03\x04rest", "a zip archive"),
        (gzip.compress(b"x" * 257 + b"ustar"), "a tar archive"),
        (b"\x28\xb5\x2f\xfd\x00", "bzip2, zstd or xz data"),
        (HEADER.decode().encode("utf-16-be"), "UTF-16 without a byte order mark"),
        (bytes(range(256)), "binary data"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_of_another_kind(command, content, seems, cli, tmp_path):
    (tmp_path / "file").write_bytes(content)
    result = cli(command, tmp_path / "file", tmp_path / "file")
    assert_refused(result, f"it seems to be {seems}")
    assert "TORCH_TRACE=" in result.stderr


def test_a_missing_file_and_an_empty_folder(cli, tmp_path):
    assert_refused(cli("report", tmp_path / "absent"), "No such file or directory")
    assert_refused(cli("report", tmp_path), "holds no TORCH_TRACE log and no capture")


@pytest.mark.parametrize(
    "content",
    [None, b"words", gzip.compress(HEADER)[:-8] + b"checksum", b'{\n"resourceSpans": ['],
    ids=["absent", "of another kind", "damaged gzip", "cut JSON"],
)
def test_escape_codes_in_a_path_stay_text(content, cli, tmp_path):
    path = tmp_path / "a\x1b[2J\n\x07b"
    if content:
        path.write_bytes(content)
    assert_refused(cli("report", path), r"a\x1b[2J\n\x07b")


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{\n "resourceSpans": [\n {"scope', "is cut short or damaged at line 3"),
        ('{\n "resourceSpans": [1]}', "is not laid out as OTLP writes it"),
        ('{"data": [{"spans": [{"operationName": 1}]}]}', "is not laid out as Jaeger writes it"),
        ('{\n "resourceSpans":' + "[" * 10**6, "nests its JSON too deeply"),
    ],
    ids=["cut", "otlp", "jaeger", "deep"],
)
def test_a_document_that_cannot_be_read(content, words, cli, tmp_path):
    (tmp_path / "file").write_text(content)
    assert_refused(cli("report", tmp_path / "file"), words)


REQUESTS = b'{"resourceSpans":['


def deep_phases():
    log = Log()
    for _ in range(1001):
        log.event("B", "again")
    return str(log).encode()


def huge_payload():
    return HEADER + b'{"chromium_event": {}, "has_payload": ""}\n' + (b"\t" * 2**20 + b"\n") * 65


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (lambda: b"x" * (65 << 20), "a line of over 64 MiB"),
        (huge_payload, "a payload of over 64 MiB"),
        (lambda: gzip.compress(b"\n" * 2**24) * 5, "unpacks to over 300 times its size"),
        (lambda: gzip.compress(HEADER)[:-8] + b"checksum", "damaged gzip data"),
        (lambda: HEADER + b'{"str": ' + b"[" * 10**6, "nests its JSON too deeply"),
        (lambda: b'{"resourceSpans":' + b"[" * 10**6, "nests its JSON too deeply"),
        (
            lambda: gzip.compress(REQUESTS + b"{}," * 2 * 10**7),
            "unpacks to over 300 times its size",
        ),
        (lambda: gzip.compress(HEADER + b'{"str": 1}\n' + b"x\n" * 10**7), "unpacks to over 300"),
        (lambda: REQUESTS + b"{}," * 10**6, "more JSON objects for its size"),
        (lambda: b'{\n"resourceSpans": [' + b"{},\n" * 10**6, "more JSON objects for its size"),
        (lambda: HEADER + b'{"str": [' + b"[]," * 10**6, "more JSON objects for its size"),
        (deep_phases, "nests phases over 1,000 deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_limits(content, words, cli, tmp_path):
    (tmp_path / "file").write_bytes(content())
    assert_refused(cli("report", tmp_path / "file"), words)
    (tmp_path / "file").unlink()


def test_the_page_never_replaces_a_log(cli, tmp_path):
    first, second = (Log(pid=pid).compile("0/0", 1).save(tmp_path / f"{pid}.log") for pid in (1, 2))
    before = first.read_bytes()
    assert_refused(cli("report", "--html", first, second), "exists and is no page")
    assert first.read_bytes() == before
    assert_refused(cli("report", first, "--html", tmp_path / "absent" / "a.html"), "cannot write")


def test_the_jobs_text_cannot_steer_the_terminal(cli, tmp_path):
    text = "a\x1b]0;title\x07\x9b2J\u202e\ud800"
    plain = Log().compile("0/0", 1).save(tmp_path / "plain.log")
    log = Log().compile("0/0", 1, code=(text, f"/{text}.py", 1), fail_type=text, fail_reason=text)
    log.compile("1/0", 1, breaks_at=("/job/a.py", 3, text[:-1])).save(tmp_path / "odd.log")
    for result in (cli("report", tmp_path / "odd.log"), cli("diff", plain, tmp_path / "odd.log")):
        assert r"a\x1b]0;title\x07\x9b2J\u202e" in result.stdout
        assert result.stdout.replace("\n", "").isprintable()


def test_a_request_that_protobuf_cannot_hold_is_skipped(cli, tmp_path):
    span = rb'{"endTimeUnixNano": "5", "\ud800": 1}'
    (tmp_path / "file").write_bytes(b'{"resourceSpans":[{"scopeSpans":[{"spans":[%s]}]}]}' % span)
    assert (
        "skipped 1 line" in cli("replay", tmp_path / "file", "--capture", tmp_path / "out").stderr
    )


def sample_log():
    log = Log(rank=0).compile("0/0", 1, breaks_at=("/job/train.py", 11), wasted=1)
    config = json.dumps({"limit": 8})
    with log.compiling(
        "0/1", reason='["0/0: x == 1"]', dynamo_config=config, fail_type="Unsupported"
    ):
        log.event("i", "fx_graph_cache_hit", key="k", components=["[a] gm: 1"], time_saved_ns=5)
    log.stamp = "0/0"
    log.timed("entire_backward_compile", 1)
    log.record("bwd_compilation_metrics", {"duration_us": 1, "fail_type": None})
    log.stamp = "1/0"
    log.stack(("old", "/job/train.py", 1))
    times = {"start_time": 1e9, "entire_frame_compile_time_s": 1, "restart_reasons": ["why"]}
    log.record("compilation_metrics", {"co_name": "old", **times})
    log.record("bwd_compilation_metrics", {"code_gen_time_s": 1})
    return str(log).encode()


JSON_VALUE = re.compile(rb"(?<=[:\[] )[^,{}\[\]\n]+|(?<=:)[^,{}\[\]\n ]+|\{[^{}]*\}|\[[^\[\]]*\]")
ODD_VALUES = [
    *b"null true 0 -1 1.5 1e308 NaN -Infinity [] [[]] [1] {} 9223372036854775808".split(),
    *rb'"" "0" "None" "B" "E" "dynamo" "\ud800" "\u0000" "NaN" "-5" "99999999999999999999"'.split(),
    b"9" * 5000,
]


@st.composite
def damaged(draw, data):
    for _ in range(draw(st.integers(1, 6))):
        values = list(JSON_VALUE.finditer(data))
        start, end = sorted(draw(st.tuples(*[st.integers(0, len(data))] * 2)))
        how = draw(st.sampled_from(["value"] * 4 + ["cut", "repeat", "bytes"]))
        if how == "value" and values:
            start, end = draw(st.sampled_from([value.span() for value in values]))
            middle = draw(st.sampled_from(ODD_VALUES))
        elif how == "bytes":
            end, middle = start, draw(st.binary(max_size=8))
        else:
            middle = data[start:end] * 2 * (how == "repeat")
        data = data[:start] + middle + data[end:]
    return data


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["log", "capture", "indented"])
@pytest.mark.thorough
def test_fuzz(kind, cli, tmp_path):
    clean, file = tmp_path / "clean.log", tmp_path / "damaged"
    clean.write_bytes(sample_log())
    assert cli("replay", clean, "--capture", tmp_path / "capture").status == 0
    if kind != "log":
        (clean,) = (tmp_path / "capture").glob("*.traces.jsonl")
    if kind == "indented":
        clean.write_text(clean.read_text().replace('{"resourceSpans"', '{\n"resourceSpans"'))

    @settings(max_examples=150, suppress_health_check=list(HealthCheck))
    @given(damaged(clean.read_bytes()))
    def survives(data):
        file.write_bytes(data)
        for words in (
            ["report", file, "--html", tmp_path / "page.html", "--perfetto", tmp_path / "trace"],
            ["diff", clean, file],
            ["replay", file, "--capture", tmp_path / "out", "--shift-to-now"],
        ):
            assert cli(*words).status in (0, 2)
        as_json = cli("report", "--json", file).stdout
        json.loads(as_json or "0", parse_constant=pytest.fail)
        assert not faults.errors

    survives()
