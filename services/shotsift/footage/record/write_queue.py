"""Writes to the file store in background threads, so that no live feed waits for it."""

import logging
import threading
from collections import deque
from collections.abc import Callable

from shotsift.core.errors import RetryError, ShotsiftError

_WRITERS = 4
_RETRY_SECONDS = 1.0

Write = Callable[[], None]


class WriteQueue:
    """Retries writes through an outage while it has room. It warns once for each run of losses."""

    def __init__(self, warn: Callable[[str], None], capacity_bytes: int = 256 * 2**20) -> None:
        self._warn = warn
        self._room = capacity_bytes
        self._changed = threading.Condition()
        self._waiting: deque[tuple[Write, int]] = deque()
        self._unfinished = self._writers = 0
        self._is_losing = False
        self._closed = threading.Event()

    def add(self, write: Write, size_bytes: int) -> None:
        """Queues a write, or drops it if there is no room. It never blocks or raises."""
        with self._changed:
            if size_bytes > self._room:
                self._lose("the store is too slow, or cannot be reached")
                return
            self._room -= size_bytes
            self._unfinished += 1
            self._waiting.append((write, size_bytes))
            if self._writers < _WRITERS:
                self._writers += 1
                # A daemon, since a write to a dead disk never returns.
                threading.Thread(target=self._work, daemon=True).start()

    def close(self, timeout_seconds: float = 10) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: not self._unfinished, timeout_seconds):
                self._lose("the store did not take it before the stop")
            self._closed.set()

    def _work(self) -> None:
        while True:
            with self._changed:
                if not self._waiting or self._closed.is_set():
                    self._writers -= 1
                    return
                write, size_bytes = self._waiting.popleft()
            problem = self._attempt(write)
            with self._changed:
                self._room += size_bytes
                self._unfinished -= 1
                if problem:
                    self._lose(problem)
                elif not self._waiting:
                    self._is_losing = False
                self._changed.notify_all()

    def _attempt(self, write: Write) -> str:
        while True:
            try:
                write()
                return ""
            except ShotsiftError as error:
                if not isinstance(error, RetryError) or self._closed.wait(_RETRY_SECONDS):
                    return str(error)
            except Exception as error:
                # A writer that died would never be replaced, and nothing would be stored again.
                logging.getLogger(__name__).debug("a write failed", exc_info=True)
                return f"writing failed with {type(error).__name__}: {error}"

    def _lose(self, reason: str) -> None:
        if not self._is_losing:
            self._warn(f"live footage is being lost, though indexing goes on: {reason}")
        self._is_losing = True
