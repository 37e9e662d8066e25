"""The bounded queue of one kind of live excerpts, so that a slow extractor holds back no other."""

import queue
import threading
from collections.abc import Callable

from shotsift.bus.interface import Producer
from shotsift.segmenter.excerpts import send_excerpt
from shotsift.v1.pipeline_pb2 import Excerpt

_MAX_BYTES = 128 * 2**20


class ExcerptQueue:
    """An excerpt takes its room when it is made, and joins the queue once its shots are sent."""

    def __init__(self) -> None:
        self._waiting = queue.SimpleQueue[Excerpt | None]()
        self._changed = threading.Condition()
        self._bytes = 0

    def reserve(self, excerpt: Excerpt, can_wait: Callable[[], bool]) -> bool:
        """Returns False if there is still no room when the feed must go on."""
        with self._changed:
            while self._bytes >= _MAX_BYTES:
                if not can_wait():
                    return False
                self._changed.wait(0.1)
            self._bytes += excerpt.ByteSize()
        return True

    def put(self, excerpt: Excerpt) -> None:
        self._waiting.put(excerpt)

    def release(self, excerpt: Excerpt) -> None:
        with self._changed:
            self._bytes -= excerpt.ByteSize()
            self._changed.notify_all()

    def close(self) -> None:
        self._waiting.put(None)

    def run(self, output: Producer) -> None:
        """Sends until it is closed and empty."""
        while (excerpt := self._waiting.get()) is not None:
            send_excerpt(output, excerpt)
            self.release(excerpt)
            if self._waiting.empty():
                output.flush()
        output.flush()
