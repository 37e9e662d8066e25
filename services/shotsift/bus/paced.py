"""Holds a segmenter back while the services after it are far behind, and files before feeds."""

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from shotsift.bus.interface import Producer
from shotsift.core.errors import StoppedError

_CHECK_SECONDS = 2.0
# Kafka keeps order, so a live shot waits for every file's shot that is ahead of it. Beside live
# channels, files therefore queue one GPU batch at most, and are topped up more often.
_BACKLOG_BESIDE_LIVE = 256
_CHECK_BESIDE_LIVE_SECONDS = 0.25
# For this long after a live shot, more are expected.
_LIVE_SECONDS = 60


class PacedProducer:
    """A thread-safe producer that takes live shots by `send`, and files' shots by `offer`.

    Files fill the topic up to `max_backlog`, and live shots may go a tenth past that, so that no
    segmenter's files leave them without room. Nobody holds the producer while waiting for room.
    """

    def __init__(
        self,
        producer: Producer,
        measure_backlog: Callable[[], int],
        max_backlog: int,
        stopping: threading.Event,
        *,
        on_offer: Callable[[], None] = lambda: None,
        beside_live: int = _BACKLOG_BESIDE_LIVE,
    ) -> None:
        self._beside_live = beside_live
        self._producer = producer
        self._measure_backlog = measure_backlog
        self._max_backlog = max_backlog
        # A share of the room at a time, as other segmenters fill it too.
        self._share = max_backlog // 10 + 1
        self._stopping = stopping
        self._on_offer = on_offer
        self._producer_lock, self._live_lock, self._file_lock = (threading.Lock() for _ in range(3))
        self._live_room = self._file_room = 0
        self._live_at = self._next_file_check = -math.inf
        self._has_given_up = False

    def send(self, key: str, value: bytes) -> None:
        with self._live_lock:
            self._live_at = time.monotonic()
            # On a stop it waits no longer, so that live shots still reach Kafka.
            while self._live_room <= 0 and not self._stopping.is_set():
                self._live_room = self._room_under(self._max_backlog + self._share)
                if self._live_room <= 0:
                    self._stopping.wait(_CHECK_SECONDS)
                self._live_at = time.monotonic()
            self._live_room -= 1
        with self._locked():
            self._producer.send(key, value)

    def offer(self, key: str, value: bytes, wait_seconds: float) -> bool:
        self._on_offer()
        if not self._file_lock.acquire(timeout=wait_seconds):
            return False
        try:
            if not self._take_file_room():
                self._stopping.wait(wait_seconds)
                return False
        finally:
            self._file_lock.release()
        with self._locked():
            self._producer.send(key, value)
        return True

    def broadcast(self, value: bytes) -> None:
        with self._locked():
            self._producer.broadcast(value)

    def flush(self) -> None:
        with self._locked():
            self._producer.flush()

    def _take_file_room(self) -> bool:
        limit, pause = self._max_backlog, _CHECK_SECONDS
        if time.monotonic() - self._live_at < _LIVE_SECONDS:
            limit, pause = min(limit // 2 + 1, self._beside_live), _CHECK_BESIDE_LIVE_SECONDS
        if self._file_room <= 0 and time.monotonic() >= self._next_file_check:
            self._file_room = self._room_under(limit)
            if self._file_room <= 0:
                self._next_file_check = time.monotonic() + pause
        if self._file_room <= 0:
            return False
        self._file_room = min(self._file_room, limit) - 1
        return True

    def _room_under(self, limit: int) -> int:
        self.flush()
        return min(limit - self._measure_backlog(), self._share)

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Locks the producer. Once one holder has been stopped, the others raise without trying."""
        with self._producer_lock:
            if self._has_given_up:
                raise StoppedError
            try:
                yield
            except StoppedError:
                self._has_given_up = True
                raise
