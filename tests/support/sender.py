"""The delivery queue, fed with numbered spans."""

import time

from otel_pt2.shared.export.delivery import Delivery
from otel_pt2.shared.export.endpoints import usable_endpoints
from otel_pt2.shared.export.messages import message_class, to_batches
from otel_pt2.shared.export.retries import channels_to


def span_request(numbers, size=10):
    request = message_class("traces")()
    spans = request.resource_spans.add().scope_spans.add().spans
    for number in numbers:
        spans.add(trace_id=b"t" * 16, span_id=number.to_bytes(8, "big"), name="x" * size)
    return request


def span_numbers(receiver):
    return [int(span.span_id, 16) for span in receiver.telemetry.spans]


class Sender:
    def __init__(self, **options):
        self.delivery = Delivery(channels_to(usable_endpoints().values()), **options)
        self.count = 0

    def put(self, signal, request):
        for batch in to_batches(signal, request):
            self.delivery.put(signal, batch)

    def send(self, count, size=10):
        first, self.count = self.count + 1, self.count + count
        self.put("traces", span_request(range(first, self.count + 1), size))

    def wait(self, seconds=20):
        return self.delivery.wait(time.monotonic() + seconds)

    def outcome(self, count=5, size=10):
        """Sends spans, and gives how many have been delivered and lost so far."""
        self.send(count, size)
        assert self.wait()
        return self.delivery.delivered["traces"], self.delivery.lost["traces"]
