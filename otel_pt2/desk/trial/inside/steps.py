"""Records a process's calls, steps and compiles as lines of JSON, and stops it after the last."""

import fcntl
import gc
import json
import os
import re
import sys
import threading
import time
import uuid
from collections import Counter
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn, TextIO

import torch

import otel_pt2
from otel_pt2.desk.trial.inside import caches, devices, outputs
from otel_pt2.desk.trial.inside.graphs import watch_graphs
from otel_pt2.desk.trial.plan import (
    ALIVE,
    OPTIMIZER,
    RECORD,
    STOPPED,
    Plan,
    is_eager_turn,
    step_begun_by,
)
from otel_pt2.job.hooks.patching import shielded
from otel_pt2.shared.model.code import is_users
from otel_pt2.shared.model.source_text import lines_of

MOST_ACCUMULATED, MOST_EVALUATED = 500, 10_000  # further calls, while waiting for a step
_WILL_TRAIN = re.compile(r"\.backward\(|\.fit\(|\.train\(\)|\boptim\b")


class StepRecorder:
    def __init__(self, plan: Plan) -> None:
        self._plan, self._graphs = plan, list[str | None]()
        self._forget()
        os.register_at_fork(after_in_child=self._forget)
        # Not registered as a callback, which `torch._dynamo.reset()` would remove.
        handler = torch._dynamo.callback_handler
        handler.run_start_callbacks = _then(handler.run_start_callbacks, self._begin_compile)
        handler.run_end_callbacks = _then(handler.run_end_callbacks, self._end_compile)
        if plan.mode == "compiled":
            watch_graphs(self._graphs)
        if plan.mode == "eager_kernels":
            torch.compiler.set_stance(force_backend="aot_eager")
            torch.use_deterministic_algorithms(True, warn_only=True)

    def _forget(self) -> None:
        self.in_call = threading.Lock()  # only the outermost call counts
        self.is_compiling, self.is_eager = False, self._plan.mode == "eager"
        self._file: TextIO | None = None
        self._name = uuid.uuid4().hex
        self._owners: dict[str, dict[int, int]] = {}
        self._calls: Counter[str] = Counter()
        self._since_step: Counter[tuple[str, bool]] = Counter()
        self._steppers: set[str] = set()  # optimizers, and compiled calls that hold their step
        self._began: dict[str, float] = {}
        self._label, self._random_state = "", b""

    def begin_call(self, name: str, owner: int) -> None:
        self._label = "" if devices.is_capturing() else self._begin(name, owner)
        self._graphs.clear()
        if self._label and self._plan.mode != "timed":
            self._random_state = devices.random_state()

    def end_call(self, result: object) -> None:
        if self._label and self._plan.mode != "timed":
            drew = devices.random_state() != self._random_state
            found = outputs.digests(result)
            returned = found or outputs.of_weights()
            self._write(outputs=returned, are_weights=not found, drew=drew, graphs=self._graphs)

    def optimizer_stepped(self, optimizer: int) -> None:
        if not self.in_call.locked():
            if not devices.is_capturing():
                self._begin(OPTIMIZER, optimizer)
        elif self._label not in self._steppers:
            self._steppers.add(self._label)
            self._write(stepper=self._label)

    def _begin(self, name: str, owner: int) -> str:
        owners = self._owners.setdefault(name, {})
        label = f"{name}#{owners.setdefault(owner, len(owners))}"
        step = step_begun_by(label, self._calls[label])
        self._calls[label] += 1
        if name == OPTIMIZER:
            self._steppers.add(label)
        is_timed = self._plan.mode == "timed" and label == self._plan.leader
        if is_timed:
            devices.wait()
            self.is_eager = is_eager_turn(step) and step not in self._plan.compiling_steps
        seconds = time.perf_counter() - self._began[label] if label in self._began else None
        is_last = self._is_last(label, step)
        if name == OPTIMIZER or not is_last:
            self._write(call=label, after=seconds, has_grad=torch.is_grad_enabled())
        if is_last:
            self._stop()
        self._began[label] = time.perf_counter()
        return label

    def _is_last(self, label: str, step: int) -> bool:
        if label in self._steppers:
            self._since_step.clear()
            return step == self._plan.steps
        has_grad = torch.is_grad_enabled()
        calls = self._since_step[label, has_grad]
        self._since_step[label, has_grad] += 1
        if calls == self._plan.steps and not self._steppers and not _has_optimizer():
            # A job may evaluate at length before it makes one.
            return has_grad or not any(map(_WILL_TRAIN.search, lines_of(_script())))
        return calls == self._plan.steps + (MOST_ACCUMULATED if has_grad else MOST_EVALUATED)

    def _begin_compile(self) -> None:
        self.is_compiling = True
        caches.enforce(self._plan.cache)
        self._write(compile=True)

    def _end_compile(self) -> None:
        self.is_compiling = False

    def _write(self, **fields: object) -> None:
        if self._file is None:
            self._file = self._path(RECORD).open("a", buffering=1)
            fcntl.lockf(self._file, fcntl.LOCK_EX)  # shows the trial that this process lives
            rank, cpu = os.environ.get("RANK", ""), time.process_time()
            self._write(rank=rank, sources=_sources(), started=time.time(), start_up_cpu=cpu)
        self._file.write(json.dumps(fields) + "\n")

    def _path(self, suffix: str) -> Path:
        return Path(self._plan.folder, self._name + suffix)

    def _stop(self) -> NoReturn:
        """Wait to be killed: an exit would break other ranks, and could save a checkpoint."""
        try:
            otel_pt2.flush(timeout=60)
            self._path(STOPPED).write_text(os.environ.get("LOCAL_WORLD_SIZE", ""))
            with Path(self._plan.folder, ALIVE).open() as alive:
                fcntl.lockf(alive, fcntl.LOCK_SH)
        finally:
            os._exit(0)


def _script() -> str:
    return str(getattr(sys.modules["__main__"], "__file__", ""))


def _sources() -> list[str]:
    modules = (each for each in list(sys.modules.values()) if type(each) is ModuleType)
    files = (str(vars(each).get("__file__") or "") for each in modules)
    return [os.path.abspath(each) for each in files if each and is_users(each)]


def _has_optimizer() -> bool:
    return any(issubclass(type(each), torch.optim.Optimizer) for each in gc.get_objects())


def _then(first: Any, second: Any) -> Any:
    safely = shielded(second)

    def both(arguments: object) -> None:
        first(arguments)
        safely()

    return both
