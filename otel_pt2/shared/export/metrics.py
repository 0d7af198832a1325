"""A private meter provider, read on demand into OTLP requests."""

import os
from collections.abc import Callable, Mapping
from typing import Any

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExplicitBucketHistogramAggregation, View
from opentelemetry.sdk.resources import Resource

from otel_pt2.shared.export.resource import NotForChildren
from otel_pt2.shared.telemetry.metrics import HISTOGRAMS
from otel_pt2.shared.telemetry.tracer import HAS_BUCKET_ADVICE


def prefers_delta() -> bool:
    preference = os.environ.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "")
    return preference.strip().lower() in ("delta", "lowmemory")


def _is_vital(name: str) -> bool:
    return name.startswith("pt2.compile.active")


class _PrivateMeters(NotForChildren, MeterProvider):
    pass


class PrivateMetrics:
    """It has no thread and no exit hook, and never becomes the global provider."""

    def __init__(
        self, resource: Mapping[str, Any], send: Callable[[str, Any], None], *, delta: bool = False
    ) -> None:
        self.is_delta, self._send = delta, send
        temporality: dict[type, AggregationTemporality] = dict.fromkeys(
            (Counter, Histogram) if delta else (), AggregationTemporality.DELTA
        )
        self._reader = InMemoryMetricReader(preferred_temporality=temporality)
        views = [
            View(instrument_name=name, aggregation=ExplicitBucketHistogramAggregation(buckets))
            for name, _, buckets in HISTOGRAMS
            if not HAS_BUCKET_ADVICE
        ]
        self.provider = _PrivateMeters(
            [self._reader], Resource(resource), shutdown_on_exit=False, views=views
        )
        self._exemplars: dict[tuple[str, bytes], list[bytes]] | None = None if delta else {}

    def send(self, *, only_vitals: bool = False, times_ns: tuple[int, int] | None = None) -> None:
        """`times_ns` are the start and the time of points that describe the past."""
        if (data := self._reader.get_metrics_data()) is None:
            return
        request = encode_metrics(data)
        if self._exemplars is not None:  # the totals are cumulative, so they can wait
            self._repeat_exemplars(request, self._exemplars)
            for scope in request.resource_metrics[0].scope_metrics if only_vitals else ():
                for metric in [each for each in scope.metrics if not _is_vital(each.name)]:
                    scope.metrics.remove(metric)
        if times_ns:
            _date(request, *times_ns)
        self._send("metrics", request)

    @staticmethod
    def _repeat_exemplars(request: Any, known: dict[tuple[str, bytes], list[bytes]]) -> None:
        """The SDK sends an exemplar once, but a scrape sees only the Collector's latest point."""
        for scope in request.resource_metrics[0].scope_metrics:
            for metric in scope.metrics:
                for point in metric.histogram.data_points:
                    labels = b"".join(label.SerializeToString() for label in point.attributes)
                    if point.exemplars:
                        known[metric.name, labels] = [
                            exemplar.SerializeToString() for exemplar in point.exemplars
                        ]
                    else:
                        for exemplar in known.get((metric.name, labels), ()):
                            point.exemplars.add().MergeFromString(exemplar)


def _date(request: Any, start_ns: int, time_ns: int) -> None:
    """The SDK dates every point and exemplar by the clock."""
    for scope in request.resource_metrics[0].scope_metrics:
        for metric in scope.metrics:
            for point in getattr(metric, metric.WhichOneof("data")).data_points:
                point.start_time_unix_nano = start_ns if point.start_time_unix_nano else 0
                point.time_unix_nano = time_ns
                for exemplar in point.exemplars:
                    exemplar.time_unix_nano = time_ns
