"""Lets several threads use one producer."""

import threading

from shotsift.bus.interface import Producer
from shotsift.core.errors import StoppedError


class SharedProducer:
    def __init__(self, producer: Producer) -> None:
        self._producer = producer
        self._lock = threading.Lock()
        self._stopping = threading.Event()

    def until(self, stopping: threading.Event) -> "SharedProducer":
        """A view whose `send` raises StoppedError once the event is set."""
        view = SharedProducer(self._producer)
        view._lock, view._stopping = self._lock, stopping
        return view

    def send(self, key: str, value: bytes) -> None:
        if self._stopping.is_set():
            self.flush()
            raise StoppedError
        with self._lock:
            self._producer.send(key, value)

    def broadcast(self, value: bytes) -> None:
        with self._lock:
            self._producer.broadcast(value)

    def flush(self) -> None:
        with self._lock:
            self._producer.flush()

    def close(self) -> None:
        with self._lock:
            self._producer.close()
