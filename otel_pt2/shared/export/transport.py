"""One OTLP request and its reply, within one deadline: what HTTP and gRPC have in common.

The official exporters report only success or failure, let a dripping reply outlast their timeout,
and draw from the job's `random`. So the bridge sends the official messages itself.
"""

import contextlib
import encodings.idna  # noqa: F401 - or the first connection would import it, off the job's thread
import gzip
import http.client
import io
import json
import os
import socket
import ssl
import time
import urllib.request
import zlib
from abc import ABC, abstractmethod
from enum import Enum, auto
from ipaddress import ip_address, ip_network
from typing import Any, NamedTuple

import certifi
from google.protobuf.message import DecodeError
from opentelemetry import context

from otel_pt2 import __version__
from otel_pt2.shared.export import messages
from otel_pt2.shared.export.endpoints import Endpoint, basic_credentials

USER_AGENT = f"otel-pt2/{__version__}"
MAX_REPLY_BYTES = 4 * 2**20  # before and after decompression; gRPC's own default

_CERTIFI = os.path.join(os.path.dirname(certifi.__file__), "cacert.pem")  # `where()` would import
# The application's HTTP instrumentation skips a request that is made under this key.
_WHILE_SENDING = context.Context({context._SUPPRESS_INSTRUMENTATION_KEY: True})

_LOOPBACK = ("localhost", "127.0.0.0/8", "::1")


class UnreadableReplyError(Exception):
    """A reply that does not say what became of the request."""


class Disposition(Enum):
    """What a reply means for the request."""

    ACCEPTED = auto()
    RETRY = auto()
    EXHAUSTED = auto()  # out of some resource, with no word on whether that will pass
    TOO_LARGE = auto()
    NOT_FOUND = auto()
    UNAUTHORIZED = auto()
    REFUSED = auto()


class Reply(NamedTuple):
    disposition: Disposition
    detail: str
    rejected: int = 0  # items, of a request that was accepted
    retry_after: float | None = None
    error: Exception | None = None


_HTTP_STATUSES = {
    401: Disposition.UNAUTHORIZED,
    403: Disposition.UNAUTHORIZED,
    404: Disposition.NOT_FOUND,
    413: Disposition.TOO_LARGE,
    501: Disposition.NOT_FOUND,
    **dict.fromkeys((429, 502, 503, 504), Disposition.RETRY),  # OTLP allows no others
}


def disposition_of_failure(http_status: int) -> Disposition:
    return _HTTP_STATUSES.get(http_status, Disposition.REFUSED)


class Transport(ABC):
    """Keeps its connection open between requests. Use it from one thread."""

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint
        self._proxies = Proxies()
        self._was_answered = False
        messages.message_class(endpoint.signal)  # imported here, not on the sender's thread

    def send(self, body: bytes) -> Reply:
        deadline = time.monotonic() + self.endpoint.timeout
        if self.endpoint.compression == "gzip":
            body = gzip.compress(body, compresslevel=1)
        elif self.endpoint.compression == "deflate":
            body = zlib.compress(body, 1)
        token = context.attach(_WHILE_SENDING)
        try:
            was_idle, reply = self._was_answered, self._attempt(body, deadline)
            # A server may close a connection that has been idle.
            if was_idle and isinstance(reply.error, (ConnectionError, ssl.SSLError)):
                reply = self._attempt(body, deadline)
        finally:
            context.detach(token)
        return reply._replace(detail=_one_line(reply.detail))

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _exchange(self, body: bytes, deadline: float) -> Reply: ...

    def _attempt(self, body: bytes, deadline: float) -> Reply:
        try:
            reply = self._exchange(body, deadline)
        except UnreadableReplyError as error:
            reply = Reply(Disposition.REFUSED, str(error), error=error)
        except (OSError, http.client.HTTPException) as error:
            detail = getattr(error, "strerror", None) or str(error) or type(error).__name__
            reply = Reply(Disposition.RETRY, detail, error=error)
        self._was_answered = reply.error is None
        if reply.error:
            self.close()
        return reply

    def _accepted(self, status: str, body: bytes, encoding: str) -> Reply:
        """A status of success counts only with a body that says what was accepted."""
        rejected, why = _partial_failure(self.endpoint.signal, decompress(body, encoding))
        return Reply(Disposition.ACCEPTED, f"{status}: {why}" if why else status, rejected)


def decompress(body: bytes, encoding: str) -> bytes:
    if len(body) <= MAX_REPLY_BYTES and encoding.lower() in ("gzip", "deflate"):
        try:  # adding 32 lets zlib take either format
            body = zlib.decompressobj(zlib.MAX_WBITS + 32).decompress(body, MAX_REPLY_BYTES + 1)
        except zlib.error:
            raise UnreadableReplyError(f"the reply is not valid {encoding}") from None
    if len(body) > MAX_REPLY_BYTES:
        raise UnreadableReplyError(f"the reply is over {MAX_REPLY_BYTES // 2**20} MiB")
    return body


def tls_context(endpoint: Endpoint) -> ssl.SSLContext:
    tls = ssl.create_default_context(cafile=endpoint.certificate)
    if not endpoint.certificate:  # the system's roots, and those of the official exporters
        variables = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
        for path in (_CERTIFI, *(os.environ.get(name, "") for name in variables)):
            if os.path.isfile(path):
                tls.load_verify_locations(cafile=path)
            elif os.path.isdir(path):
                tls.load_verify_locations(capath=path)
    if endpoint.client_certificate:
        # An empty password, or OpenSSL would ask the job's terminal for one.
        tls.load_cert_chain(endpoint.client_certificate, endpoint.client_key, "")
    return tls


def _one_line(text: str) -> str:
    """A server's words, fit for one line on a terminal."""
    return " ".join("".join(char if char.isprintable() else " " for char in text[:200]).split())


def _partial_failure(signal: str, reply_body: bytes) -> tuple[int, str]:
    """How many items a backend rejected from a request that it accepted, and why."""
    with contextlib.suppress(DecodeError):  # expected: then it is read as JSON
        partial = messages.message_class(signal, "Response").FromString(reply_body).partial_success
        return max(getattr(partial, partial.DESCRIPTOR.fields[0].name), 0), partial.error_message
    # Against the specification, some backends answer in JSON, or with a bare "OK".
    if reply_body.strip().lower() == b"ok":
        return 0, ""
    try:
        partial = _json_field(json.loads(reply_body), "partial") or {}
        rejected, why = _json_field(partial, "rejected"), _json_field(partial, "error")
        return max(int(rejected or 0), 0), str(why or "")
    except (ValueError, TypeError, AttributeError, OverflowError, RecursionError):
        is_page = reply_body.lstrip().startswith(b"<")
        what = "a web page, perhaps to sign in, and not OTLP" if is_page else "not OTLP"
        raise UnreadableReplyError(f"the reply is {what}") from None


def _json_field(message: dict[str, Any], first_word: str) -> Any:
    """By its first word, so that `errorMessage` and `error_message` are both found."""
    return next((value for key, value in message.items() if key.startswith(first_word)), None)


def time_left(deadline: float) -> float:
    if (left := deadline - time.monotonic()) <= 0:
        raise TimeoutError("timed out")
    return left


class DeadlineResponse(http.client.HTTPResponse):
    """Gives all of a response together the timeout that its socket has at the start."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_DeadlineReader(sock, self.fp))


class _DeadlineReader(io.RawIOBase):
    def __init__(self, sock: socket.socket, file: io.BufferedReader) -> None:
        self._socket, self._file = sock, file
        self._deadline = time.monotonic() + (sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(time_left(self._deadline))
        return self._file.raw.readinto(buffer)

    def close(self) -> None:
        self._file.close()
        super().close()


class Proxy(NamedTuple):
    url: str  # without its credentials
    headers: dict[str, str]


class Proxies:
    """Reads the environment once, when it is built."""

    def __init__(self) -> None:
        self._variables = urllib.request.getproxies_environment()

    def choose(self, endpoint: Endpoint) -> Proxy | None:
        address = self._variables.get(endpoint.scheme)
        direct = [*_LOOPBACK, *self._variables.get("no", "").lower().replace(",", " ").split()]
        if not address or any(_covers(entry, endpoint) for entry in direct):
            return None
        # Split by hand: a password may hold characters that would end a URL's host early.
        scheme, _, rest = address.rpartition("://")
        credentials, _, place = rest.rpartition("@")
        user, _, password = credentials.partition(":")
        headers = {"proxy-authorization": basic_credentials(user, password)} if user else {}
        return Proxy(f"{scheme or 'http'}://{place.partition('/')[0]}", headers)


def _covers(entry: str, endpoint: Endpoint) -> bool:
    """An entry is `*`, an address, a network, or a domain with or without a port."""
    try:
        return ip_address(endpoint.host) in ip_network(entry.strip("[]"), strict=False)
    except ValueError:  # expected: it is a name, and no address
        domain = "." + entry.lstrip("*.")
        names = (endpoint.host, endpoint.authority)
        return entry == "*" or any(f".{name}".endswith(domain) for name in names)
