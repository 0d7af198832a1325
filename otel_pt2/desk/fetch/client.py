"""Asks a backend's query API. No error holds a credential."""

import json
import re
import time
import urllib.error
import urllib.request
from collections.abc import Mapping
from http.client import HTTPException, HTTPResponse, IncompleteRead
from typing import Any
from urllib.parse import unquote, urlencode, urlsplit

from otel_pt2.desk.offline.captures import MAX_DOCUMENT_BYTES
from otel_pt2.shared.export.endpoints import basic_credentials, host_and_port
from otel_pt2.shared.faults import BadInputError, refuse_dense_json
from otel_pt2.shared.model.words import printable

TIMEOUT = 120  # seconds; a search of a week can be slow
LONGEST_REPLY = 600  # seconds
PAUSES = (0.5, 2, 8)  # before each further try
_BUSY = (429, 502, 503, 504)


class RefusedError(BadInputError):
    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """A redirect would take the headers to another host, and usually ends at a sign-in page."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


class Client:
    def __init__(self, address: str, headers: Mapping[str, str]) -> None:
        try:
            url = urlsplit(address)
            host_and_port(url)
            if url.scheme not in ("http", "https") or url.query or re.search(r"[^!-~]", url.path):
                raise ValueError
        except ValueError:
            raise BadInputError("the URL must be like http://localhost:16686") from None
        self.url = f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}"
        self._headers = {"accept": "application/json", **headers}
        secrets = [*headers.values(), unquote(url.password or "")]
        if url.username and "authorization" not in headers:
            self._headers["authorization"] = basic_credentials(url.username, url.password)
            secrets.append(self._headers["authorization"])
        self._secrets = [word for secret in secrets for word in secret.split()]
        self._opener = urllib.request.build_opener(_NoRedirects)

    def json(self, path: str, **parameters: object) -> Any:
        refuse_dense_json(reply := self.get(path, **parameters), f"the reply of {self.url}{path}")
        try:
            return json.loads(reply)
        except (json.JSONDecodeError, UnicodeDecodeError):
            raise RefusedError(f"{self.url}{path} did not answer with JSON", 200) from None

    def get(self, path: str, **parameters: object) -> bytearray:
        for pause in PAUSES:
            try:
                return self._ask(path, parameters)
            except RefusedError as error:  # expected while it is busy; the last try raises
                if error.status not in _BUSY:
                    raise
                time.sleep(pause)
        return self._ask(path, parameters)

    def _ask(self, path: str, parameters: Mapping[str, object]) -> bytearray:
        query = f"?{urlencode(parameters)}" if parameters else ""
        request = urllib.request.Request(self.url + path + query, headers=self._headers)
        try:
            with self._opener.open(request, timeout=TIMEOUT) as response:
                return self._whole(response, path)
        except urllib.error.HTTPError as error:
            with error:
                if error.code in (401, 403) or error.code < 400:
                    why = "if it wants a sign-in, give that with --header"
                else:
                    why = self.quoted(error.read1(4096).decode(errors="replace"))
            message = f"{self.url}{path} answered {error.code}: {why}"
            raise RefusedError(message, error.code) from None
        except (OSError, HTTPException) as error:
            reason = self.quoted(str(getattr(error, "reason", error)))
            raise BadInputError(f"cannot reach {self.url}: {reason}") from None

    def _whole(self, response: HTTPResponse, path: str) -> bytearray:
        body, deadline = bytearray(), time.monotonic() + LONGEST_REPLY
        while part := response.read1(1 << 20):
            body += part
            if len(body) > MAX_DOCUMENT_BYTES or time.monotonic() > deadline:
                limits = f"{MAX_DOCUMENT_BYTES >> 20} MiB or {LONGEST_REPLY} s"
                raise BadInputError(f"the reply of {self.url}{path} did not end within {limits}")
        if response.length:
            raise IncompleteRead(b"", response.length)
        return body

    def quoted(self, text: str) -> str:
        """A server's words, which may repeat what it was sent."""
        for secret in sorted(self._secrets, key=len, reverse=True):
            text = text.replace(secret, "...")
        return printable(" ".join(text.split())[:300])
