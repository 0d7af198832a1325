"""The bounded queue before every destination: a thread for each, and one deadline for them all."""

import functools
import threading
import time
from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Iterable
from typing import Any

from otel_pt2.shared.export.messages import ITEM_NAMES, ITEM_NOUNS, Batch, to_batches
from otel_pt2.shared.faults import count_dropped, warn_once
from otel_pt2.shared.threads import start_thread

MAX_QUEUE_BYTES = 16 * 2**20  # for each channel
CAPTURE = "capture"  # a channel's name. The others are named for their signal.


class Channel(ABC):
    """One destination's queue. `Delivery` holds its lock around every call but `send`."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.queue: deque[Batch] = deque()
        self.size = self.delivered = self.lost = 0
        self.sending: Batch | None = None
        self.problem = ""  # why the latest batch did not arrive

    def put(self, batch: Batch) -> None:
        self.queue.append(batch)
        self.size += len(batch.data)

    def pop(self) -> Batch:
        self.size -= len(self.queue[0].data)
        return self.queue.popleft()

    def take(self) -> Batch:
        """What to send next."""
        return self.pop()

    def due(self, *, in_a_hurry: bool) -> float:
        """The `time.monotonic()` before which nothing is sent."""
        return 0

    @abstractmethod
    def send(self, batch: Batch) -> Any:
        """It may block, and does not raise. Its result goes to `settle`."""

    @abstractmethod
    def settle(self, batch: Batch, result: Any) -> None: ...

    def lose(self, batch: Batch, reason: str) -> None:
        self.lost += batch.items
        count_dropped(ITEM_NAMES[batch.signal], reason, batch.items)

    def give_up(self) -> None:
        for batch in filter(None, (self.sending, *self.queue)):
            self.lose(batch, "exit")
        self.queue.clear()
        self.size, self.sending = 0, None

    def close(self) -> None:  # noqa: B027 - a file has nothing to close
        """Its thread ends with this."""


class Delivery:
    """Whatever the backend does, stderr gets at most three lines from here and its channels."""

    def __init__(self, channels: Iterable[Channel], max_queue_bytes: int = MAX_QUEUE_BYTES) -> None:
        self.channels = {channel.name: channel for channel in channels}
        lock = threading.RLock()
        self._changed = threading.Condition(lock)
        # One for each, so that a request does not wake the other senders.
        self._has_work = {name: threading.Condition(lock) for name in self.channels}
        self._max_queue_bytes = max_queue_bytes
        self._waiters = 0
        self._closed = False
        for name, channel in self.channels.items():
            start_thread(name, functools.partial(self._send_all, channel))

    @property
    def delivered(self) -> Counter[str]:
        return +Counter({name: channel.delivered for name, channel in self.channels.items()})

    @property
    def lost(self) -> Counter[str]:
        return +Counter({name: channel.lost for name, channel in self.channels.items()})

    def send(self, signal: str, request: Any) -> None:
        for batch in to_batches(signal, request) if signal in self.channels else ():
            self.put(signal, batch)

    def put(self, name: str, batch: Batch, *, patience: float | None = 0) -> bool:
        """Queue a batch. If there is no room within `patience` seconds, the oldest are dropped."""
        channel = self.channels[name]

        def fits() -> bool:
            return not channel.queue or channel.size + len(batch.data) <= self._max_queue_bytes

        with self._changed:
            had_room = self._changed.wait_for(fits, patience)
            while not fits():
                channel.lose(channel.pop(), "queue_full")
            channel.put(batch)
            self._has_work[name].notify()
            return had_room

    def wait(self, deadline: float, names: Iterable[str] | None = None) -> bool:
        """Retry in a hurry until the queues are empty, or `time.monotonic()` reaches `deadline`."""
        channels = self._named(names)

        def settled() -> bool:
            return not any(channel.sending or channel.queue for channel in channels)

        with self._changed:
            if settled():
                return True
            self._waiters += 1
            self._wake_senders()
            try:
                return self._changed.wait_for(settled, max(deadline - time.monotonic(), 0))
            finally:
                self._waiters -= 1

    def give_up(self, names: Iterable[str] | None = None) -> None:
        """Count what has not arrived as lost."""
        with self._changed:
            for channel in self._named(names):
                channel.give_up()

    def report_losses(self) -> None:
        lost = [f"{n:,} {ITEM_NOUNS[name]}s" for name, n in self.lost.items() if name != CAPTURE]
        if lost:
            warn_once("lost", f"not delivered: {', '.join(lost)}.")

    def close(self) -> None:
        """Stop the senders, without waiting for them."""
        with self._changed:
            self._closed = True
            self._wake_senders()

    def _named(self, names: Iterable[str] | None) -> list[Channel]:
        return [self.channels[name] for name in names or self.channels if name in self.channels]

    def _wake_senders(self) -> None:
        for has_work in self._has_work.values():
            has_work.notify()

    def _send_all(self, channel: Channel) -> None:
        while (batch := self._next(channel)) is not None:
            result = channel.send(batch)
            with self._changed:
                if channel.sending is batch:  # unless it was given up meanwhile
                    channel.sending = None
                    channel.settle(batch, result)
                self._changed.notify_all()
        channel.close()

    def _next(self, channel: Channel) -> Batch | None:
        with self._changed:
            while not self._closed:
                pause = channel.due(in_a_hurry=self._waiters > 0) - time.monotonic()
                if channel.queue and pause <= 0:
                    channel.sending = channel.take()
                    self._changed.notify_all()
                    return channel.sending
                self._has_work[channel.name].wait(pause if channel.queue else None)
            return None
