"""Real OTLP receivers on loopback sockets, which can be told to misbehave."""

import gzip
import socket
import ssl
import struct
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from tests.support.telemetry import REQUESTS, Telemetry

DRIPS = {
    "drip": b"HTTP/1.1 200 OK\r\nx-slow: ",
    "drip_body": b"HTTP/1.1 200 OK\r\nconnection: close\r\n\r\n",
}


@dataclass
class Call:
    signal: str
    size: int
    headers: dict
    time: float


@dataclass
class Answer:
    """An HTTP reply, as given."""

    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)


class Receiver:
    """`behave(call)` gives an HTTP status, "hang", "reset", "partial", a drip, or None for 200.

    It may also give an `Answer` over HTTP, and over gRPC a function of the call's context.
    """

    def __init__(self, behave=None):
        self.behave = behave or (lambda call: None)
        self.calls, self._accepted = [], []
        self._closing = threading.Event()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._closing.set()
        self._stop()

    @property
    def telemetry(self):
        return Telemetry(self._accepted)

    def wait_for(self, condition, timeout=60):
        deadline = time.monotonic() + timeout
        while not (found := condition(self.telemetry)):
            assert time.monotonic() < deadline, "the telemetry did not arrive"
            time.sleep(0.05)
        return found

    def _receive(self, signal, body, headers):
        """What to do, and the body of a successful reply."""
        call = Call(signal, len(body), headers, time.monotonic())
        self.calls.append(call)
        action, reply = self.behave(call), ExportTraceServiceResponse()
        if action in (None, "partial"):
            request = REQUESTS[signal].FromString(body)
            if action == "partial" and signal == "traces":
                del request.resource_spans[0].scope_spans[0].spans[0]
                reply.partial_success.rejected_spans = 1
                reply.partial_success.error_message = "one span too many"
            self._accepted.append((signal, request))
            action = None
        return action, reply.SerializeToString()


class HttpReceiver(Receiver):
    protocol = "http/protobuf"

    def __init__(self, behave=None, *, port=0, tls=None, prefix="", retry_after=None):
        super().__init__(behave)
        self.peers = set()  # one for each connection
        receiver, paths = self, {f"{prefix}/v1/{signal}": signal for signal in REQUESTS}

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def do_POST(self):
                receiver.peers.add(self.client_address)
                body = self.rfile.read(int(self.headers["content-length"]))
                decoders = {"gzip": gzip.decompress, "deflate": zlib.decompress, None: bytes}
                body = decoders[self.headers["content-encoding"]](body)
                headers = {name.lower(): value for name, value in self.headers.items()}
                action, reply = 404, b""
                if self.path in paths:
                    action, reply = receiver._receive(paths[self.path], body, headers)
                if isinstance(action, str):
                    return self.misbehave(action)
                if not isinstance(action, Answer):
                    pause = {"retry-after": retry_after} if action and retry_after else {}
                    action = Answer(action or 200, reply, pause)
                self.send_response(action.status)
                for name, value in {"content-length": len(action.body), **action.headers}.items():
                    self.send_header(name, str(value))
                self.end_headers()
                return self.wfile.write(action.body)

            def misbehave(self, action):
                self.close_connection = True
                if action == "hang":
                    receiver._closing.wait()
                elif action in DRIPS:
                    self.wfile.write(DRIPS[action])
                    while not receiver._closing.wait(0.1):
                        self.wfile.write(b"a")
                else:
                    linger = struct.pack("ii", 1, 0)
                    self.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, linger)
                    self.connection.close()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", port), Handler)
        self._server.handle_error = lambda *_: None  # a client that gave up
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls.server_chain, tls.server_key)
            if tls.requires_client:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(tls.authority)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.port = self._server.server_port
        self.endpoint = f"http{'s' if tls else ''}://127.0.0.1:{self.port}{prefix}"
        self.environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.endpoint}
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    def _stop(self):
        self._server.shutdown()
        self._server.server_close()


class GrpcReceiver(Receiver):
    protocol = "grpc"

    def __init__(
        self, behave=None, *, port=0, tls=None, max_bytes=4 * 2**20, options=(), also_at=None
    ):
        import grpc

        super().__init__(behave)
        codes = {
            400: grpc.StatusCode.INVALID_ARGUMENT,
            401: grpc.StatusCode.UNAUTHENTICATED,
            404: grpc.StatusCode.UNIMPLEMENTED,
            429: grpc.StatusCode.RESOURCE_EXHAUSTED,
            503: grpc.StatusCode.UNAVAILABLE,
        }

        def handler(signal, service):
            def export(body, context):
                action, reply = self._receive(signal, body, dict(context.invocation_metadata()))
                if action == "hang":
                    self._closing.wait()
                elif callable(action):
                    return action(context)
                elif action:
                    context.abort(codes[action], f"as {action}")
                return reply

            methods = {"Export": grpc.unary_unary_rpc_method_handler(export)}
            return grpc.method_handlers_generic_handler(service, methods)

        services = {
            "traces": "trace.v1.Trace",
            "metrics": "metrics.v1.Metrics",
            "logs": "logs.v1.Logs",
        }
        self._server = grpc.server(
            ThreadPoolExecutor(8),
            [handler(s, f"opentelemetry.proto.collector.{n}Service") for s, n in services.items()],
            options=[
                ("grpc.max_receive_message_length", max_bytes),
                ("grpc.so_reuseport", 0),
                *options,
            ],
        )
        if also_at:
            self._server.add_insecure_port(also_at)
        if tls:
            credentials = grpc.ssl_server_credentials(
                [(tls.server_key.read_bytes(), tls.server_chain.read_bytes())],
                tls.authority.read_bytes(),
                tls.requires_client,
            )
            self.port = self._server.add_secure_port(f"127.0.0.1:{port}", credentials)
        else:
            self.port = self._server.add_insecure_port(f"127.0.0.1:{port}")
        self.endpoint = f"http{'s' if tls else ''}://127.0.0.1:{self.port}"
        self.environment = {"OTEL_EXPORTER_OTLP_ENDPOINT": self.endpoint}
        if self.port != 4317:
            self.environment["OTEL_EXPORTER_OTLP_PROTOCOL"] = "grpc"
        self._server.start()

    def _stop(self):
        self._server.stop(0).wait()


RECEIVERS = {"http": HttpReceiver, "grpc": GrpcReceiver}


class Certificates:
    """An authority, a server and a client, as files."""

    def __init__(self, folder, *, requires_client=False, host="127.0.0.1"):
        import trustme

        authority = trustme.CA()
        self.requires_client = requires_client
        self.authority = folder / "authority.pem"
        authority.cert_pem.write_to_path(self.authority)
        for role in ("server", "client"):
            issued = authority.issue_cert(host)
            for part, blob in (
                ("chain", issued.cert_chain_pems[0]),
                ("key", issued.private_key_pem),
            ):
                setattr(self, f"{role}_{part}", folder / f"{role}-{part}.pem")
                blob.write_to_path(folder / f"{role}-{part}.pem")
