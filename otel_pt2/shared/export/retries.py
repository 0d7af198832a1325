"""The channel to an endpoint: what each reply means for a batch, and when to try again."""

import random
import time
from collections.abc import Iterable

from otel_pt2.shared.export.delivery import Channel
from otel_pt2.shared.export.endpoints import GRPC, Endpoint
from otel_pt2.shared.export.messages import ITEM_NAMES, MAX_BATCH_BYTES, Batch, halve
from otel_pt2.shared.export.transport import Disposition, Reply, Transport
from otel_pt2.shared.faults import count_dropped, never_raises, warn_once

FIRST_RETRY = 0.25
LONGEST_RETRY = 30.0
LONGEST_RETRY_AFTER = 300.0  # however long a backend asks for
EXHAUSTED_RETRIES = 3  # of a request that a backend has no room for, and may never have


def transport_for(endpoint: Endpoint) -> Transport:
    """Imports only the client that the endpoint needs."""
    if endpoint.protocol == GRPC:
        from otel_pt2.shared.export.transport_grpc import GrpcTransport

        return GrpcTransport(endpoint)
    from otel_pt2.shared.export.transport_http import HttpTransport

    return HttpTransport(endpoint)


def channels_to(endpoints: Iterable[Endpoint]) -> list[Channel]:
    peers: dict[str, EndpointChannel] = {}
    for endpoint in endpoints:
        peers[endpoint.signal] = EndpointChannel(endpoint, peers)
    return list(peers.values())


class EndpointChannel(Channel):
    """Jaeger and Tempo serve no metrics, which is no loss: those count only as dropped."""

    def __init__(self, endpoint: Endpoint, peers: "dict[str, EndpointChannel]") -> None:
        super().__init__(endpoint.signal)
        self._endpoint, self._peers = endpoint, peers
        self._transport = transport_for(endpoint)
        self._limit = MAX_BATCH_BYTES  # falls when the backend finds a request too large
        self._backoff = self._retry_at = 0.0
        self._not_before = 0.0  # by the backend's own request, which holds even in a hurry
        self._exhausted_retries = 0  # of the oldest batch
        self._has_delivered = self._seems_unserved = False
        self._jitter = random.Random()  # thousands of ranks must not retry in step

    def put(self, batch: Batch) -> None:
        if self._seems_unserved:  # only the newest waits for its turn
            self._drop_unserved()
        super().put(batch)

    def take(self) -> Batch:
        """The oldest batch, joined with those after it that fit."""
        taken = [self.pop()]
        size = len(taken[0].data)
        # Two collections of metrics in one request would repeat each series, and a batch that
        # is about to be dropped would take the others with it.
        may_join = self.name != "metrics" and not self._exhausted_retries
        while may_join and self.queue and size + len(self.queue[0].data) <= self._limit:
            taken.append(self.pop())
            size += len(taken[-1].data)
        items = sum(part.items for part in taken)
        return Batch(self.name, b"".join(part.data for part in taken), items)

    def due(self, *, in_a_hurry: bool) -> float:
        sooner = max(self._backoff - FIRST_RETRY, 0) if in_a_hurry else 0
        return max(self._retry_at - sooner, self._not_before)

    def send(self, batch: Batch) -> Reply:
        reply = never_raises("delivery")(self._transport.send)(batch.data)
        return reply or Reply(Disposition.REFUSED, "a fault in the bridge")

    @never_raises("delivery")
    def settle(self, batch: Batch, result: Reply) -> None:
        disposition, detail = result.disposition, result.detail
        if disposition is Disposition.EXHAUSTED and self._exhausted_retries < EXHAUSTED_RETRIES:
            self._exhausted_retries += 1
            disposition = Disposition.RETRY
        elif disposition is not Disposition.RETRY:
            self._exhausted_retries, self._backoff = 0, 0
        if disposition is Disposition.ACCEPTED:
            rejected = min(result.rejected, batch.items)
            self._has_delivered, self._seems_unserved = True, False
            self.delivered += batch.items - rejected
            if rejected:
                self.lose(batch._replace(items=rejected), "rejected")
                self._warn(f"it rejected a part: {detail}")
        elif disposition is Disposition.TOO_LARGE and batch.items > 1:
            self._limit = min(self._limit, len(batch.data) // 2)
            self._put_back(halve(batch))
        elif disposition is Disposition.RETRY:
            self._put_back([batch])
            self._back_off(result)
        elif disposition is Disposition.NOT_FOUND and self._may_be_unserved():
            self._seems_unserved, self._backoff = True, LONGEST_RETRY
            self._retry_at = time.monotonic() + LONGEST_RETRY
            self._put_back([batch])
            self._drop_unserved()
        else:
            self.lose(batch, "too_large" if disposition is Disposition.TOO_LARGE else "rejected")
            hint = self._endpoint.path_hint * (disposition is Disposition.NOT_FOUND)
            self._warn(f"{detail}; {hint}" if hint else detail)
        self.problem = "" if disposition is Disposition.ACCEPTED else detail or "no reason given"
        self._say_if_unserved()

    def give_up(self) -> None:
        if self.sending or self.queue:
            self._warn(self.problem or "no reply")
        self._exhausted_retries = 0
        super().give_up()

    def close(self) -> None:
        self._transport.close()

    def _put_back(self, batches: list[Batch]) -> None:
        self.queue.extendleft(reversed(batches))
        self.size += sum(len(batch.data) for batch in batches)

    def _back_off(self, reply: Reply) -> None:
        longer = max(self._backoff * 2, FIRST_RETRY) * self._jitter.uniform(0.8, 1)
        self._backoff = min(longer, LONGEST_RETRY)
        self._retry_at = time.monotonic() + self._backoff
        self._not_before = time.monotonic() + min(reply.retry_after or 0, LONGEST_RETRY_AFTER)
        self._warn(reply.detail)

    def _may_be_unserved(self) -> bool:
        """If the address itself is wrong, the traces that go there will show it."""
        if self.name != "metrics" or self._has_delivered or "traces" not in self._peers:
            return False
        ours, theirs = self._endpoint, self._peers["traces"]._endpoint
        same_server = ours.protocol == GRPC and theirs.authority == ours.authority
        return theirs.variable == ours.variable or same_server

    def _drop_unserved(self) -> None:
        while self.queue:
            count_dropped(ITEM_NAMES[self.name], "not_served", self.pop().items)

    def _say_if_unserved(self) -> None:
        metrics = self._peers.get("metrics")
        if metrics and metrics._seems_unserved and self._peers["traces"]._has_delivered:
            warn_once(
                "not_served",
                f"the backend at {metrics._endpoint.authority} does not serve metrics, so they are "
                "dropped until it does. OTEL_METRICS_EXPORTER=none hides this line.",
            )

    def _warn(self, detail: str) -> None:
        what = f"cannot deliver {self.name} to {self._endpoint.url}"
        warn_once("delivery", f"{what} ({detail}). `otel-pt2 doctor` may say why.")
