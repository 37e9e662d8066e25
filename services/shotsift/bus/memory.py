"""A topic inside one process."""

import threading
from collections import deque

from shotsift.core.errors import StoppedError


class MemoryTopic:
    """A bounded queue that is its own producer and consumer.

    Messages that are sent and those that are offered each have `capacity` places.
    """

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._messages: deque[bytes] = deque()
        self._offered: deque[bytes] = deque()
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

    def offer(self, key: str, value: bytes, wait_seconds: float) -> bool:
        with self._changed:
            has_room = self._changed.wait_for(
                lambda: len(self._offered) < self._capacity or self._aborted, wait_seconds
            )
            self._raise_if_aborted()
            if has_room:
                self._offered.append(value)
                self._changed.notify_all()
        return has_room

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
            self._changed.wait_for(
                lambda: self._messages or self._offered or self._closed or self._aborted
            )
            self._raise_if_aborted()
            # Never both, or what was sent would wait for the rest of its batch too.
            queue = self._messages or self._offered
            batch = [queue.popleft() for _ in range(min(limit, len(queue)))]
            self._polled += len(batch)
            self._changed.notify_all()
        return batch or None

    def commit(self) -> None:
        """Nothing outlives the process: after a crash, the index says where to resume."""
        with self._changed:
            self._polled = 0

    def waiting(self) -> int:
        """Returns how many messages have been sent and not yet committed."""
        with self._changed:
            return len(self._messages) + len(self._offered) + self._polled

    def abort(self) -> None:
        """Makes every waiting and later call raise StoppedError."""
        with self._changed:
            self._aborted = True
            self._changed.notify_all()

    def _raise_if_aborted(self) -> None:
        if self._aborted:
            raise StoppedError
