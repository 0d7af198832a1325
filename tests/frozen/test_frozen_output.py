"""The wire, a capture and `report --json`, of fixed notes and logs, against stored copies.

After a change that is meant, run this with STORE_OUTPUT=1, and read the difference in git.
"""

import base64
import json
import os
import re
from pathlib import Path

import pytest
from google.protobuf.json_format import MessageToDict

from tests.support import jobs
from tests.support.receiver import HttpReceiver

HERE = Path(__file__).parent
LOGS = {"log": HERE / "train.log.gz", "old_log": jobs.ROOT / "tests/fixtures/torch-2.5.log.gz"}
SETTINGS = {"OTEL_LOGS_EXPORTER": "otlp", "OTEL_SERVICE_NAME": "train", "OTEL_PT2_JOB_ID": "job-1"}
# These tell of the machine, the moment or a version.
OF_THIS_RUN = {"host.name", "process.pid", "service.instance.id", "pt2.torch.version"}
OF_THIS_RUN |= {"telemetry.sdk.version"}


def from_the_wire(request):
    text = json.dumps(MessageToDict(request, use_integers_for_enums=True))
    ids = r'("(?:traceId|spanId|parentSpanId)": )"([^"]*)"'
    return json.loads(re.sub(ids, lambda m: f'{m[1]}"{base64.b64decode(m[2]).hex()}"', text))


def plain(node):
    """With each list of attributes as an object."""
    if isinstance(node, dict):
        return {
            k: plain(v) for k, v in node.items() if k not in ("version", "observedTimeUnixNano")
        }
    if isinstance(node, list) and node and isinstance(node[0], dict) and "key" in node[0]:
        return {e["key"]: "?" if e["key"] in OF_THIS_RUN else e["value"] for e in node}
    return list(map(plain, node)) if isinstance(node, list) else node


def items_in(requests):
    """However they were batched: each envelope, span and log record, and each last metric."""
    envelopes, items, metrics = {}, [], {}
    for groups in (groups for request in plain(requests) for groups in request.values()):
        for group in groups:
            (scopes,) = (group.pop(key) for key in list(group) if key.startswith("scope"))
            for scope in scopes:
                items += scope.pop("spans", []) + scope.pop("logRecords", [])
                metrics |= {metric["name"]: metric for metric in scope.pop("metrics", [])}
                envelopes[str((group, scope))] = group | scope
    undated = re.sub(r'"\w*[tT]imeUnixNano": "\d+"', '"time": 0', json.dumps([*metrics.values()]))
    return [*envelopes.values(), *items, *sorted(json.loads(undated), key=lambda m: m["name"])]


def numbered(items):
    """A job's ids are random, so each becomes its place in order of appearance."""
    places = {}

    def place(found):
        return f'"id {places.setdefault(found[0], len(places))}"'

    return json.loads(re.sub(r'"(?:[0-9a-f]{16}){1,2}"', place, json.dumps(items)))


def assert_as_stored(name, items):
    path = HERE / "stored" / f"{name}.jsonl"
    if os.environ.get("STORE_OUTPUT"):
        path.write_text("".join(f"{json.dumps(each)}\n" for each in items))
    assert items == list(map(json.loads, path.read_text().splitlines()))


def assert_all_as_stored(name, backend, capture, summary, rename=list):
    sent = sorted(backend.telemetry.requests, key=lambda request: request[0], reverse=True)
    assert_as_stored(f"{name}.wire", rename(items_in([from_the_wire(r) for _, r in sent])))
    files = sorted(capture.iterdir(), reverse=True)
    lines = [json.loads(line) for path in files for line in path.read_text().splitlines()]
    assert_as_stored(f"{name}.capture", rename(items_in(lines)))
    fields = summary(capture) | {"torch_version": "?"}
    assert_as_stored(f"{name}.report", [{key: value} for key, value in fields.items()])


def test_fixed_notes(tmp_path, summary):
    with HttpReceiver() as backend:
        env = {**backend.environment, **SETTINGS, "OTEL_PT2_CAPTURE": tmp_path}
        done = jobs.run_python([HERE / "notes_job.py"], env, bridge=False)
    assert (done.returncode, done.stderr) == (0, "")
    assert_all_as_stored("notes", backend, tmp_path, summary, numbered)


@pytest.mark.parametrize("name", LOGS)
def test_a_fixed_log(name, tmp_path, cli, summary, monkeypatch):
    with HttpReceiver() as backend:
        for variable, value in (backend.environment | SETTINGS).items():
            monkeypatch.setenv(variable, str(value))
        assert cli("replay", LOGS[name], "--capture", tmp_path).status == 0
    assert_all_as_stored(name, backend, tmp_path, summary)
    assert_as_stored(f"{name}.own_report", [dict([item]) for item in summary(LOGS[name]).items()])
