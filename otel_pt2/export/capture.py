"""Writes one process's capture: a file for each signal, with one OTLP/JSON request a line."""

from __future__ import annotations

import contextlib
import json
import os
import threading
import time
from collections import deque
from typing import Any, NamedTuple

import google.protobuf.json_format  # noqa: F401 - here, or the capture's thread would import it

from otel_pt2.export import otlp_json
from otel_pt2.export.messages import ITEM_NAMES, MAX_BATCH_BYTES, count_items, halves
from otel_pt2.faults import count_dropped, never_raises, warn_once
from otel_pt2.model import names
from otel_pt2.model.spans import Attributes
from otel_pt2.model.words import file_stem
from otel_pt2.threads import start_thread

MAX_WAITING_BYTES = 16 * 2**20


class Capture:
    """The folder and its files appear with the first line."""

    def __init__(self, folder: str, resource: Attributes) -> None:
        self.lost = 0
        self._folder = folder
        service = file_stem(str(resource.get(names.SERVICE_NAME)))
        rank = f"-rank{resource[names.RANK]}" if isinstance(resource.get(names.RANK), int) else ""
        self._stem = f"{service}{rank}-{os.urandom(6).hex()}"

    def write_request(self, signal: str, request: Any) -> None:
        self._write(signal, request)

    def _write(self, signal: str, request: Any) -> None:
        items = count_items(signal, request)
        text = json.dumps(otlp_json.request_to_json(request), separators=(",", ":"))
        if len(text) >= MAX_BATCH_BYTES and items > 1:
            for half in halves(signal, request):
                self._write(signal, half)
        elif items:
            self._append(signal, items, memoryview(f"{text}\n".encode()))

    def _append(self, signal: str, items: int, line: memoryview) -> None:
        path = os.path.join(self._folder, f"{self._stem}.{signal}.jsonl")
        size = None
        try:
            os.makedirs(self._folder, exist_ok=True)
            # Opened for each line and unbuffered, so that a forked child has nothing to flush.
            with open(path, "ab", buffering=0) as file:
                size = file.tell()
                while line:
                    line = line[file.write(line) :]
        except OSError as error:
            if size is not None:  # half a line would spoil the next one too
                with contextlib.suppress(OSError):  # expected: the loss is counted below
                    os.truncate(path, size)
            self._lose(signal, items, "write_failed", str(error.strerror))

    def _lose(self, signal: str, items: int, reason: str, problem: str) -> None:
        self.lost += items
        count_dropped(ITEM_NAMES[signal], reason, items)
        warn_once("capture", f"cannot write the capture in {self._folder}: {problem}.")


class _Waiting(NamedTuple):
    signal: str
    request: Any
    items: int
    size: int


class BackgroundCapture(Capture):
    """A job's capture. It has a thread of its own, since a disk can block for good."""

    def __init__(self, folder: str, resource: Attributes) -> None:
        super().__init__(folder, resource)
        self._waiting: deque[_Waiting] = deque()  # the first is being written
        self._changed = threading.Condition()
        self._closed = False
        start_thread("capture", self._write_all)

    def wait(self, deadline: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: not self._waiting, deadline - time.monotonic())

    def give_up(self) -> None:
        with self._changed:
            while self._waiting:
                last = self._waiting.pop()
                self._lose(last.signal, last.items, "exit", "the disk does not answer")

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def write_request(self, signal: str, request: Any) -> None:
        new = _Waiting(signal, request, count_items(signal, request), request.ByteSize())
        with self._changed:
            if sum(each.size for each in self._waiting) > MAX_WAITING_BYTES:
                self._lose(signal, new.items, "queue_full", "the disk does not answer")
            else:
                self._waiting.append(new)
                self._changed.notify_all()

    def _write_all(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiting or self._closed)
                if not self._waiting:
                    return
                first = self._waiting[0]
            never_raises("export")(self._write)(first.signal, first.request)
            with self._changed:
                if self._waiting and self._waiting[0] is first:  # unless it was given up meanwhile
                    self._waiting.popleft()
                self._changed.notify_all()
