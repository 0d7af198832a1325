"""OTLP over HTTP, through urllib3."""

import contextlib
import http.client
import queue
import time
from dataclasses import replace
from email.utils import parsedate_to_datetime
from urllib.parse import urljoin, urlsplit

import urllib3
from google.protobuf.message import DecodeError
from google.rpc import status_pb2

from otel_pt2.shared.export.endpoints import Endpoint, host_and_port, request_path, without_secrets
from otel_pt2.shared.export.transport import (
    MAX_REPLY_BYTES,
    USER_AGENT,
    DeadlineResponse,
    Disposition,
    Reply,
    Transport,
    UnreadableReplyError,
    decompress,
    disposition_of_failure,
    time_left,
    tls_context,
)
from otel_pt2.shared.threads import mute

MAX_REDIRECTS = 5

# They would log our URLs and headers to the job's handlers.
mute(
    "urllib3.connection",
    "urllib3.connectionpool",
    "urllib3.poolmanager",
    "urllib3.response",
    "urllib3.util.retry",
)


class _PlainConnection(urllib3.connection.HTTPConnection):
    response_class = DeadlineResponse
    debuglevel = 0  # a job that raises it on the base class would print our headers


class _TlsConnection(_PlainConnection, urllib3.connection.HTTPSConnection):
    pass


def _idle_connections(size: int) -> queue.SimpleQueue[object]:
    """urllib3 empties a pool at exit. Its own queue has a lock, which a fork could copy held."""
    return queue.SimpleQueue()


class _PlainPool(urllib3.HTTPConnectionPool):
    ConnectionCls = _PlainConnection
    QueueCls = staticmethod(_idle_connections)  # type: ignore[assignment]


class _TlsPool(urllib3.HTTPSConnectionPool):
    ConnectionCls = _TlsConnection
    QueueCls = staticmethod(_idle_connections)  # type: ignore[assignment]


class HttpTransport(Transport):
    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self._managers: dict[tuple[bool, bool, str | None], urllib3.PoolManager] = {}

    def close(self) -> None:
        for manager in self._managers.values():
            manager.clear()

    def _exchange(self, body: bytes, deadline: float) -> Reply:
        target = self.endpoint
        for _ in range(MAX_REDIRECTS + 1):
            try:
                response, content = self._post(target, body, deadline)
            except urllib3.exceptions.HTTPError as error:
                raise _underlying(error) from None
            if response.status not in (307, 308) or "location" not in response.headers:
                return self._reply(response, content)
            try:
                target = _redirected(target, response.headers["location"])
            except ValueError:  # expected: a redirect that may not be followed is a refusal
                return self._reply(response, content)
        return Reply(Disposition.REFUSED, f"more than {MAX_REDIRECTS} redirects")

    def _post(
        self, target: Endpoint, body: bytes, deadline: float
    ) -> tuple[urllib3.BaseHTTPResponse, bytes]:
        headers = {"user-agent": USER_AGENT, **target.headers}
        headers["content-type"] = "application/x-protobuf"
        if target.compression != "none":
            headers["content-encoding"] = target.compression
        response = self._manager(target).urlopen(
            "POST",
            target.origin + target.path,
            body=body,
            headers=headers,
            timeout=urllib3.Timeout(total=time_left(deadline)),
            retries=False,
            redirect=False,
            preload_content=False,
            decode_content=False,
        )
        with response:  # closes the connection only if some of the reply is left unread
            return response, response.read(MAX_REPLY_BYTES + 1) or b""

    def _manager(self, target: Endpoint) -> urllib3.PoolManager:
        proxy = self._proxies.choose(target)
        key = (proxy is None, target.secure, target.client_certificate)
        if key not in self._managers:
            tls = tls_context(target) if target.secure else None
            manager = self._managers[key] = (
                urllib3.ProxyManager(proxy.url, proxy_headers=proxy.headers, ssl_context=tls)
                if proxy
                else urllib3.PoolManager(ssl_context=tls)
            )
            manager.pool_classes_by_scheme = {"http": _PlainPool, "https": _TlsPool}
        return self._managers[key]

    def _reply(self, response: urllib3.BaseHTTPResponse, content: bytes) -> Reply:
        status, headers = f"HTTP {response.status} {response.reason}", response.headers
        encoding = headers.get("content-encoding", "")
        if 200 <= response.status < 300:
            return self._accepted(status, content, encoding)
        disposition = disposition_of_failure(response.status)
        if "location" in headers:
            status += f" to {without_secrets(headers['location'])}"
        elif disposition is Disposition.REFUSED:
            status += f" {_explanation(content, encoding)}"
        return Reply(disposition, status, retry_after=_seconds_until(headers.get("retry-after")))


def _redirected(source: Endpoint, location: str) -> Endpoint:
    """Raises `ValueError` for a location that is no HTTP URL, or that would give up TLS."""
    url = urlsplit(urljoin(source.origin + source.path, location))
    if url.scheme not in ("https", source.scheme):
        raise ValueError(url.scheme)
    (host, port), secure = host_and_port(url), url.scheme == "https"
    port = port or (443 if secure else 80)
    target = replace(source, secure=secure, host=host, port=port, path=request_path(url))
    is_upgrade = secure and (host, source.port, port) == (source.host, 80, 443)
    if target.origin == source.origin or is_upgrade:
        return target
    return replace(target, headers={}, client_certificate=None, client_key=None)


def _underlying(error: Exception) -> Exception:
    """The socket's own error, which urllib3 wraps."""
    cause: BaseException | None = error
    while cause := cause and (cause.__cause__ or cause.__context__):
        if isinstance(cause, (OSError, http.client.HTTPException)):
            return cause
    return OSError(str(error))


def _explanation(content: bytes, encoding: str) -> str:
    """A backend explains a failure in a `Status` message, and a proxy in text."""
    # Expected: a proxy answers in plain text.
    with contextlib.suppress(UnreadableReplyError, DecodeError):
        content = decompress(content, encoding)
        return str(status_pb2.Status.FromString(content).message)
    return content.decode(errors="ignore")


def _seconds_until(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        if retry_after.strip().isdigit():
            return float(retry_after)
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    except (ValueError, OverflowError):  # expected: then the usual pause serves
        return None
