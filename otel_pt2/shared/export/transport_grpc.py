"""OTLP over gRPC, as a unary call on an HTTP/2 connection.

`grpcio` stays out of the job: once a process has used it, its native threads and fork handlers
can stall a fork, write to stderr, and break gRPC in every forked child, such as a data loader.
"""

import base64
import contextlib
import http.client
import math
import socket
import ssl
import struct
from urllib.parse import unquote

from google.protobuf.message import DecodeError
from google.rpc import code_pb2, error_details_pb2, status_pb2
from h2.errors import ErrorCodes

from otel_pt2.shared.export.endpoints import Endpoint
from otel_pt2.shared.export.http2 import Http2Connection, Http2Response
from otel_pt2.shared.export.transport import (
    MAX_REPLY_BYTES,
    USER_AGENT,
    DeadlineResponse,
    Disposition,
    Reply,
    Transport,
    disposition_of_failure,
    time_left,
    tls_context,
)
from otel_pt2.shared.threads import mute

_SERVICES = {
    "traces": "trace.v1.TraceService",
    "metrics": "metrics.v1.MetricsService",
    "logs": "logs.v1.LogsService",
}
_PREFIX = struct.Struct(">?I")  # of a message: whether it is compressed, and its size
_STATUS_NAMES = {str(number): name for name, number in code_pb2.Code.items()}
_DISPOSITIONS = {
    "CANCELLED": Disposition.RETRY,
    "DEADLINE_EXCEEDED": Disposition.RETRY,
    "PERMISSION_DENIED": Disposition.UNAUTHORIZED,
    "RESOURCE_EXHAUSTED": Disposition.EXHAUSTED,
    "ABORTED": Disposition.RETRY,
    "OUT_OF_RANGE": Disposition.RETRY,
    "UNIMPLEMENTED": Disposition.NOT_FOUND,
    "UNAVAILABLE": Disposition.RETRY,
    "DATA_LOSS": Disposition.RETRY,
    "UNAUTHENTICATED": Disposition.UNAUTHORIZED,
}
# The status that a reset stream stands for. Any other is INTERNAL.
_RESETS: dict[int, str] = {
    ErrorCodes.REFUSED_STREAM: "UNAVAILABLE",
    ErrorCodes.CANCEL: "CANCELLED",
    ErrorCodes.ENHANCE_YOUR_CALM: "RESOURCE_EXHAUSTED",
    ErrorCodes.INADEQUATE_SECURITY: "PERMISSION_DENIED",
}
_TOO_LARGE = ("larger than max", "exceeds maximum size")  # Go's and C's words, and Java's

# They would log our URLs and headers to the job's handlers.
mute("hpack.hpack", "hpack.table")


class GrpcTransport(Transport):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._connection: Http2Connection | None = None
        self._tls: ssl.SSLContext | None = None

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _exchange(self, body: bytes, deadline: float) -> Reply:
        if not (self._connection and self._connection.is_reusable(deadline)):
            self.close()
            self._connection = Http2Connection(self._connect(deadline))
        message = _PREFIX.pack(self.endpoint.compression != "none", len(body)) + body
        limit = _PREFIX.size + MAX_REPLY_BYTES
        response = self._connection.request(self._headers(deadline), message, deadline, limit)
        if len(response.content) > limit:
            return Reply(Disposition.REFUSED, f"the reply is over {MAX_REPLY_BYTES // 2**20} MiB")
        return self._reply(response)

    def _connect(self, deadline: float) -> socket.socket:
        endpoint = self.endpoint
        if endpoint.secure and self._tls is None:
            self._tls = tls_context(endpoint)
            self._tls.set_alpn_protocols(["h2"])
        with contextlib.ExitStack() as on_failure:
            if endpoint.socket_path:
                opened = on_failure.enter_context(socket.socket(socket.AF_UNIX))
                opened.settimeout(time_left(deadline))
                opened.connect(endpoint.socket_path)
            else:
                opened = on_failure.enter_context(self._connect_tcp(deadline))
            if self._tls:
                opened.settimeout(time_left(deadline))
                opened = self._tls.wrap_socket(opened, server_hostname=endpoint.host)
            on_failure.pop_all()
        return opened

    def _connect_tcp(self, deadline: float) -> socket.socket:
        endpoint, proxy = self.endpoint, self._proxies.choose(self.endpoint)
        address = proxy.url.partition("://")[2] if proxy else endpoint.authority
        connection = http.client.HTTPConnection(address, timeout=time_left(deadline))
        connection.response_class, connection.debuglevel = DeadlineResponse, 0
        if proxy:
            connection.set_tunnel(endpoint.host, endpoint.port, proxy.headers)
        connection.connect()
        opened: socket.socket = connection.sock
        return opened

    def _headers(self, deadline: float) -> dict[str, str]:
        endpoint = self.endpoint
        authority = endpoint.host if endpoint.socket_path else endpoint.authority
        milliseconds = min(math.ceil(time_left(deadline) * 1000), 99_999_999)  # 8 digits at most
        headers = {
            ":method": "POST",
            ":scheme": endpoint.scheme,
            ":path": f"/opentelemetry.proto.collector.{_SERVICES[endpoint.signal]}/Export",
            ":authority": endpoint.headers.get("host", authority),
            "grpc-timeout": f"{milliseconds}m",
            "grpc-accept-encoding": "identity,deflate,gzip",
            "user-agent": USER_AGENT,
        }
        for name, value in endpoint.headers.items():
            is_binary = name.endswith("-bin")
            headers[name] = base64.b64encode(value.encode()).decode() if is_binary else value
        if endpoint.compression != "none":
            headers["grpc-encoding"] = endpoint.compression
        return {**headers, "content-type": "application/grpc", "te": "trailers"}

    def _reply(self, response: Http2Response) -> Reply:
        headers, content = response.headers, bytes(response.content)
        if "grpc-status" in headers:
            name = _STATUS_NAMES.get(headers["grpc-status"], "UNKNOWN")
            message = unquote(headers.get("grpc-message", ""))
        elif response.reset_code is not None:
            name, message = _RESETS.get(response.reset_code, "INTERNAL"), "the call was reset"
        else:  # from a proxy, or a server that is not gRPC
            status = headers.get(":status", "")
            disposition = disposition_of_failure(int(status) if status.isdecimal() else 0)
            return Reply(disposition, f"HTTP {status} without a gRPC status")
        if name == "OK":
            encoding = headers.get("grpc-encoding", "") if content.startswith(b"\1") else ""
            return self._accepted("gRPC OK", content[_PREFIX.size :], encoding)
        disposition = _DISPOSITIONS.get(name, Disposition.REFUSED)
        wait = _retry_delay(headers.get("grpc-status-details-bin", ""))
        if disposition is Disposition.EXHAUSTED:
            if any(words in message for words in _TOO_LARGE):
                disposition = Disposition.TOO_LARGE
            elif wait is not None:
                disposition = Disposition.RETRY
        return Reply(disposition, f"gRPC {name} {message}", retry_after=wait)


def _retry_delay(details: str) -> float | None:
    with contextlib.suppress(ValueError, DecodeError):  # expected: the details are optional
        for detail in status_pb2.Status.FromString(base64.b64decode(details + "==")).details:
            if detail.Unpack(info := error_details_pb2.RetryInfo()):
                return float(info.retry_delay.seconds + info.retry_delay.nanos / 1e9)
    return None
