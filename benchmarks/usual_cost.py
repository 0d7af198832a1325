"""Holds healthy models against the usual cost: python -m benchmarks.usual_cost FOLDER [NAME...]

Each named model of the survey is first trained for a step under Inductor, into FOLDER. Then it
reads every capture there, such as those of `benchmarks.survey --keep FOLDER`, and prints each
part's ratios. It exits with 1 if any model got the finding `slow-compile`.
"""

from __future__ import annotations

import statistics
import sys
from collections import defaultdict
from pathlib import Path

from benchmarks import architectures
from otel_pt2.desk.offline.load import load_runs
from otel_pt2.shared.diagnose.cost import shares_of
from otel_pt2.shared.facts.cost import Cost
from tests.support import advice


def main(folder: Path, names: list[str]) -> int:
    for name in names:
        program = advice.Program(Path(architectures.__file__), [name, folder / f"{name}.pt"])
        program.run(folder / name / "inductor", {"SURVEY_TRAIN_WITH_INDUCTOR": 1})
    ratios, yardsticks, named = defaultdict(list), [], set()
    captures = sorted(folder.glob("*/*/capture"))
    for capture in captures:
        name, (run,) = capture.parent.parent.name, load_runs([capture], show_progress=False).runs
        compiles = {each.ids: each for each in run.compiles}
        named |= {name for each in run.findings if each.rule == "slow-compile"}
        for each in run.compiles:
            yardsticks += [cost.yardstick for cost in each.all(Cost)]
            for share in shares_of(each, compiles):
                ratios[share.part] += [(share.ratio, name)] if share.ratio else []
    print(f"{len(captures)} runs. The yardstick: {statistics.median(yardsticks) * 1e3:.2f} ms")
    for part, found in ((part, found) for part, found in ratios.items() if found):
        median, (highest, name) = statistics.median(ratio for ratio, _ in found), max(found)
        print(f"| {part} | {len(found)} | {median:.1f} | {highest:.1f} ({name}) |")
    print("With the finding:", ", ".join(sorted(named)) or "none")
    return int(bool(named))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
