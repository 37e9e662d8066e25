"""Deletes recordings whose time is up, and the footage of sources that are not in the index."""

import logging
import math
import threading
from collections.abc import Iterable, Sequence

from shotsift.core.errors import ShotsiftError
from shotsift.footage.record.chunks import stored_chunks
from shotsift.index.snapshot import Snapshot
from shotsift.storage.file_store import FileStore
from shotsift.storage.layout import FRAMES_FOLDER, RECORDINGS_FOLDER

# Footage is stored before its shot is indexed, and the shot may wait for days in Kafka.
_UNCLAIMED_SECONDS = 7 * 86_400
_ROUND_SECONDS = 60
_FULL_SCAN_SECONDS = 3600


def delete_unclaimed(
    files: FileStore, snapshot: Snapshot, now_seconds: float, others: Sequence[Snapshot] = ()
) -> None:
    """Deletes the footage of removed sources at once, and what a crash left after a week.

    What was written after a removal is spared, since the file may be on its way back in. All shards
    keep their footage in one store, so it does nothing unless it has the `others` too.
    """
    if not snapshot.meta or len(shards := [snapshot, *others]) < snapshot.shards:
        return
    for kind in FRAMES_FOLDER, RECORDINGS_FOLDER:
        for source_id in files.folders(kind):
            if any(shard.sources.has_airing(source_id) for shard in shards):
                continue
            # Of a file's airings, the one that was removed last counts.
            removals = (micros for shard in shards for micros in shard.removed.airings(source_id))
            removed_seconds = max(removals, default=0) / 1e6
            before = max(removed_seconds, now_seconds - _UNCLAIMED_SECONDS)
            written = files.listing(f"{kind}/{source_id}")
            files.delete(name for name, when in written.items() if when <= before)


class Expiry:
    """Remembers when each source next has a chunk to delete, and lists no source before that.

    A chunk's name holds its expiry, so whoever deletes it needs no setting. Threads may share it.
    """

    def __init__(self, files: FileStore) -> None:
        self._files = files
        self._lock = threading.Lock()
        self._due: dict[str, float] = {}

    def watch(self, source_id: str, due_seconds: float) -> None:
        """Sets when a source is first due, unless it is watched already."""
        with self._lock:
            self._due.setdefault(source_id, due_seconds)

    def take_due(self, now_seconds: float) -> list[str]:
        """Returns the sources that are due, and puts each off until the next round."""
        with self._lock:
            due = [source_id for source_id, when in self._due.items() if when <= now_seconds]
            self._due.update(dict.fromkeys(due, now_seconds + _ROUND_SECONDS))
        return due

    def delete_expired(self, source_ids: Iterable[str], now_seconds: float) -> None:
        for source_id in source_ids:
            chunks = stored_chunks(self._files, source_id)
            self._files.delete(c.name for c in chunks if c.expires_seconds <= now_seconds)
            later = [c.expires_seconds for c in chunks if c.expires_seconds > now_seconds]
            with self._lock:
                if later:
                    self._due[source_id] = max(min(later), now_seconds + _ROUND_SECONDS)
                else:
                    self._due.pop(source_id, None)


class Cleaner:
    """Deletes expired and unclaimed footage in a thread, as a large store takes long to list."""

    def __init__(self, files: FileStore) -> None:
        self._files = files
        self._expiry = Expiry(files)
        self._thread: threading.Thread | None = None
        self._last_round = self._last_scan = -math.inf
        self._last_removal = 0

    def start_round(self, snapshot: Snapshot, now_seconds: float) -> None:
        """Starts a round in the background if one is due. Call it often."""
        removal = snapshot.removed.newest
        scans = removal > self._last_removal or now_seconds - self._last_scan >= _FULL_SCAN_SECONDS
        is_due = scans or now_seconds - self._last_round >= _ROUND_SECONDS
        if is_due and not (self._thread and self._thread.is_alive()):
            self._last_round, self._last_removal = now_seconds, removal
            self._last_scan = now_seconds if scans else self._last_scan
            work = (snapshot if scans else None, now_seconds)
            self._thread = threading.Thread(target=self._clean, args=work, daemon=True)
            self._thread.start()

    def _clean(self, snapshot: Snapshot | None, now_seconds: float) -> None:
        try:
            if snapshot:
                delete_unclaimed(self._files, snapshot, now_seconds)
            for source_id in self._files.folders(RECORDINGS_FOLDER):
                self._expiry.watch(source_id, now_seconds)
            self._expiry.delete_expired(self._expiry.take_due(now_seconds), now_seconds)
        except ShotsiftError as error:
            logging.getLogger(__name__).warning("old footage stays for now: %s", error)
