"""A topic inside one process."""

import threading
from collections import deque

from shotsift.core.errors import StoppedError


class MemoryTopic:
    """A bounded queue that is its own producer and consumer."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._messages: deque[bytes] = deque()
        self._changed = threading.Condition()
        self._polled = 0
        self._closed = False
        self._aborted = False

    def send(self, key: str, value: bytes) -> None:
        with self._changed:
            self._changed.wait_for(lambda: len(self._messages) < self._capacity or self._aborted)
            self._raise_if_aborted()
            self._messages.append(value)
            self._changed.notify_all()

    def broadcast(self, value: bytes) -> None:
        self.send("", value)

    def flush(self) -> None:
        """A message is held as soon as it is sent."""

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def poll(self, limit: int) -> list[bytes] | None:
        with self._changed:
            self._changed.wait_for(lambda: self._messages or self._closed or self._aborted)
            self._raise_if_aborted()
            batch = [self._messages.popleft() for _ in range(min(limit, len(self._messages)))]
            self._polled += len(batch)
            self._changed.notify_all()
        return batch or None

    def commit(self) -> None:
        """Nothing outlives the process: after a crash, the index says where to resume."""
        with self._changed:
            self._polled = 0

    def waiting(self) -> int:
        """Messages that are sent and not yet committed."""
        with self._changed:
            return len(self._messages) + self._polled

    def abort(self) -> None:
        """Makes every waiting and later call raise StoppedError."""
        with self._changed:
            self._aborted = True
            self._changed.notify_all()

    def _raise_if_aborted(self) -> None:
        if self._aborted:
            raise StoppedError
