"""Captures of the rules' programs, stored with their findings, so that rules are tested quickly.

`python -m tests.support.stored` stores a capture of each program that has none, and writes down
what the rules now find on all of them. Read the difference in git before you commit it.
"""

import gzip
import json
import re
import socket
import sys
import sysconfig
import tempfile
from dataclasses import asdict
from pathlib import Path

from otel_pt2.desk.offline.load import load_runs
from otel_pt2.shared.summary.summary import summarize_run
from tests.support import advice, jobs

FOLDER = jobs.ROOT / "tests" / "diagnose" / "captures"


def capture_of(program):
    return FOLDER / f"{program!r}.jsonl.gz"


def findings_file_of(program):
    return FOLDER / f"{program!r}.json"


def findings_on(program):
    (run,) = load_runs([capture_of(program)], show_progress=False).runs
    summary = asdict(summarize_run(run))
    return json.loads(json.dumps({name: summary[name] for name in ("causes", "expected")}))


def without_this_machine(text, job_folder):
    places = {
        job_folder: "/srv/job",
        job_folder[2:]: "srv/job",  # as PyTorch shortens it in a guard
        sys.prefix: "/opt/venv",
        sysconfig.get_path("stdlib"): f"/usr/lib/python{sysconfig.get_python_version()}",
        jobs.ROOT: "/opt/otel-pt2",
        json.dumps(socket.gethostname()): '"node-0"',
    }
    for here, there in places.items():
        text = text.replace(str(here), there)
    return re.sub(r"torchinductor_\w+/", "torchinductor_user/", text)


def store(program):
    with tempfile.TemporaryDirectory() as folder:
        outcome = program.run(Path(folder), {"OTEL_PT2_MIN_SPAN_MS": 1000})
        text = "".join(path.read_text() for path in outcome.capture.glob("*.traces.jsonl"))
    packed = gzip.compress(without_this_machine(text, folder).encode(), mtime=0)
    capture_of(program).write_bytes(packed)


if __name__ == "__main__":
    for each in advice.programs("reported", "made", "healthy"):
        if not capture_of(each).exists():
            store(each)
        findings_file_of(each).write_text(json.dumps(findings_on(each), indent=1) + "\n")
