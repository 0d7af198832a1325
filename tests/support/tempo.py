"""A stand-in for Tempo's query API, written from its documentation."""

import contextlib
import json
import random
import re
import threading
from collections import defaultdict
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from google.protobuf.json_format import MessageToDict

from tests.support.telemetry import Telemetry, attributes_of

COMPARISON = re.compile(r'(?:(span|resource)\.)?([\w.]+) = ("(?:\\.|[^"\\])*")')


class Tempo:
    """`refuse(path, headers)` may give a status, a body and headers to answer with."""

    def __init__(self, *telemetries: Telemetry, refuse=lambda path, headers: None):
        self.traces, self.searches = defaultdict(list), []
        for span in (span for each in telemetries for span in each.spans):
            self.traces[span.trace_id].append(span)
        self._resources = {
            str(attributes_of(group.resource)): group.resource
            for each in telemetries
            for signal, request in each.requests
            if signal == "traces"
            for group in request.resource_spans
        }
        tempo = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                answer = refuse(url.path, self.headers) or tempo._answer(url)
                status, body, headers = (*answer, {})[:3]
                self.send_response(status)
                for name, value in headers.items():
                    self.send_header(name, value)
                self.end_headers()
                if not isinstance(body, Iterator):
                    body = [(body if isinstance(body, str) else json.dumps(body)).encode()]
                with contextlib.suppress(ConnectionError):  # the client may stop reading
                    for part in body:
                        self.wfile.write(part)

            def log_message(self, *arguments):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, url):
        if url.path == "/api/echo":
            return 200, "echo"
        if url.path == "/api/search":
            return self._search(**dict(parse_qsl(url.query)))
        if spans := self.traces.get(url.path.removeprefix("/api/traces/").zfill(32)):
            return 200, {"batches": list(map(self._batch, spans))}
        return 404, "404 page not found"

    def _batch(self, span):
        """Protobuf's own JSON: ids in base64, and enums by name."""
        scoped = {"scope": {"name": "otel_pt2"}, "spans": [MessageToDict(span.message)]}
        resource = MessageToDict(self._resources[str(span.resource)])
        return {"resource": resource, "scopeSpans": [scoped]}

    def _search(self, q, start, end, limit="20"):
        """Any of the traces that match and overlap the time, in no order."""
        start, end = int(start), int(end)
        self.searches.append((start, end, int(limit)))
        if not 0 < end - start <= 168 * 3600:
            return 400, "range specified by start and end exceeds 168h0m0s"
        found = []
        for trace_id, spans in self.traces.items():
            first, last = min(span.start for span in spans), max(span.end for span in spans)
            is_in_time = first <= end * 10**9 and last >= start * 10**9
            if is_in_time and any(_matches(q, span) for span in spans):
                found.append({"traceID": trace_id.lstrip("0"), "startTimeUnixNano": str(first)})
        random.Random(len(self.searches)).shuffle(found)
        return 200, {**({"traces": found[: int(limit)]} if found else {}), "metrics": {}}


def _matches(traceql, span):
    def compared(found):
        holder = {"span": span.attributes, "resource": span.resource, None: vars(span)}[found[1]]
        return str(holder.get(found[2]) == json.loads(found[3]))

    traceql = traceql.removesuffix(" with (most_recent=true)")
    logic = COMPARISON.sub(compared, traceql[1:-1]).replace("&&", "and").replace("||", "or")
    assert re.fullmatch(r"(True|False|and|or|[ ()])+", logic), traceql
    return eval(logic)
