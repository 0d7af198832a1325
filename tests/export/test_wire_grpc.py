"""The gRPC client against real servers, with grpcio's own client as the oracle."""

import contextlib
import socketserver
import threading
import time
import uuid

import grpc
import h2.config
import h2.connection
import h2.events
import pytest
from google.rpc import error_details_pb2, status_pb2
from h2.errors import ErrorCodes
from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter

from otel_pt2.shared.export.endpoints import endpoint_for
from otel_pt2.shared.export.messages import message_class
from otel_pt2.shared.export.retries import transport_for
from tests.support.receiver import GrpcReceiver
from tests.support.sender import span_numbers, span_request

METHOD = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
REQUEST = span_request([1]).SerializeToString()
# By the OTLP specification.
RETRYABLE = {
    "CANCELLED",
    "DEADLINE_EXCEEDED",
    "ABORTED",
    "OUT_OF_RANGE",
    "UNAVAILABLE",
    "DATA_LOSS",
}


def theirs(target, **options):
    """The status and the message that grpcio's client gets."""
    with grpc.insecure_channel(target, [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            channel.unary_unary(METHOD)(REQUEST, **{"timeout": 10, **options})
        except grpc.RpcError as error:
            return error.code().name, error.details()
    return "OK", ""


@pytest.fixture
def ours(clean_process, monkeypatch):
    def reply(target, **variables):
        settings = {"ENDPOINT": target, "PROTOCOL": "grpc", "INSECURE": "true", **variables}
        for name, value in settings.items():
            monkeypatch.setenv(f"OTEL_EXPORTER_OTLP_{name}", value)
        with contextlib.closing(transport_for(endpoint_for("traces"))) as transport:
            return transport.send(REQUEST)

    return reply


def test_every_status_is_read_as_grpcio_reads_it(ours):
    with GrpcReceiver() as receiver:
        target = f"127.0.0.1:{receiver.port}"
        for code in set(grpc.StatusCode) - {grpc.StatusCode.OK}:
            receiver.behave = lambda call, code=code: lambda it: it.abort(code, "100% naïve ")
            (status, message), reply = theirs(target), ours(target)
            assert reply.detail == f"gRPC {status} {message.strip()}"
            assert (reply.disposition.name == "RETRY") == (status in RETRYABLE)


@pytest.mark.parametrize("compression", ["Gzip", "Deflate", "NoCompression"])
def test_the_server_sees_the_same_call_from_both(ours, compression):
    seen = []

    def note(context):
        seen.append(context.time_remaining())
        return b""

    with GrpcReceiver(lambda call: note) as receiver:
        target, metadata = f"127.0.0.1:{receiver.port}", [("x-key", "a b"), ("x-bin", b"abcd")]
        theirs(target, timeout=600, metadata=metadata, compression=grpc.Compression[compression])
        name = compression.lower().replace("nocompression", "none")
        ours(target, TIMEOUT="600000", HEADERS="x-key=a%20b,x-bin=abcd", COMPRESSION=name)
    expected, found = ((call.size, call.headers | {"user-agent": ""}) for call in receiver.calls)
    assert found == expected
    assert seen == pytest.approx([600, 600], rel=0.1)


@pytest.mark.parametrize(
    "form",
    [
        "dns:///127.0.0.1:{port}",
        "dns:127.0.0.1:{port}",
        "ipv4:127.0.0.1:{port}",
        "unix:otel.sock",
        "unix:{folder}/otel.sock",
        "unix://{folder}/otel.sock",
        "unix-abstract:{name}",
    ],
)
def test_a_target_leads_where_it_leads_grpcio(ours, monkeypatch, tmp_path_factory, form):
    monkeypatch.chdir(folder := tmp_path_factory.mktemp("s"))  # a socket's path must be short
    parts = {"folder": folder, "name": uuid.uuid4().hex}
    with GrpcReceiver(also_at=form.format(**parts) if "unix" in form else None) as receiver:
        target = form.format(port=receiver.port, **parts)
        assert theirs(target) == ("OK", "")
        assert (
            ours(target, PROTOCOL="", INSECURE="" if "unix" in form else "true").detail == "gRPC OK"
        )
    assert span_numbers(receiver) == [1, 1]


@contextlib.contextmanager
def resetting_server(code):
    """grpcio's server cannot be told to reset a stream with a given code."""

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            http2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False))
            http2.initiate_connection()
            while received := self.request.recv(65536):
                for event in http2.receive_data(received):
                    if isinstance(event, h2.events.StreamEnded):
                        http2.reset_stream(event.stream_id, code)
                self.request.sendall(http2.data_to_send())

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads, server.handle_error = True, lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_address[1]}"
        server.shutdown()


@pytest.mark.parametrize(
    "code",
    ["INTERNAL_ERROR", "REFUSED_STREAM", "CANCEL", "ENHANCE_YOUR_CALM", "INADEQUATE_SECURITY"],
)
def test_a_reset_stream_has_the_status_that_grpcio_gives_it(ours, code):
    with resetting_server(ErrorCodes[code]) as target:
        assert ours(target).detail.startswith(f"gRPC {theirs(target)[0]}")


@pytest.mark.parametrize(("call_seconds", "calls"), [(0.02, 20), (0.3, 2)])
def test_a_graceful_goaway_duplicates_nothing(connect, caplog, call_seconds, calls):
    aging = [("grpc.max_connection_age_ms", 100)]
    with GrpcReceiver(lambda call: time.sleep(call_seconds), options=aging) as receiver:
        with grpc.insecure_channel(f"127.0.0.1:{receiver.port}") as channel:
            for _ in range(calls):
                channel.unary_unary(METHOD)(b"", timeout=10)
        assert len(receiver.calls) == calls
        sender = connect(receiver.environment)
        for _ in range(calls):
            sender.outcome(10)
    assert span_numbers(receiver) == list(range(1, 10 * calls + 1))
    assert not caplog.records


def test_a_call_in_flight_outlives_a_graceful_shutdown(connect):
    def stop(call):
        receiver._server.stop(grace=10)
        time.sleep(0.1)  # the answer follows the GOAWAY

    with GrpcReceiver(stop) as receiver:
        assert connect(receiver.environment).outcome() == (5, 0)


@pytest.mark.parametrize(
    ("compression", "size", "lost"),
    [
        ("Gzip", 1000, 2),
        ("Deflate", 1000, 2),
        ("NoCompression", 200_000, 2),
        ("Gzip", 5 * 2**20, 5),
        ("NoCompression", 5 * 2**20, 5),
    ],
)
def test_a_compressed_or_long_rejection_is_counted(connect, compression, size, lost):
    def reject(context):
        context.set_compression(grpc.Compression[compression])
        partial = {"rejected_spans": 2, "error_message": "<" * size}
        return message_class("traces", "Response")(partial_success=partial).SerializeToString()

    answers = [None, reject, reject]
    with GrpcReceiver(lambda call: answers.pop()) as receiver:
        assert (theirs(f"127.0.0.1:{receiver.port}")[0] == "OK") == (lost == 2)
        sender = connect(receiver.environment)
        assert sender.outcome() == (5 - lost, lost)
        assert sender.outcome() == (10 - lost, lost)


def test_exhaustion_without_retry_info_does_not_block_the_queue(connect):
    def behave(call):
        if len(receiver.calls) == 1:
            sender.send(1)
        return 429 if call.size > 1000 else None

    with GrpcReceiver(behave) as receiver:
        sender = connect(receiver.environment)
        assert sender.outcome(1, size=2000) == (1, 1)
    assert (span_numbers(receiver), len(receiver.calls)) == ([2], 5)


def test_exhaustion_with_retry_info_is_retried_for_as_long_as_it_takes(connect):
    def throttle(context):
        status = status_pb2.Status(code=grpc.StatusCode.RESOURCE_EXHAUSTED.value[0])
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay={"nanos": 1000}))
        context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "")

    answers = [None, *[throttle] * 4]
    with GrpcReceiver(lambda call: answers.pop()) as receiver:
        assert connect(receiver.environment).outcome() == (5, 0)


def test_the_scheme_grpc_is_read_as_the_official_exporter_reads_it(connect):
    with GrpcReceiver() as receiver:
        variables = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"grpc://127.0.0.1:{receiver.port}"}
        assert connect(variables | {"OTEL_EXPORTER_OTLP_INSECURE": "true"}).outcome() == (5, 0)
        assert OTLPSpanExporter().export([]).name == "SUCCESS"
