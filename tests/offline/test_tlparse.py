"""What the real tlparse leaves of a log, against that log."""

import json
import shutil
import sys
from pathlib import Path

import pytest

from tests.support import jobs
from tests.support.handmade import Log

pytestmark = pytest.mark.slow


@pytest.fixture(params=["graph_breaks", "recompiles"])
def parsed(request, scenario, tmp_path):
    (log,) = scenario(request.param).trace.iterdir()
    tlparse = Path(sys.executable).with_name("tlparse")
    assert jobs.run([tlparse, log, "-o", tmp_path / "out", "--no-browser"]).returncode == 0
    return log, tmp_path / "out"


def outline(run, *fields):
    return [[row[field] for field in ("id", "kind", "outcome", *fields)] for row in run["compiles"]]


def test_a_folder_with_its_raw_log_counts_once(parsed, summary):
    log, folder = parsed
    assert outline(summary(folder), "seconds") == outline(summary(log), "seconds")


def test_a_folder_without_it_gives_the_same_compiles_and_findings(parsed, summary, cli):
    log, folder = parsed
    (folder / "raw.log").unlink()
    whole, left = summary(log), summary(folder)
    assert outline(left, "label", "seconds") == outline(whole, "label", "seconds")
    assert left["counts"] == whole["counts"]
    assert [row["where"] for row in left["causes"]] == [row["where"] for row in whole["causes"]]
    assert "without a raw log, it lacks" in cli("report", folder).stderr
    assert cli("diff", log, folder, "--fail-on", "compiles").status == 0
    assert cli("replay", folder, "--capture", folder.parent / "replayed").status == 0
    assert summary(folder.parent / "replayed")["counts"] == whole["counts"]


def test_the_events_alone_give_the_times_and_the_recompiles(parsed, summary, cli, tmp_path):
    log, folder = parsed
    events = shutil.copy(folder / "chromium_events.json", tmp_path)
    whole, left = summary(log), summary(events)
    assert outline(left, "seconds") == outline(whole, "seconds")
    assert left["counts"]["recompiles"] == whole["counts"]["recompiles"]
    assert "by itself, it lacks" in cli("report", events).stderr


EVENT = {"name": "dynamo", "cat": "dynamo_timed", "ts": 1.7e15, "args": {"compile_id": "0/1"}}
EVENTS = json.dumps([EVENT | {"ph": phase} for phase in "BE"], indent=1)


def test_events_that_are_cut_short_are_refused(cli, tmp_path):
    (tmp_path / "events.json").write_text(EVENTS[:-20])
    done = cli("report", tmp_path / "events.json")
    assert done.status == 2 and "cut short or damaged" in done.stderr


@pytest.mark.parametrize(("name", "is_read"), [("reason.txt", True), ("../reason.txt", False)])
def test_a_payload_is_read_only_from_the_folder(cli, tmp_path, name, is_read):
    (folder := tmp_path / "out").mkdir()
    (folder / name).write_text("0/0: tensor 'x' size mismatch at index 0. expected 4, actual 5")
    (folder / "chromium_events.json").write_text(EVENTS)
    record = {"artifact": {"name": "recompile_reasons"}, "frame_id": 0, "frame_compile_id": 1}
    lines = {"string_table": ["a.py"]}, record | {"payload_filename": name}
    (folder / "raw.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert ("size mismatch" in cli("report", folder, "--json").stdout) == is_read


def test_a_log_that_ends_at_its_error_has_failed(summary, tmp_path):
    log = Log()
    log.stamp = "0/0"
    log.event("B", "dynamo")
    log.timed("compile_attempt_0", 1)
    stack = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    f()\n'
    log.artifact("dynamo_error", f"{stack}torch._dynamo.exc.TorchRuntimeError: no such size")
    run = summary(log.save(tmp_path / "job.log"))
    assert (run["counts"]["errors"], run["counts"]["interrupted"]) == (1, 0)
