"""Decoded OTLP requests as plain data. It uses nothing of the bridge's."""

import base64
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from google.protobuf import json_format
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

REQUESTS = {
    "traces": ExportTraceServiceRequest,
    "metrics": ExportMetricsServiceRequest,
    "logs": ExportLogsServiceRequest,
}


def plain(value):
    kind = value.WhichOneof("value")
    if kind == "array_value":
        return [plain(item) for item in value.array_value.values]
    return getattr(value, kind)


def attributes_of(message):
    return {pair.key: plain(pair.value) for pair in message.attributes}


@dataclass(eq=False)
class Span:
    name: str
    trace_id: str
    span_id: str
    parent_id: str
    start: int
    end: int
    attributes: dict
    events: list = field(repr=False)  # of (name, attributes)
    links: list  # of (kind, span id)
    is_error: bool
    resource: dict = field(repr=False)
    message: object = field(repr=False)

    def __getitem__(self, name):
        return self.attributes[name]

    def get(self, name, default=None):
        return self.attributes.get(name, default)

    @property
    def seconds(self):
        return (self.end - self.start) / 1e9

    def events_named(self, name):
        return [attributes for found, attributes in self.events if found == name]


@dataclass
class Point:
    name: str
    labels: dict
    value: float  # of a histogram, its count
    message: object = field(repr=False)
    resource: dict = field(repr=False)


class Telemetry:
    def __init__(self, requests):
        """`requests` holds (signal, decoded request) pairs, in the order of their arrival."""
        self.requests = list(requests)
        self.spans, self.logs, self.history = [], [], []
        for signal, request in self.requests:
            getattr(self, f"_read_{signal}")(request)
        latest = {}
        for point in self.history:
            series = point.name, str(sorted(point.labels.items())), str(point.resource)
            latest[series] = point
        self.points = list(latest.values())
        self.by_id = {span.span_id: span for span in self.spans}

    @classmethod
    def from_capture(cls, folder):
        def to_base64(match):
            return f'{match[1]}"{base64.b64encode(bytes.fromhex(match[2])).decode()}"'

        requests = []
        for path in sorted(Path(folder).glob("*.jsonl")):
            signal = path.suffixes[-2][1:]
            for line in path.read_text().splitlines():
                line = re.sub(r'("(?:traceId|spanId|parentSpanId)": ?)"(\w*)"', to_base64, line)
                requests.append(
                    (signal, json_format.ParseDict(json.loads(line), REQUESTS[signal]()))
                )
        return cls(requests)

    def _read_traces(self, request):
        for owner in request.resource_spans:
            resource = attributes_of(owner.resource)
            for span in (span for scope in owner.scope_spans for span in scope.spans):
                self.spans.append(
                    Span(
                        span.name,
                        span.trace_id.hex(),
                        span.span_id.hex(),
                        span.parent_span_id.hex(),
                        span.start_time_unix_nano,
                        span.end_time_unix_nano,
                        attributes_of(span),
                        [(event.name, attributes_of(event)) for event in span.events],
                        [
                            (attributes_of(it).get("pt2.link.kind"), it.span_id.hex())
                            for it in span.links
                        ],
                        span.status.code == 2,
                        resource,
                        span,
                    )
                )

    def _read_metrics(self, request):
        for owner in request.resource_metrics:
            resource = attributes_of(owner.resource)
            for metric in (metric for scope in owner.scope_metrics for metric in scope.metrics):
                kind = metric.WhichOneof("data")
                for point in getattr(metric, kind).data_points:
                    value = getattr(
                        point, "count" if kind == "histogram" else point.WhichOneof("value")
                    )
                    self.history.append(
                        Point(metric.name, attributes_of(point), value, point, resource)
                    )

    def _read_logs(self, request):
        for owner in request.resource_logs:
            self.logs += [record for scope in owner.scope_logs for record in scope.log_records]

    def all_roots(self):
        found = [span for span in self.spans if "pt2.compile.kind" in span.attributes]
        return sorted(found, key=lambda span: span.start)

    def roots(self, kind=None):
        """Without the phase that PyTorch 2.8 times when Inductor is imported."""
        found = [root for root in self.all_roots() if not root.name.endswith("codecache_torch_key")]
        return [root for root in found if kind in (None, root["pt2.compile.kind"])]

    def outline(self):
        keys = ("pt2.compile.kind", "pt2.compile.id", "pt2.compile.outcome")
        return [tuple(map(root.get, keys)) for root in self.roots()]

    def named(self, name):
        return sorted((span for span in self.spans if span.name == name), key=lambda s: s.start)

    def children(self, parent):
        """Without findings, captions, and the signs of life of which a busy machine gives more."""
        found = (span for span in self.spans if span.parent_id == parent.span_id)
        found = (span for span in found if not span.get("pt2.caption"))
        return [span for span in found if span.name not in ("pt2.compiling", "pt2.finding")]

    def tree(self, root):
        return [root, *(span for child in self.children(root) for span in self.tree(child))]

    def events(self, name):
        ordered = sorted(self.spans, key=lambda span: span.start)
        return [found for span in ordered for found in span.events_named(name)]

    def total(self, name, /, **labels):
        """The sum over a metric's series. A keyword is the last word of a label's name."""

        def matches(point):
            short = {key.rpartition(".")[2]: value for key, value in point.labels.items()}
            return point.name == name and labels.items() <= short.items()

        return sum(point.value for point in self.points if matches(point))

    def series_count(self):
        """As Prometheus would store them: a histogram is its buckets, a sum and a count."""
        return sum(
            len(getattr(p.message, "bucket_counts", ())) + 2 if hasattr(p.message, "count") else 1
            for p in self.points
        )

    def wire_bytes(self):
        return b"".join(request.SerializeToString() for _, request in self.requests)
