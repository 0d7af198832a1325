"""The bounded delivery queue: one sender thread for each signal, and one deadline for them all."""

from __future__ import annotations

import functools
import random
import threading
import time
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

from otel_pt2.export import messages
from otel_pt2.export.endpoints import GRPC, Endpoint
from otel_pt2.export.messages import ITEM_NAMES, ITEM_NOUNS, MAX_BATCH_BYTES, Batch
from otel_pt2.export.transport import Disposition, Reply, Transport
from otel_pt2.faults import count_dropped, never_raises, warn_once
from otel_pt2.threads import start_thread

MAX_QUEUE_BYTES = 16 * 2**20  # for each signal
FIRST_RETRY = 0.25
LONGEST_RETRY = 30.0
LONGEST_RETRY_AFTER = 300.0  # however long a backend asks for
EXHAUSTED_RETRIES = 3  # of a request that a backend has no room for, and may never have


def transport_for(endpoint: Endpoint) -> Transport:
    """Imports only the client that the endpoint needs."""
    if endpoint.protocol == GRPC:
        from otel_pt2.export.transport_grpc import GrpcTransport

        return GrpcTransport(endpoint)
    from otel_pt2.export.transport_http import HttpTransport

    return HttpTransport(endpoint)


class _Channel:
    """One signal's queue. `Delivery`'s lock guards it."""

    def __init__(self, endpoint: Endpoint, has_work: threading.Condition) -> None:
        self.signal = endpoint.signal
        self.has_work = has_work  # its own, so that a request does not wake the other senders
        self.transport = transport_for(endpoint)
        self.queue: deque[Batch] = deque()
        self.size = 0
        self.sending: Batch | None = None
        self.limit = MAX_BATCH_BYTES  # falls when the backend finds a request too large
        self.backoff = 0.0
        self.retry_at = 0.0
        self.not_before = 0.0  # by the backend's own request, which holds even in a hurry
        self.problem: Reply | None = None
        self.exhausted_retries = 0  # of the oldest batch
        self.has_delivered = False
        self.seems_unserved = False

    def take(self) -> Batch:
        """The oldest batch, joined with those after it that fit."""
        taken = [self.queue.popleft()]
        size = len(taken[0].data)
        # Two collections of metrics in one request would repeat each series, and a batch that
        # is about to be dropped would take the others with it.
        while self.signal != "metrics" and not self.exhausted_retries and self.queue:
            if size + len(self.queue[0].data) > self.limit:
                break
            taken.append(self.queue.popleft())
            size += len(taken[-1].data)
        self.size -= size
        return Batch(b"".join(part.data for part in taken), sum(part.items for part in taken))

    def put_back(self, batches: list[Batch]) -> None:
        self.queue.extendleft(reversed(batches))
        self.size += sum(len(batch.data) for batch in batches)

    def clear(self) -> int:
        count = sum(batch.items for batch in self.queue) + (self.sending or Batch(b"", 0)).items
        self.queue.clear()
        self.size, self.sending, self.exhausted_retries = 0, None, 0
        return count


class Delivery:
    """Whatever the backend does, stderr gets at most three lines from here.

    `delivered` and `lost` count items by signal. Jaeger and Tempo serve no metrics, which is no
    failure to deliver: those count only in `pt2.bridge.dropped`.
    """

    def __init__(
        self, endpoints: Iterable[Endpoint], max_queue_bytes: int = MAX_QUEUE_BYTES
    ) -> None:
        self.delivered: Counter[str] = Counter()
        self.lost: Counter[str] = Counter()
        lock = threading.RLock()
        self._changed = threading.Condition(lock)
        self._channels = {e.signal: _Channel(e, threading.Condition(lock)) for e in endpoints}
        self._max_queue_bytes = max_queue_bytes
        self._waiters = 0
        self._closed = False
        self._jitter = random.Random()  # thousands of ranks must not retry in step
        for signal, channel in self._channels.items():
            start_thread(signal, functools.partial(self._send_all, channel))

    def serves(self, signal: str) -> bool:
        return signal in self._channels

    def is_flowing(self, signal: str) -> bool:
        return self.serves(signal) and self._channels[signal].problem is None

    def send(self, signal: str, request: Any) -> None:
        for batch in messages.to_batches(signal, request) if self.serves(signal) else ():
            self.put(signal, batch)

    def put(self, signal: str, batch: Batch, *, patience: float = 0) -> bool:
        """Queue a batch. If there is no room within `patience` seconds, the oldest are dropped."""
        with self._changed:
            if not self.serves(signal):
                return True
            channel = self._channels[signal]
            while channel.seems_unserved and channel.queue:  # only the newest waits for its turn
                count_dropped(ITEM_NAMES[signal], "not_served", channel.take().items)

            def fits() -> bool:
                return not channel.queue or channel.size + len(batch.data) <= self._max_queue_bytes

            had_room = self._changed.wait_for(fits, patience)
            while not fits():
                oldest = channel.queue.popleft()
                channel.size -= len(oldest.data)
                self._lose(channel, oldest.items, "queue_full")
            channel.queue.append(batch)
            channel.size += len(batch.data)
            channel.has_work.notify()
            return had_room

    def wait(self, deadline: float, signals: Iterable[str] | None = None) -> bool:
        """Retry in a hurry until the queues are empty, or `time.monotonic()` reaches `deadline`."""
        channels = [self._channels[s] for s in self._channels.keys() & (signals or self._channels)]

        def settled() -> bool:
            return not any(channel.sending or channel.queue for channel in channels)

        with self._changed:
            self._waiters += 1
            self._wake_senders()
            try:
                self._changed.wait_for(settled, max(deadline - time.monotonic(), 0))
            finally:
                self._waiters -= 1
            return settled()

    def give_up(self, signals: Iterable[str] | None = None) -> None:
        """Count what has not arrived as lost."""
        with self._changed:
            for signal in self._channels.keys() & (signals or self._channels):
                channel = self._channels[signal]
                if count := channel.clear():
                    self._lose(channel, count, "exit")
                    self._warn(channel, channel.problem.detail if channel.problem else "no reply")

    def report_losses(self) -> None:
        if self.lost:
            counts = (f"{count:,} {ITEM_NOUNS[name]}s" for name, count in self.lost.items())
            warn_once("lost", f"not delivered: {', '.join(counts)}.")

    def close(self) -> None:
        """Stop the senders, without waiting for them."""
        with self._changed:
            self._closed = True
            self._wake_senders()

    def _wake_senders(self) -> None:
        for channel in self._channels.values():
            channel.has_work.notify()

    def _send_all(self, channel: _Channel) -> None:
        while (batch := self._next(channel)) is not None:
            reply = _send(channel.transport, batch) or Reply(
                Disposition.REFUSED, "a fault in the bridge"
            )
            with self._changed:
                if channel.sending is batch:  # unless it was given up meanwhile
                    channel.sending = None
                    self._settle(channel, batch, reply)
                self._changed.notify_all()
        channel.transport.close()

    def _next(self, channel: _Channel) -> Batch | None:
        with self._changed:
            while not self._closed:
                due = channel.retry_at
                if self._waiters:
                    due += min(FIRST_RETRY - channel.backoff, 0)
                pause = max(due, channel.not_before) - time.monotonic()
                if channel.queue and pause <= 0:
                    channel.sending = channel.take()
                    self._changed.notify_all()
                    return channel.sending
                channel.has_work.wait(pause if channel.queue else None)
            return None

    @never_raises("delivery")
    def _settle(self, channel: _Channel, batch: Batch, reply: Reply) -> None:
        disposition = reply.disposition
        is_exhausted = disposition is Disposition.EXHAUSTED
        if is_exhausted and channel.exhausted_retries < EXHAUSTED_RETRIES:
            channel.exhausted_retries += 1
            disposition = Disposition.RETRY
        elif disposition is not Disposition.RETRY:
            channel.exhausted_retries, channel.backoff = 0, 0
        if disposition is Disposition.ACCEPTED:
            rejected = min(reply.rejected, batch.items)
            channel.has_delivered, channel.seems_unserved = True, False
            self.delivered[channel.signal] += batch.items - rejected
            if rejected:
                self._lose(channel, rejected, "rejected")
                self._warn(channel, f"it rejected a part: {reply.detail}")
        elif disposition is Disposition.TOO_LARGE and batch.items > 1:
            channel.limit = min(channel.limit, len(batch.data) // 2)
            channel.put_back(messages.halve(channel.signal, batch))
        elif disposition is Disposition.RETRY:
            channel.put_back([batch])
            self._back_off(channel, reply)
        elif disposition is Disposition.NOT_FOUND and self._may_be_unserved(channel):
            channel.seems_unserved, channel.backoff = True, LONGEST_RETRY
            channel.retry_at = time.monotonic() + LONGEST_RETRY
            count_dropped(ITEM_NAMES[channel.signal], "not_served", batch.items + channel.clear())
        else:
            reason = "too_large" if disposition is Disposition.TOO_LARGE else "rejected"
            self._lose(channel, batch.items, reason)
            hint = channel.transport.endpoint.path_hint * (disposition is Disposition.NOT_FOUND)
            self._warn(channel, f"{reply.detail}; {hint}" if hint else reply.detail)
        channel.problem = None if disposition is Disposition.ACCEPTED else reply
        self._say_if_unserved()

    def _back_off(self, channel: _Channel, reply: Reply) -> None:
        longer = max(channel.backoff * 2, FIRST_RETRY) * self._jitter.uniform(0.8, 1)
        channel.backoff = min(longer, LONGEST_RETRY)
        channel.retry_at = time.monotonic() + channel.backoff
        channel.not_before = time.monotonic() + min(reply.retry_after or 0, LONGEST_RETRY_AFTER)
        self._warn(channel, reply.detail)

    def _may_be_unserved(self, channel: _Channel) -> bool:
        """If the address itself is wrong, the traces that go there will show it."""
        ours, traces = channel.transport.endpoint, self._channels.get("traces")
        is_shared = traces is not None and _same_setting(ours, traces.transport.endpoint)
        return channel.signal == "metrics" and is_shared and not channel.has_delivered

    def _say_if_unserved(self) -> None:
        metrics = self._channels.get("metrics")
        if metrics and metrics.seems_unserved and self._channels["traces"].has_delivered:
            warn_once(
                "not_served",
                f"the backend at {metrics.transport.endpoint.authority} does not serve metrics, so "
                "they are dropped until it does. OTEL_METRICS_EXPORTER=none hides this line.",
            )

    def _lose(self, channel: _Channel, count: int, reason: str) -> None:
        self.lost[channel.signal] += count
        count_dropped(ITEM_NAMES[channel.signal], reason, count)

    def _warn(self, channel: _Channel, detail: str) -> None:
        url = channel.transport.endpoint.url
        warn_once(
            "delivery",
            f"cannot deliver {channel.signal} to {url} ({detail}). `otel-pt2 doctor` may say why.",
        )


def _same_setting(ours: Endpoint, theirs: Endpoint) -> bool:
    same_server = ours.protocol == GRPC and theirs.authority == ours.authority
    return theirs.variable == ours.variable or same_server


@never_raises("delivery")
def _send(transport: Transport, batch: Batch) -> Reply:
    return transport.send(batch.data)
