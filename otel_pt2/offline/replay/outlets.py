"""Where a replay goes: the backend that the environment names, a capture, or both."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import Any

from otel_pt2.errors import BadInputError
from otel_pt2.export.capture import Capture
from otel_pt2.export.delivery import Delivery
from otel_pt2.export.endpoints import SIGNALS, Endpoint, endpoint_for, is_switched_off
from otel_pt2.export.messages import Batch
from otel_pt2.settings import sdk_disabled

PATIENCE = 6  # times OTEL_EXPORTER_OTLP_TIMEOUT: how long the backend may take nothing


class BackendGoneError(Exception):
    """The backend has taken nothing for too long, so reading on would only drop data."""


class PatientDelivery(Delivery):
    """Waits for room in the queue, for as long as the backend keeps taking something."""

    def __init__(self, endpoints: list[Endpoint]) -> None:
        super().__init__(endpoints)
        self.patience = PATIENCE * max((endpoint.timeout for endpoint in endpoints), default=0)
        self.is_gone = False

    def put(self, signal: str, batch: Batch, *, patience: float = 0) -> bool:
        had_room = super().put(signal, batch, patience=0 if self.is_gone else self.patience)
        self.is_gone |= not had_room
        return had_room

    def drain(self, on_wait: Callable[[], None]) -> None:
        """Returns when everything has arrived or is counted as lost."""
        settled, since = -1, 0.0
        while not self.is_gone:
            now = time.monotonic()
            if settled != (settled := self.delivered.total() + self.lost.total()):
                since = now
            if self.wait(now + 0.25):
                break
            self.is_gone = now - since > self.patience
            on_wait()
        self.give_up()


class Outlets:
    def __init__(self, capture_folder: str | None, *, otherwise: str) -> None:
        """`otherwise` is the folder for a capture if there is no other destination."""
        if sdk_disabled():
            raise BadInputError("OTEL_SDK_DISABLED is true, so replay may send nothing")
        self.endpoints = [found for found in map(endpoint_for, SIGNALS) if found]
        if not self.endpoints and not capture_folder:
            if is_switched_off("traces"):
                raise BadInputError("replay has nowhere to send: OTEL_TRACES_EXPORTER is not otlp")
            capture_folder = otherwise
        self.capture_folder = capture_folder
        self.delivery = PatientDelivery(self.endpoints)
        self._captures: list[Capture] = []

    def new_capture(self, resource: dict[str, Any]) -> Capture | None:
        if self.capture_folder is None:
            return None
        self._captures.append(Capture(self.capture_folder, resource))
        return self._captures[-1]

    def check(self) -> None:
        if self.delivery.is_gone:
            raise BackendGoneError

    @property
    def has_captured(self) -> bool:
        return bool(self._captures)

    @property
    def lost(self) -> int:
        return self.delivery.lost.total() + sum(capture.lost for capture in self._captures)
