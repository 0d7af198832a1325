"""An HTTP/2 connection that carries one request at a time."""

import contextlib
import socket
import ssl
from collections.abc import Iterator
from dataclasses import dataclass, field

import h2.config
import h2.connection
import h2.events
import h2.exceptions

from otel_pt2.shared.export.transport import time_left

_FRAME_HEADER_BYTES = 9
_GOAWAY = 7


@dataclass
class Http2Response:
    headers: dict[str, str] = field(default_factory=dict)  # and trailers
    content: bytearray = field(default_factory=bytearray)
    reset_code: int | None = None


class Http2Connection:
    """Raises `OSError` only, and is of no more use after that."""

    def __init__(self, opened: socket.socket) -> None:
        self._socket = opened
        # Validation would refuse a status message that ends in a space, which servers do send.
        config = h2.config.H2Configuration(
            header_encoding="latin-1", validate_inbound_headers=False
        )
        self._h2 = h2.connection.H2Connection(config)
        self._h2.initiate_connection()
        self._unread = b""
        self._last_stream: int | None = None  # the last that the server will answer, once it says

    def close(self) -> None:
        self._socket.close()

    def is_reusable(self, deadline: float) -> bool:
        """Reads what the server has sent since the last request, which may be a GOAWAY."""
        self._socket.settimeout(0)
        try:
            while self._last_stream is None and time_left(deadline):
                list(self._receive())
        except (OSError, h2.exceptions.H2Error) as error:
            # Expected: an idle connection has nothing to read, or was closed.
            is_quiet = isinstance(error, (BlockingIOError, ssl.SSLWantReadError))
            return is_quiet and not self._h2.open_outbound_streams
        return False

    def request(
        self, headers: dict[str, str], body: bytes, deadline: float, limit: int
    ) -> Http2Response:
        """Stops reading once the content is over `limit` bytes."""
        try:
            return self._request(headers, memoryview(body), deadline, limit)
        except h2.exceptions.H2Error as error:
            raise ConnectionError(f"HTTP/2 failed: {type(error).__name__}") from error

    def _request(
        self, headers: dict[str, str], unsent: memoryview, deadline: float, limit: int
    ) -> Http2Response:
        stream, response = self._h2.get_next_available_stream_id(), Http2Response()
        self._h2.send_headers(stream, list(headers.items()))
        while len(response.content) <= limit:
            while unsent and (room := self._h2.local_flow_control_window(stream)) > 0:
                size = min(room, self._h2.max_outbound_frame_size)
                self._h2.send_data(stream, bytes(unsent[:size]), end_stream=len(unsent) <= size)
                unsent = unsent[size:]
            self._socket.settimeout(time_left(deadline))
            # Expected: a server may answer and close before it has read all.
            with contextlib.suppress(ConnectionError, ssl.SSLError):
                self._socket.sendall(self._h2.data_to_send())
            self._socket.settimeout(time_left(deadline))
            for event in list(self._receive()):
                if isinstance(event, (h2.events.ResponseReceived, h2.events.TrailersReceived)):
                    response.headers.update((str(key), str(value)) for key, value in event.headers)
                elif isinstance(event, h2.events.DataReceived):
                    response.content += event.data
                    self._h2.acknowledge_received_data(event.flow_controlled_length, stream)
                elif isinstance(event, h2.events.StreamEnded):
                    return response
                elif isinstance(event, h2.events.StreamReset) and event.stream_id == stream:
                    response.reset_code = event.error_code
                    return response
            if self._last_stream is not None and self._last_stream < stream:
                raise ConnectionResetError("the server is closing the connection")
        return response

    def _receive(self) -> Iterator[h2.events.Event]:
        """Keeps GOAWAY from h2, which would refuse the answer that may still follow it."""
        if not (received := self._socket.recv(65536)):
            raise ConnectionResetError("the server closed the connection")
        self._unread += received
        while len(self._unread) >= _FRAME_HEADER_BYTES:
            size = int.from_bytes(self._unread[:3], "big")
            if size > self._h2.max_inbound_frame_size:  # as any text is, when read as a frame
                raise ConnectionError("the server does not speak HTTP/2, which gRPC needs")
            if len(self._unread) < (end := _FRAME_HEADER_BYTES + size):
                return
            frame, self._unread = self._unread[:end], self._unread[end:]
            if frame[3] == _GOAWAY:
                self._last_stream = int.from_bytes(frame[_FRAME_HEADER_BYTES:][:4], "big")
            else:
                yield from self._h2.receive_data(frame)
