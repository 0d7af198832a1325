"""Decides, for each signal, where a process's telemetry goes."""

import os
from collections.abc import Callable
from typing import Any

from opentelemetry import metrics, trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from otel_pt2.job import providers, server
from otel_pt2.job.identity import process_attributes, shared_attempt
from otel_pt2.job.options import ALREADY_SAID, Options
from otel_pt2.shared.export.delivery import Delivery
from otel_pt2.shared.export.endpoints import HTTP, Endpoint, is_switched_off, usable_endpoints
from otel_pt2.shared.export.outputs import Outputs
from otel_pt2.shared.faults import warn_once
from otel_pt2.shared.model import names
from otel_pt2.shared.model.names import JOB_ALLOCATION, JOB_ARRAY_TASK, JOB_RESTART
from otel_pt2.shared.model.spans import Attributes, SpanIds
from otel_pt2.shared.telemetry.metrics import Meters
from otel_pt2.shared.telemetry.tracer import ids_of


def launcher_span() -> SpanIds | None:
    """The span that `TRACEPARENT` names. vLLM sets `traceparent` to its own span, which wins."""
    spelled = str.lower if os.environ.get("traceparent") else str.upper  # noqa: SIM112
    carrier = {name: os.environ.get(spelled(name), "") for name in ("traceparent", "tracestate")}
    context = TraceContextTextMapPropagator().extract(carrier)
    return ids_of(trace.get_current_span(context).get_span_context())


class Destinations:
    def __init__(self, options: Options, provider_was_set: Callable[[], None]) -> None:
        settings, self._provider_was_set = options.settings, provider_was_set
        self.server = server.current()
        self.process = process_attributes(self.server, hide_paths=settings.redact == "all")
        self.attempt = shared_attempt(self.process, self.server)
        self.has_detail = self.process.get(names.RANK) in settings.detail_ranks
        self.identity = self._known(names.RANK, names.JOB_ID, JOB_RESTART)
        self.on_roots: Attributes = {}
        self.uses_application = False
        self.is_caller_lost = False  # the span that is active will not reach the backend
        if options.capture_only:
            self.outputs = Outputs(self.identity, has_detail=self.has_detail)
            self._connect({}, settings.capture)
        else:
            self._choose(options)

    def _choose(self, options: Options) -> None:
        """A signal goes to the application's provider if there is one, or else to its endpoint."""
        tracers = options.tracer_provider or self._announced(providers.global_tracers())
        meters = options.meter_provider or providers.global_meters()
        loggers = options.logger_provider or providers.global_loggers()
        given = {"traces": tracers, "metrics": meters, "logs": loggers}
        in_engine = providers.engine_has_tracers() or self.server is not None
        has_all = options.api_only or all(given.values())
        endpoints = {} if has_all else usable_endpoints(in_engine=in_engine)
        endpoints = {signal: found for signal, found in endpoints.items() if not given[signal]}
        self._last_tracers, self.uses_application = tracers, tracers is not None
        if "traces" not in endpoints:  # an application's resource does not say these
            lacking = names.TORCH_VERSION, names.WORLD_SIZE, JOB_ALLOCATION, JOB_ARRAY_TASK
            self.on_roots = self._known(*lacking)
        elif providers.engine_has_tracers():
            # vLLM speaks gRPC even to a URL for HTTP, unless this one variable says otherwise.
            is_told = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") == HTTP
            self.is_caller_lost = endpoints["traces"].protocol == HTTP and not is_told
        self.outputs = Outputs(
            self.identity,
            has_detail=self.has_detail,
            tracers=lambda: tracers or self._late_tracers(),
            loggers=lambda: loggers or providers.global_loggers(),
        )
        if "metrics" not in endpoints:
            # An application's processes may share a resource, and would then write one series.
            labels = self.identity | self._known(names.PROCESS_PID)
            about = labels, self.has_detail, self.outputs.spans.context_of, False
            self.outputs.meters.append(Meters(meters or metrics.get_meter_provider(), *about))
        is_homeless = not tracers and "traces" not in endpoints and not is_switched_off("traces")
        folder = options.settings.capture or (options.run_folder if is_homeless else None)
        self._connect(endpoints, folder)

    def _connect(self, endpoints: dict[str, Endpoint], capture_folder: str | None) -> None:
        channels = []
        if endpoints:
            from otel_pt2.shared.export.retries import channels_to

            channels += channels_to(endpoints.values())
        if capture_folder:
            from otel_pt2.shared.export.capture import CaptureChannel

            channels.append(CaptureChannel())
        self.delivery = Delivery(channels)
        self.outputs.connect(self.delivery, self.process, capture_folder)

    def _known(self, *wanted: str) -> Attributes:
        return {name: self.process[name] for name in wanted if name in self.process}

    def _announced(self, tracers: Any) -> Any:
        """Under `run`, whose user never chose this provider and may be looking elsewhere."""
        if tracers and ALREADY_SAID in os.environ and not self.process.get(names.RANK):
            warn_once("provider", f"{providers.where_spans_go(tracers)}.")
        return tracers

    def _late_tracers(self) -> Any:
        provider = providers.global_tracers()
        if provider is not self._last_tracers:
            self._last_tracers, self.uses_application = self._announced(provider), True
            self._provider_was_set()
        return provider
