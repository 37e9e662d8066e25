"""The bounded queue between live feeds, which cannot wait, and the bus, which may."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial

from shotsift.bus.interface import Producer
from shotsift.core.errors import StoppedError
from shotsift.runtime.lifecycle import Lifecycle
from shotsift.segmenter.live.excerpt_queue import ExcerptQueue
from shotsift.segmenter.live.leases import Leases
from shotsift.segmenter.messages import send_shot
from shotsift.storage.lease_store import LeaseStore
from shotsift.v1.pipeline_pb2 import Excerpt, ShotFrames
from shotsift.v1.storage_pb2 import ChannelState

# Shots whose state is recorded together. A crash can lose this many, and they show as a gap.
_BATCH = 32


@dataclass(frozen=True)
class QueuedShot:
    """A shot with its channel's progress. A multiplex's programmes share one `lease`.

    A shot's late text has no JPEGs and no progress.
    """

    lease: str
    channel: str
    state: bytes
    shot: ShotFrames


@dataclass(frozen=True)
class QueuedExcerpt:
    """It follows its shots, so that it is dropped if they are. It has its room in `queue`."""

    lease: str
    excerpt: Excerpt
    queue: ExcerptQueue


class SendQueue:
    def __init__(
        self, lease_store: LeaseStore, leases: Leases, lifecycle: Lifecycle, capacity: int
    ) -> None:
        self._lease_store = lease_store
        self._leases = leases
        self._lifecycle = lifecycle
        self._capacity = capacity
        self._changed = threading.Condition()
        self._waiting: deque[QueuedShot | QueuedExcerpt] = deque()
        self._sending: list[QueuedShot | QueuedExcerpt] = []
        self._closed = self._is_abandoned = False

    def put(self, queued: QueuedShot, can_wait: Callable[[], bool]) -> bool:
        """Queues a shot. Returns False if there is still no room when the feed must go on."""
        with self._changed:
            # Late text takes no room: it is small, and a shot has it at most once.
            while queued.shot.jpegs and len(_shots(self._waiting)) >= self._capacity:
                if self._closed or not can_wait():
                    return False
                self._changed.wait(0.1)
            self._waiting.append(queued)
            self._changed.notify_all()
        return True

    def follow(self, queued: QueuedExcerpt) -> None:
        with self._changed:
            self._waiting.append(queued)
            self._changed.notify_all()

    def leases_in_use(self) -> set[str]:
        with self._changed:
            return {queued.lease for queued in (*self._waiting, *self._sending)}

    def close(self) -> None:
        with self._changed:
            self._closed = True
            self._changed.notify_all()

    def abandon(self) -> int:
        """Sends nothing more, and returns how many shots the bus is not known to hold."""
        with self._changed:
            self._closed = self._is_abandoned = True
            count = len(_shots((*self._waiting, *self._sending)))
            self._waiting.clear()
            self._changed.notify_all()
        return count

    def run(self, output: Producer) -> None:
        """Sends until it is closed and empty.

        A channel's progress is recorded first, under its lease. So a segmenter that has been
        replaced sends nothing more, and its successor repeats nothing.
        """
        while self._take():
            ours = self._lifecycle.retry(partial(self._record, self._sending))
            for queued in self._sending:
                self._check()
                if isinstance(queued, QueuedShot) and queued.lease in ours:
                    send_shot(output, queued.shot)
            output.flush()
            for queued in self._sending:
                if isinstance(queued, QueuedExcerpt):
                    onward = queued.queue
                    (onward.put if queued.lease in ours else onward.release)(queued.excerpt)

    def _check(self) -> None:
        if self._is_abandoned:
            raise StoppedError

    def _take(self) -> bool:
        with self._changed:
            self._sending = []
            self._changed.wait_for(lambda: self._waiting or self._closed)
            self._sending = [
                self._waiting.popleft() for _ in range(min(_BATCH, len(self._waiting)))
            ]
            self._changed.notify_all()
            return bool(self._sending)

    def _record(self, batch: list[QueuedShot | QueuedExcerpt]) -> set[str]:
        """Returns the batch's leases that are still this segmenter's."""
        self._check()
        with self._lease_store.edit() as (entries, changes):
            # A lease that nobody holds was lost with the catalog, and is about to be taken again.
            ours = {
                lease
                for lease in {queued.lease for queued in batch}
                if self._leases.holds(entries, lease) or f"lease/{lease}" not in entries
            }
            for queued in (queued for queued in _shots(batch) if queued.lease in ours):
                key = f"state/{queued.channel}"
                state = ChannelState.FromString(entries.get(key, b""))
                state.progress.ParseFromString(queued.state)
                changes[key] = state.SerializeToString()
        return ours


def _shots(queue: Iterable[QueuedShot | QueuedExcerpt]) -> list[QueuedShot]:
    return [queued for queued in queue if isinstance(queued, QueuedShot) and queued.shot.jpegs]
