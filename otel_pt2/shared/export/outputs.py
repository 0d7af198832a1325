"""One process's sinks and meters, in a job and in a replay alike.

Each part of the SDK is imported only if it is used: an application's providers need none.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

from otel_pt2.shared.export.delivery import CAPTURE, Delivery
from otel_pt2.shared.faults import never_raises
from otel_pt2.shared.model.spans import Attributes, SpanSink
from otel_pt2.shared.telemetry.logs import LoggerSink
from otel_pt2.shared.telemetry.metrics import Meters
from otel_pt2.shared.telemetry.tracer import TracerSink, sampled_context

if TYPE_CHECKING:
    from otel_pt2.shared.export.metrics import PrivateMetrics


class Outputs:
    """`tracers` and `loggers` give the application's provider, or None, unless `connect` does."""

    def __init__(
        self,
        identity: Attributes,
        *,
        has_detail: bool,
        tracers: Callable[[], Any] = lambda: None,
        loggers: Callable[[], Any] = lambda: None,
    ) -> None:
        self._identity, self._own = identity, dict[str, Any]()  # providers, by signal
        self.spans = TracerSink(lambda: self._own.get("traces") or tracers(), has_detail=has_detail)
        logs = LoggerSink(lambda: self._own.get("logs") or loggers(), self.spans.context_of)
        self.sinks: list[SpanSink] = [self.spans, logs]
        self.meters: list[Meters] = []
        self.sent_metrics: PrivateMetrics | None = None
        self.captured_metrics: PrivateMetrics | None = None
        self._flushes: list[Callable[[], None]] = []

    def connect(self, delivery: Delivery, process: Attributes, capture_folder: str | None) -> None:
        """Adds what the delivery has a channel for."""
        if not delivery.channels:
            return
        from otel_pt2.shared.export.resource import build_resource

        resource = build_resource(process)
        if delivery.channels.keys() & {"traces", "logs"}:
            from otel_pt2.shared.export.providers import PrivateLogs, PrivateTraces

            for kind in (PrivateTraces, PrivateLogs):
                if kind.signal in delivery.channels:
                    batches = kind(resource, delivery.send)
                    self._own[kind.signal] = batches.provider
                    self._flushes.append(batches.flush)
        if "metrics" in delivery.channels:
            from otel_pt2.shared.export.metrics import PrivateMetrics, prefers_delta

            self.sent_metrics = PrivateMetrics(resource, delivery.send, delta=prefers_delta())
            about = self._identity, self.spans.has_detail, self.spans.context_of
            self.meters.append(Meters(self.sent_metrics.provider, *about))
        if capture_folder:
            from otel_pt2.shared.export.capture import Capture
            from otel_pt2.shared.export.metrics import PrivateMetrics

            capture = Capture(capture_folder, resource, partial(delivery.put, CAPTURE))
            self.sinks.append(capture)
            self._flushes.append(capture.flush)
            self.captured_metrics = PrivateMetrics(resource, capture.write_request)
            provider = self.captured_metrics.provider
            self.meters.append(Meters(provider, self._identity, True, sampled_context))

    def send_spans(self) -> None:
        for flush in self._flushes:
            never_raises("export")(flush)()
