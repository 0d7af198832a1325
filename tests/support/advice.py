"""The programs that rules are tested on, and following a finding's fix.

A program's docstring gives `Rule:` and the `Names:` that its first finding must have, and `Then:`
any rule that is left after its fix. `# <- here` marks each line that would be a right one. Settings
and edits are applied as they are given. Where the fix is words, `# goes` marks a line to remove and
`# then: CODE` one to add; `# else: CODE` is added only where this PyTorch lacks the setting. The
job sees none of these marks.
"""

import ast
import json
import re
import sys
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path

from otel_pt2.desk.offline.load import load_runs
from otel_pt2.shared.model import findings
from otel_pt2.shared.model.names import MASK
from otel_pt2.shared.summary.summary import summarize_run
from tests.support import jobs

FOLDER = jobs.ROOT / "tests" / "diagnose" / "programs"
# The line where a class is defined is not known, so the finding has the line that uses it.
MAY_MISS_THE_LINE = {"subclass_per_layer"}
ON_GUARDS = ("recompile", "recompile_limit", "slow_guards")
_MARKS = re.compile(r" *# (<- here|goes|then:|else:).*")


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str
    summary: dict
    capture: Path
    counters: dict  # PyTorch's own

    def counted(self, group, name):
        return self.counters.get(group, {}).get(name, 0)

    @property
    def rules(self):
        return [cause["rule"] for cause in self.summary["causes"]]


class Program:
    def __init__(self, path, arguments=(), prelude=""):
        self.options = {"arguments": arguments, "prelude": prelude}
        self.path, self.lines = path, path.read_text().splitlines()
        self.plain_lines = [_MARKS.sub("", line) for line in self.lines]

    def __repr__(self):
        return self.path.stem

    def says(self, field):
        found = (line.partition(":")[2] for line in self.lines if line.startswith(f"{field}:"))
        return [word.strip() for word in next(found, "").split(",") if word.strip()]

    @property
    def right_lines(self):
        marked = [(n, line) for n, line in enumerate(self.lines, 1) if "# <- here" in line]
        # Python 3.10 places the call of a decorator on the line of its `def`.
        below = [n + 1 for n, line in marked if line[0] == "@" and sys.version_info < (3, 11)]
        return [number for number, _ in marked] + below

    def assert_answered(self, summary, knows_lines=True):
        """The first finding is the mistake, and a healthy program has none."""
        rules = [cause["rule"] for cause in summary["causes"]]
        if not self.says("Rule"):
            assert rules == self.says("True advice")
            assert {each["rule"] for each in summary["expected"]} == set(self.says("Expected"))
            return
        assert rules[:1] == self.says("Rule")
        first = summary["causes"][0]
        # A PyTorch that keeps no line for a guard leaves the line of the call.
        is_call = not knows_lines and first["kind"] in ON_GUARDS
        assert first["line"] in self.right_lines or is_call or repr(self) in MAY_MISS_THE_LINE
        shown = first["source"].partition(MASK)[0].rstrip("'")
        assert shown and shown in self.lines[first["line"] - 1]
        told = " ".join(first[field] for field in ("title", "subject", "advice")).replace("_", " ")
        assert [name for name in self.says("Names") if name.replace("_", " ") not in told] == []
        assert first["saving"] is None or 0 < first["saving"] <= first["seconds"] + 1e-9

    def run(self, folder, env=None):
        return run(folder / self.path.name, self.plain_lines, env, **self.options)

    def run_with(self, fix, folder, env=None):
        own = edited(self.plain_lines, fix["edits"])
        lines, docstring = [], ast.parse("\n".join(self.lines)).body[0]
        for number, (line, plain) in enumerate(zip(self.lines, own, strict=True), 1):
            # A log call's setting is Python, and another mistake may have given a variable.
            has_setting = fix["setup"] or (fix["env"] and not line.endswith("# else: pass"))
            by_hand = "" if has_setting else line.partition("# else: ")[2]
            if added := line.partition("# then: ")[2] or by_hand:
                lines.append(re.match(" *", line)[0] + added)
            elif not line.endswith(" goes"):
                lines.append(plain)
            lines += fix["setup"] if number == docstring.end_lineno else []
        return run(folder / self.path.name, lines, fix["env"] | (env or {}), **self.options)


def edited(lines, edits):
    """Each keeps its place in the list, so that an item may then hold several lines or none."""
    lines = list(lines)
    for edit in edits:
        first, last = edit["line"] - 1, edit["end_line"] - 1
        new = (
            lines[first][: edit["column"]] + edit["replacement"] + lines[last][edit["end_column"] :]
        )
        lines[first : last + 1] = [new, *[""] * (last - first)]
    return lines


def joined(fixes):
    """The settings of all, and the first one's code, since each replaces the same statement."""
    settings = findings.joined(findings.Fix(fix["env"], tuple(fix["setup"])) for fix in fixes)
    return asdict(settings) | {"edits": next((fix["edits"] for fix in fixes if fix["edits"]), [])}


def programs(*kinds):
    return [Program(path) for kind in kinds for path in sorted((FOLDER / kind).glob("*.py"))]


def run(path, lines, env=None, arguments=(), prelude=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(lines))
    capture, witnessed = path.parent / "capture", path.parent / uuid.uuid4().hex
    witnessed.mkdir()
    settings = {
        "OTEL_PT2_CAPTURE": capture,
        "WITNESS_FOLDER": witnessed,
        "OTEL_PT2_EXIT_TIMEOUT": 30,
        "TORCH_COMPILE_CACHE_KEY_TAG": uuid.uuid4().hex,
    }
    prelude += "\n" + (jobs.WITNESS / "sitecustomize.py").read_text()
    done = jobs.run_python([path, *arguments], settings | (env or {}), prelude=prelude)
    assert not jobs.bridge_lines(done.stderr)
    assert not re.search(r"otel_pt2\S+ \w*Warning", done.stderr)
    assert capture.exists(), done.stderr
    last = load_runs([capture], show_progress=False).runs[-1]
    summary = asdict(summarize_run(last))
    counters = next((json.loads(found.read_text()) for found in witnessed.iterdir()), {})
    return Outcome(done.returncode, done.stdout, done.stderr, summary, capture, counters)
