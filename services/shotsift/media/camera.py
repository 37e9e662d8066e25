"""Times the pictures of an MJPEG camera, which come with no timestamps."""

import queue
import re
import threading
import time
from collections.abc import Callable, Iterator

from shotsift.media.packets import Packet

# Pictures that arrive in a burst are spread over at most this long.
_AHEAD_SECONDS = 0.5
_MAX_WAITING_BYTES = 64 * 2**20
_MULTIPART = re.compile(rb"(\s*--.{0,300}?)?content-type:\s*image/jpeg", re.IGNORECASE | re.DOTALL)


def is_camera(head: bytes) -> bool:
    return bool(_MULTIPART.match(head))


class Receiver:
    """Takes chunks in a thread of its own, so that their times hold while the decoder is busy."""

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._waiting: queue.SimpleQueue[tuple[float, bytes] | Exception | None] = (
            queue.SimpleQueue()
        )
        self._arrived_at, self._taken_bytes = 0.0, 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._receive, args=(chunks,), daemon=True)
        self._thread.start()

    def chunks(self) -> Iterator[bytes]:
        while item := self._waiting.get():
            if isinstance(item, Exception):
                raise item
            self._arrived_at, chunk = item
            # Some cameras send a boundary only after each picture, and FFmpeg wants one first.
            if not self._taken_bytes and (start := _MULTIPART.match(chunk)) and not start[1]:
                yield b"--\r\n"
            self._taken_bytes += len(chunk)
            yield chunk

    def arrived_at(self) -> float:
        """Returns when the chunk that was yielded last had come in."""
        return self._arrived_at

    def close(self) -> None:
        """Waits for the read in progress, so that its connection can then be closed."""
        self._closing.set()
        self._thread.join()

    def _receive(self, chunks: Iterator[bytes]) -> None:
        received = 0
        try:
            for chunk in chunks:
                self._waiting.put((time.monotonic(), chunk))
                received += len(chunk)
                while received - self._taken_bytes > _MAX_WAITING_BYTES:
                    if self._closing.wait(0.05):
                        break
                if self._closing.is_set():
                    break
        except Exception as error:
            self._waiting.put(error)
        self._waiting.put(None)


def timed_by_arrival(packets: Iterator[Packet], clock: Callable[[], float]) -> Iterator[Packet]:
    """Shows each picture from its arrival until the next. FFmpeg would assume 25 a second.

    The stream's time base still allows only those 25, so a faster camera's others are dropped.
    """
    held: Packet | None = None
    started, ticks = 0.0, 0
    for packet in packets:
        if not packet.size:
            continue
        if held is None:
            started = clock()
        else:
            seconds, tick = clock() - started, float(packet.time_base)
            if ticks * tick > seconds + _AHEAD_SECONDS:
                continue
            held.duration = max(round(seconds / tick) - ticks, 1)
            ticks += held.duration
            yield held
        packet.pts = packet.dts = ticks
        held = packet
    if held is not None:
        yield held
