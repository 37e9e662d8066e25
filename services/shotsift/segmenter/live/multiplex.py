"""Reads several programmes of a multiplex over one connection."""

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

from shotsift.core.errors import BadInputError, ShotsiftError

_SHARED_CHUNKS = 256
_POLL_SECONDS = 0.1
# Longer than the manager waits for a feed, so that a thread left behind is abandoned by then.
_LAST_SHOTS_SECONDS = 10


def share(
    chunks: Iterator[bytes],
    programmes: list[int],
    record: Callable[[int, Iterator[bytes]], None],
    stopping: threading.Event,
) -> None:
    """Calls `record` for each programme in a thread of its own, until the chunks end."""
    ended = threading.Event()
    failures: list[BaseException] = []

    def follow(number: int, inbox: "queue.Queue[bytes]") -> None:
        def shared() -> Iterator[bytes]:
            while not (ended.is_set() and inbox.empty()):
                with suppress(queue.Empty):
                    yield inbox.get(timeout=_POLL_SECONDS)

        while not (ended.is_set() and inbox.empty()):
            try:
                record(number, shared())
            except BaseException as error:
                # Otherwise it is tried again: one that is scrambled or off air may come back.
                if _is_fatal(error):
                    failures.append(error)
                    return

    def hand_over(chunk: bytes, inbox: "queue.Queue[bytes]") -> bool:
        while not (failures or stopping.is_set()):
            with suppress(queue.Full):
                inbox.put(chunk, timeout=_POLL_SECONDS)
                return True
        return False

    inboxes: list[queue.Queue[bytes]] = [queue.Queue(_SHARED_CHUNKS) for _ in programmes]
    threads = [
        threading.Thread(target=follow, args=pair, daemon=True)
        for pair in zip(programmes, inboxes, strict=True)
    ]
    for thread in threads:
        thread.start()
    try:
        for chunk in chunks:
            if not all(hand_over(chunk, inbox) for inbox in inboxes):
                break
    finally:
        ended.set()
        for thread in threads:
            while thread.is_alive() and not (failures or stopping.is_set()):
                thread.join(_POLL_SECONDS)
            thread.join(0 if failures else _LAST_SHOTS_SECONDS)
        if failures:
            raise failures[0]


def _is_fatal(error: BaseException) -> bool:
    """Returns whether the error is the segmenter's own, and not one that a feed provoked."""
    if isinstance(error, ShotsiftError):
        return not isinstance(error, BadInputError)
    return not isinstance(error, Exception)
