"""A private meter provider, read on demand into OTLP requests."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import Counter, Histogram, MeterProvider
from opentelemetry.sdk.metrics.export import AggregationTemporality, InMemoryMetricReader
from opentelemetry.sdk.metrics.view import ExplicitBucketHistogramAggregation, View
from opentelemetry.sdk.resources import Resource

from otel_pt2.export.resource import NotForChildren
from otel_pt2.telemetry.features import HAS_BUCKET_ADVICE
from otel_pt2.telemetry.metrics import HISTOGRAMS


def prefers_delta() -> bool:
    preference = os.environ.get("OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE", "")
    return preference.strip().lower() in ("delta", "lowmemory")


def _is_vital(name: str) -> bool:
    return name.startswith("pt2.compile.active")


class _PrivateMeters(NotForChildren, MeterProvider):
    pass


class PrivateMetrics:
    """It has no thread and no exit hook, and never becomes the global provider."""

    def __init__(self, resource: Mapping[str, Any], *, delta: bool = False) -> None:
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

    def collect(self, *, only_vitals: bool = False) -> Any:
        """An `ExportMetricsServiceRequest`, or None if there is nothing to say."""
        data = self._reader.get_metrics_data()
        if data is None:
            return None
        request = encode_metrics(data)
        if self._exemplars is not None:  # the totals are cumulative, so they can wait
            self._repeat_exemplars(request, self._exemplars)
            for scope in request.resource_metrics[0].scope_metrics if only_vitals else ():
                for metric in [each for each in scope.metrics if not _is_vital(each.name)]:
                    scope.metrics.remove(metric)
        return request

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
