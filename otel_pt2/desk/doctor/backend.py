"""Sends a probe of each signal, and names the cause when one does not arrive."""

import os
import socket
import ssl
import time
from dataclasses import replace
from typing import Any

from otel_pt2.desk.doctor.checks import Check
from otel_pt2.job import providers
from otel_pt2.shared.export import messages
from otel_pt2.shared.export.endpoints import (
    GRPC,
    GRPC_SCHEMES,
    HTTP,
    SIGNALS,
    Endpoint,
    endpoint_for,
    is_switched_off,
)
from otel_pt2.shared.export.retries import transport_for
from otel_pt2.shared.export.transport import Disposition, Proxies, Reply, UnreadableReplyError
from otel_pt2.shared.faults import BadInputError
from otel_pt2.shared.model import names

PROBE_TIMEOUT = 3.0
PROBE_NAME = "otel_pt2.doctor"


def check_backends() -> list[Check]:
    checks: dict[str, Check] = {}
    probes: dict[str, tuple[Endpoint, Reply]] = {}
    for signal in SIGNALS:
        try:
            endpoint = endpoint_for(signal)
        except BadInputError as error:
            checks[signal] = Check("FAIL", f"{signal}: {error}")
            continue
        if endpoint is None:
            why = "switched off" if is_switched_off(signal) else "no endpoint is set"
            checks[signal] = Check("note", f"{signal}: not sent ({why})")
        else:
            endpoint = replace(endpoint, timeout=min(endpoint.timeout, PROBE_TIMEOUT))
            probes[signal] = endpoint, _send(endpoint, _probe(signal))
    served = [
        found for found, reply in probes.values() if reply.disposition is Disposition.ACCEPTED
    ]
    for signal, (endpoint, reply) in probes.items():
        level, text = _judge(endpoint, reply, served)
        where = f"{signal} to {endpoint.url} over {endpoint.protocol}"
        checks[signal] = Check(level, f"{where}: {text}")
    return [*(checks[signal] for signal in SIGNALS), *_check_provider()]


def _check_provider() -> list[Check]:
    """As one that `opentelemetry-instrument` or a `sitecustomize` sets in every process."""
    if tracers := providers.global_tracers():
        return [Check("note", f"{providers.where_spans_go(tracers)}, and not as above")]
    return []


def _probe(signal: str) -> bytes:
    request, now = messages.message_class(signal)(), time.time_ns()
    owner: Any
    if signal == "traces":
        owner = request.resource_spans.add()
        owner.scope_spans.add().spans.add(
            trace_id=os.urandom(16),
            span_id=os.urandom(8),
            name=PROBE_NAME,
            start_time_unix_nano=now,
            end_time_unix_nano=now,
        )
    elif signal == "metrics":
        owner = request.resource_metrics.add()
        gauge = owner.scope_metrics.add().metrics.add(name=PROBE_NAME).gauge
        gauge.data_points.add(time_unix_nano=now, as_int=1)
    else:
        owner = request.resource_logs.add()
        owner.scope_logs.add().log_records.add(time_unix_nano=now, event_name=PROBE_NAME)
    owner.resource.attributes.add(key=names.SERVICE_NAME).value.string_value = "otel-pt2-doctor"
    return bytes(request.SerializeToString())


def _send(endpoint: Endpoint, body: bytes) -> Reply:
    transport = transport_for(endpoint)
    try:
        return transport.send(body)
    finally:
        transport.close()


def _judge(endpoint: Endpoint, reply: Reply, served: list[Endpoint]) -> Check:
    signal = endpoint.signal
    if reply.disposition is Disposition.ACCEPTED:
        if reply.rejected:
            return Check("FAIL", f"the backend rejected the probe ({reply.detail})")
        return Check("ok", f"delivered ({reply.detail})")
    siblings = [found.signal for found in served if found.variable == endpoint.variable]
    if reply.disposition is Disposition.NOT_FOUND and siblings:
        kind = "a traces-only backend, as Jaeger and Tempo are" if siblings == ["traces"] else ""
        return Check(
            "note",
            f"not served ({reply.detail}): this is {kind or f'a backend without {signal}'}. Use a "
            f"Collector, or set OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT.",
        )
    return Check("FAIL", f"{_cause(endpoint, reply)} ({reply.detail})")


def _cause(endpoint: Endpoint, reply: Reply) -> str:
    error = reply.error
    if isinstance(error, (ConnectionRefusedError, FileNotFoundError, socket.gaierror)):
        if proxy := Proxies().choose(endpoint):
            return f"the proxy {proxy.url} cannot be reached; check {endpoint.scheme}_proxy"
        if isinstance(error, socket.gaierror):
            return f"the name {endpoint.host} does not resolve"
        return f"nothing is listening at {endpoint.authority}"
    if isinstance(error, UnreadableReplyError):
        return "something answered, but not as an OTLP backend does; check the address and headers"
    if isinstance(error, ssl.SSLCertVerificationError):
        return "TLS mismatch: the certificate is not trusted; set OTEL_EXPORTER_OTLP_CERTIFICATE"
    if "certificate required" in reply.detail.lower():
        return "TLS mismatch: the server wants OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and _KEY"
    if reply.disposition is Disposition.UNAUTHORIZED:
        sent = f"the headers sent ({', '.join(endpoint.headers)})" if endpoint.headers else ""
        return (
            f"not authorized: the backend refuses {sent or 'a request without credentials'}; "
            "check OTEL_EXPORTER_OTLP_HEADERS"
        )
    if reply.disposition is Disposition.NOT_FOUND and endpoint.protocol == HTTP:
        return endpoint.path_hint or "the server has no such path"
    return _mismatch(endpoint) or (
        "no answer in time" if isinstance(error, TimeoutError) else "the probe was not accepted"
    )


def _mismatch(endpoint: Endpoint) -> str | None:
    """Asks the same server in the other ways, without credentials, to see which it speaks."""
    other = HTTP if endpoint.protocol == GRPC else GRPC
    ways = [(endpoint.secure, other), (not endpoint.secure, endpoint.protocol)]
    for secure, protocol in [*ways, (not endpoint.secure, other)]:
        if endpoint.socket_path and protocol == HTTP:
            continue
        path = f"/v1/{endpoint.signal}" if protocol == HTTP else ""
        trial = replace(endpoint, secure=secure, protocol=protocol, path=path, headers={})
        reply = _send(replace(trial, timeout=min(trial.timeout, 1)), b"")
        if not _is_understood(trial, reply):
            continue
        if secure != endpoint.secure:
            if os.environ[endpoint.variable].strip().startswith(GRPC_SCHEMES):
                cure = f"set OTEL_EXPORTER_OTLP_INSECURE={str(not secure).lower()}"
                return f"TLS mismatch: the server {'expects' if secure else 'has no'} TLS; {cure}"
            if secure:
                return "TLS mismatch: the server expects TLS; use https://"
            if "://" not in os.environ[endpoint.variable]:
                return "the address has no scheme, which means TLS, but the server has none; add http://"
            return "TLS mismatch: the server does not speak TLS; use http://"
        sent, port = ("gRPC", "an HTTP") if endpoint.protocol == GRPC else ("HTTP", "a gRPC")
        return f"{sent} was sent to {port} port; set OTEL_EXPORTER_OTLP_PROTOCOL={protocol}"
    return None


def _is_understood(endpoint: Endpoint, reply: Reply) -> bool:
    if isinstance(reply.error, ssl.SSLCertVerificationError):
        return True
    if reply.error:
        return False
    if endpoint.protocol == GRPC:
        return reply.detail.startswith("gRPC")
    return reply.disposition is not Disposition.REFUSED  # a TLS server answers plain HTTP with 400
