"""Pastes the advice on many library models: python -m benchmarks.survey [--keep DIR] [NAME...]

Each model runs as it is, and again with the block of settings. Findings that are still there are
then followed too, by their settings, their code, or by padding, and none may be left. It prints
the figures of benchmarks/README.md, and exits with 1 if a model is harmed or keeps a finding.
"""

from __future__ import annotations

import argparse
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch

from benchmarks import architectures
from tests.support import advice

SIZE_RULES = ("varying-shape", "pinned-size", "size-condition", "size-one")


@dataclass
class Result:
    name: str
    compiles: list[int] = field(default_factory=list)  # PyTorch's count of graphs, in each run
    rules: list[list[str]] = field(default_factory=list)
    harm: str = ""
    was_promised: bool = False
    stuck: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        runs = zip(self.compiles, self.rules, strict=True)
        steps = " → ".join(
            f"{number} ({', '.join(rules) or 'no finding'})" for number, rules in runs
        )
        stuck = f"STUCK: {', '.join(self.stuck)}" * bool(self.stuck)
        broken = "NO FEWER" * (self.was_promised and not self.has_fewer)
        return f"{self.name}: {steps} {self.harm} {stuck} {broken}".rstrip()

    @property
    def has_fewer(self) -> bool:
        return len(self.compiles) > 1 and self.compiles[1] < self.compiles[0]


def survey(scratch: Path, name: str) -> Result:
    result, folder = Result(name), scratch / name

    def run(step: str, fixes: list[dict], env: dict | None = None) -> advice.Outcome:
        output = folder / f"{step}.pt"
        program = advice.Program(Path(architectures.__file__), [name, output])
        outcome = program.run_with(advice.joined(fixes), folder / step, env)
        result.compiles.append(outcome.counted("stats", "unique_graphs"))
        result.rules.append(outcome.rules)
        if outcome.status:
            result.harm = f"CRASHED in the run `{step}`: {outcome.stderr.splitlines()[-1]}"
        elif not env and not are_close(folder / "plain.pt", output):
            result.harm = f"CHANGED OUTPUTS in the run `{step}`"
        return outcome

    last = plain = run("plain", [])
    pasted = [plain.summary["settings_to_paste"]]
    if pasted[0]["env"] or pasted[0]["setup"]:
        with_settings = (c for c in plain.summary["causes"] if c["fix"]["env"] or c["fix"]["setup"])
        result.was_promised = any(cause["saving"] for cause in with_settings)
        last = run("pasted", pasted)
    if (kept := last.summary["causes"]) and not result.harm:
        pads = any(map(says_to_pad, kept))
        fixes = [*pasted, *(cause["fix"] for cause in kept)]
        followed = run("followed", fixes, {"SURVEY_ONE_SIZE": 1} if pads else None)
        unfollowed = [c["rule"] for c in kept if not (any(c["fix"].values()) or says_to_pad(c))]
        result.stuck = unfollowed + followed.rules
    print(result, flush=True)
    return result


def says_to_pad(cause: dict) -> bool:
    return "Pad the inputs" in cause["advice"] and cause["rule"] in SIZE_RULES


def are_close(one: Path, other: Path) -> bool:
    pairs = zip(torch.load(one), torch.load(other), strict=True)
    return all(a.shape == b.shape and torch.allclose(a, b, 1e-4, 1e-5) for a, b in pairs)


def main() -> int:
    parser = argparse.ArgumentParser()
    parser.add_argument("names", nargs="*", default=architectures.NAMES)
    parser.add_argument("--keep", type=Path, help="a new folder for the runs' captures")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(partial(survey, arguments.keep or Path(scratch)), arguments.names))
    promised = [each for each in results if each.was_promised]
    figures = {
        "Architectures": len(results),
        "Crashed, or changed their outputs": sum(bool(each.harm) for each in results),
        "Kept a finding that could not be followed": sum(bool(each.stuck) for each in results),
        "Were promised a saving": len(promised),
        "Got fewer compiles, of those": sum(each.has_fewer for each in promised),
        "Got one compile, of those": sum(each.compiles[1] == 1 for each in promised),
    }
    print("", *(f"| {name} | {number} |" for name, number in figures.items()), sep="\n")
    return int(any(each.harm or each.stuck for each in results))


if __name__ == "__main__":
    sys.exit(main())
