"""Runs `otel-pt2 try` on ten workloads: python -m benchmarks.findings [--output DIR] [NAME...]

It prints the table of docs/try.md. Run nothing else meanwhile.
"""

from __future__ import annotations

import argparse
import json
import os
import statistics
import subprocess
import sys
from pathlib import Path

LIBRARY = Path(__file__).with_name("library")
WORKLOADS = {
    "GPT training, Inductor": "gpt.py",
    "timm ViT, short last batch, Inductor": "timm_vit.py",
    "DistilBERT, Inductor": "bert.py",
    "Trainer with LoRA": "trainer_lora.py",
    "Llama `generate`, static cache": "llama.py static",
    "Llama `generate`, dynamic cache": "llama.py dynamic",
    "UNet at two sizes": "unet.py",
    "Whisper training": "whisper.py",
    "DETR training": "detr.py",
    "Lightning": "lightning_module.py",
}
STEPS = 600
COLUMNS = ("Workload", "Kept", "Compiles", "Compile CPU", "Saved", "Step to eager", "The trial")


def try_fixes(command: str, output: Path | None) -> dict:
    words = ["try", "--json", f"--steps={STEPS}", *([f"--output={output}"] if output else [])]
    done = subprocess.run(
        [sys.executable, "-m", "otel_pt2", *words, *command.split()],
        # Models this small gain nothing from threads, whose scheduling only adds noise.
        env={**os.environ, "OMP_NUM_THREADS": "1"},
        cwd=LIBRARY,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


def saving(result: dict) -> float:
    return 1 - result["after"]["compile_cpu_seconds"] / result["before"]["compile_cpu_seconds"]


def row(name: str, result: dict) -> list[str]:
    kept = [f"`{each['rule']}`" for each in result["trials"] if each["verdict"] == "kept"]
    costs = [result["before"], result["after"]] if kept else [result["before"]]
    return [
        name,
        ", ".join(dict.fromkeys(kept)) or f"None of {len(result['trials'])}",
        " → ".join(str(cost["compiles"]) for cost in costs),
        " → ".join(f"{cost['compile_cpu_seconds']:.1f}" for cost in costs) + " s",
        f"{saving(result):.0%}",
        " → ".join(f"{cost['step_ratio']:.2f}" if cost["step_ratio"] else "-" for cost in costs),
        f"{result['runs']} runs, {result['seconds']:.0f} s",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, help="keep each trial's result and captures there")
    parser.add_argument("names", nargs="*", help="run only the workloads whose name holds one")
    arguments = parser.parse_args()
    print("|", " | ".join(COLUMNS), "|\n" + "|---" * len(COLUMNS) + "|")
    savings = []
    for name, command in WORKLOADS.items():
        if not arguments.names or any(part in name for part in arguments.names):
            folder = command.replace(".py", "").replace(" ", "-")
            result = try_fixes(command, arguments.output and arguments.output.absolute() / folder)
            print("|", " | ".join(row(name, result)), "|", flush=True)
            savings.append(saving(result))
    print(f"\nThe median saving is {statistics.median(savings):.0%}.")


if __name__ == "__main__":
    main()
