"""Sends one file: a log as the spans and metrics of a live job, a capture as it is."""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

from otel_pt2.desk.log.process import LoggedProcess
from otel_pt2.desk.offline.captures import read_capture
from otel_pt2.desk.offline.inputs import Input, Inputs
from otel_pt2.desk.offline.logs import assemble_log
from otel_pt2.desk.offline.otlp_json import decode_attributes, request_from_json
from otel_pt2.desk.replay.survey import Survey, latest_time, shift_times
from otel_pt2.shared.export.capture import Capture, CaptureChannel
from otel_pt2.shared.export.delivery import CAPTURE, Delivery
from otel_pt2.shared.export.endpoints import SIGNALS, Endpoint, endpoint_for, is_switched_off
from otel_pt2.shared.export.messages import Batch
from otel_pt2.shared.export.outputs import Outputs
from otel_pt2.shared.export.retries import channels_to
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model import names
from otel_pt2.shared.model.compiles import Compile, Listener
from otel_pt2.shared.model.spans import Attributes
from otel_pt2.shared.settings import Settings, sdk_disabled
from otel_pt2.shared.telemetry.metrics import MetricWriter
from otel_pt2.shared.telemetry.spans import SpanWriter

PATIENCE = 6  # times OTEL_EXPORTER_OTLP_TIMEOUT: how long the backend may take nothing

METRIC_INTERVAL_NS = 60 * 10**9  # of the log's own time
UNNAMED_SERVICE = "torch_trace"

_SIGNALS = {"resourceSpans": "traces", "resourceMetrics": "metrics", "resourceLogs": "logs"}


class BackendGoneError(Exception):
    """The backend has taken nothing for too long, so reading on would only drop data."""


class PatientDelivery(Delivery):
    """Waits for room in the queue, for as long as the backend keeps taking something."""

    def __init__(self, endpoints: list[Endpoint], *, captures: bool) -> None:
        super().__init__([*channels_to(endpoints), *[CaptureChannel()] * captures])
        self.patience = PATIENCE * max((endpoint.timeout for endpoint in endpoints), default=0)
        self.is_gone = False

    def put(self, name: str, batch: Batch, *, patience: float | None = 0) -> bool:
        patience = None if name == CAPTURE else 0 if self.is_gone else self.patience
        had_room = super().put(name, batch, patience=patience)
        self.is_gone |= not had_room
        return had_room

    def drain(self, on_wait: Callable[[], None]) -> None:
        """Returns when everything has arrived or is counted as lost."""
        settled, since = -1, 0.0
        while not self.wait(time.monotonic() + 1, [CAPTURE]):
            pass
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
        self.delivery = PatientDelivery(self.endpoints, captures=bool(capture_folder))

    @property
    def has_captured(self) -> bool:
        return bool(self.delivery.delivered[CAPTURE] or self.delivery.lost[CAPTURE])


class Sender:
    def __init__(
        self,
        inputs: Inputs,
        survey: Survey,
        outlets: Outlets,
        settings: Settings,
        shift_ns: int,
        on_read: Callable[[int], None],
    ) -> None:
        self._inputs, self._survey, self._outlets = inputs, survey, outlets
        self._settings, self._shift_ns, self._on_read = settings, shift_ns, on_read
        self._unflushed: list[_LogsClock] = []

    def send(self, file: Input) -> None:
        if file.kind == "log":
            self._send_log(file)
        else:
            self._send_capture(file)

    def _send_log(self, file: Input) -> None:
        def listeners_for(process: LoggedProcess) -> list[Listener]:
            surveyed = self._survey.processes.get(process.fingerprint)
            if surveyed is None or surveyed.file is not file:
                return []
            return self._listeners(surveyed.resource)

        assemble_log(
            file, self._inputs, self._settings, listeners_for, self._on_read, self._shift_ns
        )
        while self._unflushed:
            self._unflushed.pop(0).flush()

    def _listeners(self, own: Attributes) -> list[Listener]:
        rank = own.get(names.RANK)
        identity: Attributes = {} if rank is None else {names.RANK: rank}
        outputs = Outputs(identity, has_detail=rank in self._settings.detail_ranks)
        process = {names.SERVICE_NAME: UNNAMED_SERVICE, **own}
        outputs.connect(self._outlets.delivery, process, self._outlets.capture_folder)
        self._unflushed.append(clock := _LogsClock(outputs))
        return [clock, SpanWriter(outputs.sinks, identity), *clock.writers]

    def _send_capture(self, file: Input) -> None:
        captures: list[Capture] = []
        folder, delivery = self._outlets.capture_folder, self._outlets.delivery

        def take(document: Any) -> None:
            key = next(key for key in document if key in _SIGNALS)
            if not document[key]:
                return
            latest_time(document)  # refuses what the survey refused
            if self._shift_ns:
                shift_times(document, self._shift_ns)
            try:
                request = request_from_json(_SIGNALS[key], document)
            except SystemError as error:  # how protobuf reports a lone surrogate in a name
                raise ValueError(error) from None
            if folder and not captures:  # the resource only names the files
                resource = decode_attributes(document[key][0].get("resource") or {})
                captures.append(Capture(folder, resource, partial(delivery.put, CAPTURE)))
            delivery.send(_SIGNALS[key], request)
            for capture in captures:
                capture.write_request(_SIGNALS[key], request)

        read_capture(file, self._inputs, take, self._on_read)


class _LogsClock(Listener):
    """Collects a process's metrics by its log's clock, and dates them by it."""

    def __init__(self, outputs: Outputs) -> None:
        self._outputs, self.writers = outputs, list(map(MetricWriter, outputs.meters))
        self._start_ns = self._sent_ns = self._latest_ns = 0

    def compile_started(self, compile: Compile) -> None:
        if not self._start_ns:
            self._start_ns = self._sent_ns = compile.root.start_ns
        elif compile.root.start_ns - self._sent_ns > METRIC_INTERVAL_NS:
            self._send_metrics()

    def compile_finished(self, compile: Compile) -> None:
        # Two points of a series may not share a millisecond.
        self._latest_ns = max(self._latest_ns, compile.root.end_ns, self._sent_ns + 10**6)

    def flush(self) -> None:
        self._outputs.send_spans()
        self._send_metrics()

    def _send_metrics(self) -> None:
        if self._latest_ns <= self._sent_ns:
            return
        for writer in self.writers:
            writer.commit()
        for metrics in filter(None, (self._outputs.sent_metrics, self._outputs.captured_metrics)):
            start_ns = self._sent_ns if metrics.is_delta else self._start_ns
            metrics.send(times_ns=(start_ns, self._latest_ns))
        self._sent_ns = self._latest_ns
