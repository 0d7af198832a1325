"""Records a process's calls and compiles as lines of JSON, and stops it after the last step."""

from __future__ import annotations

import json
import os
import sys
import threading
import time
from collections import Counter
from pathlib import Path
from typing import Any, NoReturn, TextIO

import psutil
import torch

import otel_pt2
from otel_pt2.sources.live.patching import shielded
from otel_pt2.trial.inside import caches, outputs
from otel_pt2.trial.plan import RECORD, STOPPED, Plan, is_eager_turn


class StepRecorder:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        # Not registered as callbacks, which `torch._dynamo.reset()` would remove.
        handler = torch._dynamo.callback_handler
        handler.run_start_callbacks = _then(handler.run_start_callbacks, self._begin_compile)
        handler.run_end_callbacks = _then(handler.run_end_callbacks, self._end_compile)
        if plan.mode == "eager_kernels":
            torch.compiler.set_stance(force_backend="aot_eager")

    def _forget(self) -> None:
        self.in_call = threading.Lock()  # only the outermost call counts
        self.is_compiling, self.is_eager = False, self._plan.mode == "eager"
        self._file: TextIO | None = None
        self._owners: dict[str, dict[int, int]] = {}
        self._calls: Counter[str] = Counter()
        self._step_start = self._tools_cpu = 0.0
        self._random_state = b""

    def begin_call(self, name: str, owner: int) -> None:
        owners = self._owners.setdefault(name, {})
        label = f"{name}#{owners.setdefault(owner, len(owners))}"
        number = self._calls[label]
        self._calls[label] += 1
        is_timed = self._plan.mode == "timed"
        if is_timed and label == self._plan.leader:
            self._end_step(number - 1)
        if number == self._plan.steps:
            self._stop()
        if not is_timed:
            self._write(call=label, at=time.perf_counter())
            self._random_state = outputs.random_state()
        elif label == self._plan.leader:
            self.is_eager = is_eager_turn(number) and number not in self._plan.compiling_steps
            self._write(call=label)
            self._step_start = time.perf_counter()

    def end_call(self, result: object) -> None:
        if self._plan.mode != "timed":
            drew = outputs.random_state() != self._random_state
            found = outputs.digests(result)
            self._write(outputs=found or outputs.of_weights(), are_weights=not found, drew=drew)

    def _end_step(self, step: int) -> None:
        for device in outputs.devices_in_use():
            device.synchronize()
        if step >= 0:
            self._write(step=step, seconds=time.perf_counter() - self._step_start)

    def _begin_compile(self) -> None:
        self.is_compiling = True
        caches.enforce(self._plan.cache)
        self._write(compile=True)
        self._tools_cpu -= _ended_childrens_cpu()

    def _end_compile(self) -> None:
        self.is_compiling = False
        self._tools_cpu += _ended_childrens_cpu()
        self._write(tools_cpu=self._tools_cpu + _compile_workers_cpu())

    def _write(self, **fields: object) -> None:
        if self._file is None:
            self._file = self._path(RECORD).open("a", buffering=1)
            main = getattr(sys.modules["__main__"], "__file__", "")
            rank, cpu = os.environ.get("RANK", ""), time.process_time()
            self._write(rank=rank, main=main, started=time.time(), start_up_cpu=cpu)
        self._file.write(json.dumps(fields) + "\n")

    def _path(self, suffix: str) -> Path:
        return Path(self._plan.folder, f"{os.getpid()}{suffix}")

    def _stop(self) -> NoReturn:
        """Wait to be killed: an exit would break other ranks, and could save a checkpoint."""
        try:
            otel_pt2.flush(timeout=60)
            self._path(STOPPED).write_text(os.environ.get("LOCAL_WORLD_SIZE", ""))
            while psutil.pid_exists(self._plan.trial_pid):
                time.sleep(0.2)
        finally:
            os._exit(0)


def _then(first: Any, second: Any) -> Any:
    safely = shielded(second)

    def both(arguments: object) -> None:
        first(arguments)
        safely()

    return both


def _ended_childrens_cpu() -> float:
    """During a compile these are the C++ compiler, and Inductor's probes of the CPU."""
    times = os.times()
    return times.children_user + times.children_system


def _compile_workers_cpu() -> float:
    """Triton's kernels are compiled in a pool that outlives the compile."""
    total = 0.0
    for child in psutil.Process().children(recursive=True):
        try:
            if any("compile_worker" in word for word in child.cmdline()):
                total += sum(child.cpu_times()[:4])
        except psutil.Error:  # expected: it has just ended
            continue
    return total
