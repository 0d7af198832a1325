"""Decides, for each signal, where a process's telemetry goes."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, NamedTuple

from opentelemetry import metrics, trace
from opentelemetry.context import Context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otel_pt2.export.endpoints import HTTP, Endpoint, is_switched_off, usable_endpoints
from otel_pt2.faults import never_raises, warn_once
from otel_pt2.model import names
from otel_pt2.model.spans import Attributes, SpanIds
from otel_pt2.runtime import providers, server
from otel_pt2.runtime.identity import process_attributes, shared_attempt
from otel_pt2.runtime.options import ALREADY_SAID, Options
from otel_pt2.telemetry.logs import LoggerSink
from otel_pt2.telemetry.resource_names import JOB_ALLOCATION, JOB_ARRAY_TASK, JOB_RESTART
from otel_pt2.telemetry.spans import Outlet
from otel_pt2.telemetry.tracer import TracerSink, ids_of

if TYPE_CHECKING:
    from otel_pt2.export.capture import BackgroundCapture
    from otel_pt2.export.delivery import Delivery
    from otel_pt2.export.metrics import PrivateMetrics


def launcher_span() -> SpanIds | None:
    """The span that `TRACEPARENT` names. vLLM sets `traceparent` to its own span, which wins."""
    spelled = str.lower if os.environ.get("traceparent") else str.upper  # noqa: SIM112
    carrier = {name: os.environ.get(spelled(name), "") for name in ("traceparent", "tracestate")}
    context = TraceContextTextMapPropagator().extract(carrier)
    return ids_of(trace.get_current_span(context).get_span_context())


class Meters(NamedTuple):
    provider: metrics.MeterProvider
    labels: Attributes
    detail: bool
    is_own: bool  # only the bridge collects from it
    exemplar_of: Callable[[SpanIds], Context]


class Destinations:
    """The SDK is imported only if something is to be built: an application may not need it."""

    def __init__(self, options: Options, provider_was_set: Callable[[], None]) -> None:
        settings = options.settings
        self.server = server.current()
        self.process = process_attributes(self.server, hide_paths=settings.redact == "all")
        self.attempt = shared_attempt(self.process, self.server)
        self.is_caller_lost = False  # the span that is active will not reach the backend
        detail = self.has_detail = self.process.get(names.RANK) in settings.detail_ranks
        self.identity = self._known(names.RANK, names.JOB_ID, JOB_RESTART)
        self.outlets: list[Outlet] = []
        self.meters: list[Meters] = []
        self.delivery: Delivery | None = None
        self._batchers: list[Any] = []
        self._sent_metrics: PrivateMetrics | None = None
        self._capture: tuple[BackgroundCapture, PrivateMetrics] | None = None
        self._resource: Attributes | None = None
        self._provider_was_set = provider_was_set
        if options.capture_only and settings.capture:
            self.uses_application, self.on_roots = False, self._known()
            self._build_capture(settings.capture)
            return

        tracers = options.tracer_provider or self._announced(providers.global_tracers())
        meters = options.meter_provider or providers.global_meters()
        loggers = options.logger_provider or providers.global_loggers()
        given = {"traces": tracers, "metrics": meters, "logs": loggers}
        in_engine = providers.engine_has_tracers() or self.server is not None
        has_all = options.api_only or all(given.values())
        endpoints = {} if has_all else usable_endpoints(in_engine=in_engine)
        endpoints = {signal: found for signal, found in endpoints.items() if not given[signal]}
        self.uses_application = tracers is not None
        if providers.engine_has_tracers() and "traces" in endpoints:
            # vLLM speaks gRPC even to a URL for HTTP, unless this one variable says otherwise.
            is_told = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") == HTTP
            self.is_caller_lost = endpoints["traces"].protocol == HTTP and not is_told
        # An application's resource does not say these, so its roots do.
        lacking = names.TORCH_VERSION, names.WORLD_SIZE, JOB_ALLOCATION, JOB_ARRAY_TASK
        self.on_roots = {} if "traces" in endpoints else self._known(*lacking)
        self._last_tracers = tracers
        own = self._build_own(endpoints) if endpoints else {}

        tracers, loggers = own.get("traces", tracers), own.get("logs", loggers)
        spans = TracerSink(lambda: tracers or self._late_tracers())
        self.outlets.append(Outlet(spans, detail))
        logs = LoggerSink(lambda: loggers or providers.global_loggers(), spans.context_of)
        self.outlets.append(Outlet(logs))
        if self._sent_metrics is not None:
            meters = self._sent_metrics.provider
        is_own, meters = self._sent_metrics is not None, meters or metrics.get_meter_provider()
        # An application's processes may share a resource, and would then write one series.
        labels = self.identity if is_own else self.identity | self._known(names.PROCESS_PID)
        self.meters.append(Meters(meters, labels, detail, is_own, spans.context_of))
        homeless = not tracers and "traces" not in endpoints and not is_switched_off("traces")
        if folder := settings.capture or (homeless and options.run_folder):
            self._build_capture(folder)

    def _known(self, *wanted: str) -> Attributes:
        return {name: self.process[name] for name in wanted if name in self.process}

    def _announced(self, tracers: Any) -> Any:
        """Under `run`, whose user never chose this provider and may be looking elsewhere."""
        if tracers and ALREADY_SAID in os.environ and not self.process.get(names.RANK):
            warn_once("provider", f"{providers.where_spans_go(tracers)}.")
        return tracers

    def _late_tracers(self) -> trace.TracerProvider:
        provider: trace.TracerProvider | None = providers.global_tracers()
        if provider is not self._last_tracers:
            self._last_tracers, self.uses_application = self._announced(provider), True
            self._provider_was_set()
        return provider or _NO_TRACERS

    def _own_resource(self) -> Attributes:
        from otel_pt2.export.resource import build_resource

        self._resource = self._resource or build_resource(self.process)
        return self._resource

    def _build_own(self, endpoints: dict[str, Endpoint]) -> dict[str, Any]:
        """The providers for traces and logs, where they have an endpoint."""
        from otel_pt2.export.delivery import Delivery
        from otel_pt2.export.providers import PrivateLogs, PrivateTraces

        resource = self._own_resource()
        if "metrics" in endpoints:
            from otel_pt2.export.metrics import PrivateMetrics, prefers_delta

            self._sent_metrics = PrivateMetrics(resource, delta=prefers_delta())
        self.delivery = Delivery(endpoints.values())
        kinds, send = (PrivateTraces, PrivateLogs), self.delivery.send
        self._batchers = [kind(resource, send) for kind in kinds if kind.signal in endpoints]
        return {batcher.signal: batcher.provider for batcher in self._batchers}

    def _build_capture(self, folder: str) -> None:
        from otel_pt2.export.capture import BackgroundCapture
        from otel_pt2.export.metrics import PrivateMetrics
        from otel_pt2.export.providers import PrivateTraces

        resource = self._own_resource()
        capture, own_metrics = BackgroundCapture(folder, resource), PrivateMetrics(resource)
        self._capture = capture, own_metrics
        traces = PrivateTraces(resource, capture.write_request, complete=True)
        spans = TracerSink(lambda: traces.provider)
        self.outlets.append(Outlet(spans))
        self._batchers.append(traces)
        self.meters.append(
            Meters(own_metrics.provider, self.identity, True, True, spans.context_of)
        )

    @property
    def lost(self) -> int:
        unsent = sum(self.delivery.lost.values()) if self.delivery else 0
        return unsent + (self._capture[0].lost if self._capture else 0)

    @property
    def sends_metrics(self) -> bool:
        """Whether the bridge sends metrics itself, and the backend accepted the last batch."""
        return self.delivery is not None and self.delivery.is_flowing("metrics")

    def wait_for_metrics(self, deadline: float) -> bool:
        return self.delivery is None or self.delivery.wait(deadline, ["metrics"])

    def wait(self, deadline: float) -> bool:
        """True if nothing is left to send or to write."""
        sent = self.delivery is None or self.delivery.wait(deadline)
        return (self._capture is None or self._capture[0].wait(deadline)) and sent

    def give_up(self, signals: Iterable[str]) -> None:
        if self.delivery:
            self.delivery.give_up(signals)
        if self._capture and "traces" in signals:
            self._capture[0].give_up()

    def conclude(self, deadline: float) -> None:
        if self._capture and not self._capture[0].wait(deadline):
            self._capture[0].give_up()
        if self.delivery:
            self.delivery.report_losses()

    def close(self) -> None:
        if self.delivery:
            self.delivery.close()
        if self._capture:
            self._capture[0].close()

    def send_spans(self) -> None:
        for batcher in self._batchers:
            never_raises("export")(batcher.flush)()

    @never_raises("export")
    def send_metrics(self, *, only_vitals: bool = False) -> None:
        meters = self._sent_metrics
        if self.delivery and meters and (request := meters.collect(only_vitals=only_vitals)):
            self.delivery.send("metrics", request)

    @never_raises("export")
    def capture_metrics(self) -> None:
        if self._capture and (request := self._capture[1].collect()):
            self._capture[0].write_request("metrics", request)


_NO_TRACERS = trace.NoOpTracerProvider()
