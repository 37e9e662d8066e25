"""Lets live channels and files use one producer, with the live channels first."""

import threading

from shotsift.bus.interface import PriorityProducer
from shotsift.core.errors import StoppedError

# How soon a file that waits for room notices a stop.
_OFFER_SECONDS = 0.1


class SharedProducer:
    """A thread-safe producer whose messages go before those of its views from `until`."""

    def __init__(self, producer: PriorityProducer, stopping: threading.Event | None = None) -> None:
        self._producer = producer
        self._stopping = stopping

    def until(self, stopping: threading.Event) -> "SharedProducer":
        """Gives a view for files, whose `send` raises StoppedError once the event is set."""
        return SharedProducer(self._producer, stopping)

    def send(self, key: str, value: bytes) -> None:
        if self._stopping is None:
            self._producer.send(key, value)
            return
        while not self._stopping.is_set():
            if self._producer.offer(key, value, _OFFER_SECONDS):
                return
        self.flush()
        raise StoppedError

    def broadcast(self, value: bytes) -> None:
        self._producer.broadcast(value)

    def flush(self) -> None:
        self._producer.flush()
