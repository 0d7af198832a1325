"""The global providers, which someone other than the bridge's caller may have set."""

import sys
from typing import Any

from opentelemetry import metrics, trace

from otel_pt2.shared.export.endpoints import without_secrets
from otel_pt2.shared.model import names
from otel_pt2.shared.model.engines import ENGINES
from otel_pt2.shared.model.words import printable
from otel_pt2.shared.telemetry.logs import logs_api


def _unless_placeholder(provider: Any) -> Any:
    """The API's own providers are all proxies or no-ops."""
    api = ("opentelemetry.trace", "opentelemetry.metrics", "opentelemetry._logs")
    return None if type(provider).__module__.startswith((*api, "opentelemetry.logs")) else provider


def _resource_of(provider: Any) -> Any:
    return getattr(getattr(provider, "resource", None), "attributes", {})


def engine_has_tracers() -> bool:
    """An engine's provider is for its own spans: it has another service's name and protocol."""
    resource = _resource_of(trace.get_tracer_provider())
    return any(engine.provider_marker in resource for engine in ENGINES.values())


def global_tracers() -> Any:
    return None if engine_has_tracers() else _unless_placeholder(trace.get_tracer_provider())


def global_meters() -> Any:
    return _unless_placeholder(metrics.get_meter_provider())


def global_loggers() -> Any:
    if any(name in sys.modules for name in ("opentelemetry.logs", "opentelemetry._logs")):
        return _unless_placeholder(logs_api().get_logger_provider())
    return None


def where_spans_go(provider: Any) -> str:
    """As far as the SDK's private fields tell; any other provider is only named."""
    processors = getattr(getattr(provider, "_active_span_processor", None), "_span_processors", ())
    places = []
    for exporter in filter(None, (getattr(each, "span_exporter", None) for each in processors)):
        address = without_secrets(str(getattr(exporter, "_endpoint", "")))
        places.append(f"{type(exporter).__name__} {address}".strip())
    service = _resource_of(provider).get(names.SERVICE_NAME)
    text = f"spans go to the global {type(provider).__name__} that this process has set"
    text += f", as the service {service}" if service else ""
    return printable(f"{text}, through {' and '.join(places)}" if places else text)
