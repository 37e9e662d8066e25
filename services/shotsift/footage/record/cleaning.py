"""Deletes recordings whose time is up, and the footage of sources that are not in the index."""

import logging
import math
import threading
from collections.abc import Iterable, Sequence
from itertools import compress

from shotsift.core.airings import shared_id
from shotsift.core.errors import ShotsiftError
from shotsift.footage.record.chunks import stored_chunks
from shotsift.index.keys import hashes_of
from shotsift.index.snapshot import Snapshot
from shotsift.storage.file_store import FileStore
from shotsift.storage.layout import FRAMES_FOLDER, RECORDINGS_FOLDER

# Footage is stored before its shot is indexed, and the shot may wait for days in Kafka.
_UNCLAIMED_SECONDS = 7 * 86_400
_KINDS = FRAMES_FOLDER, RECORDINGS_FOLDER
_ROUND_SECONDS = 60
_FULL_SCAN_SECONDS = 3600


def delete_unclaimed(
    files: FileStore, snapshot: Snapshot, now_seconds: float, others: Sequence[Snapshot] = ()
) -> None:
    """Deletes the footage of removed sources at once, and what a crash left after a week.

    It lists every source that has footage. All shards keep theirs in one store, so it does nothing
    unless it has the `others` too.
    """
    shards = [snapshot, *others]
    for kind in _KINDS if snapshot.meta and len(shards) >= snapshot.shards else ():
        ids = [*files.folders(kind)]
        for shard in shards:
            hashes = hashes_of(map(str.encode, ids))
            ids = [*compress(ids, shard.sources.facts_of(hashes)["hash"] != hashes)]
        _delete(files, kind, ids, shards, now_seconds)


def delete_removed(
    files: FileStore, snapshot: Snapshot, after_seconds: float, now_seconds: float
) -> None:
    """Does as `delete_unclaimed` for the sources that were removed after some time, and no more."""
    ids = {shared_id(source_id) for source_id, _ in snapshot.removed.since(after_seconds * 1e6)}
    for kind in _KINDS if snapshot.shards == 1 else ():
        _delete(files, kind, ids, [snapshot], now_seconds)


def _delete(
    files: FileStore, kind: str, ids: Iterable[str], shards: Sequence[Snapshot], now_seconds: float
) -> None:
    """What was written after a removal is spared, since the file may be on its way back in."""
    for source_id in ids:
        if not any(shard.sources.has_airing(source_id) for shard in shards):
            # Of a file's airings, the one that was removed last counts.
            removals = (micros for shard in shards for micros in shard.removed.airings(source_id))
            before = max(max(removals, default=0) / 1e6, now_seconds - _UNCLAIMED_SECONDS)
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
        self._last_removal = 0.0

    def start_round(self, snapshot: Snapshot, now_seconds: float) -> None:
        """Starts a round in the background if one is due. Call it often."""
        removal = snapshot.removed.newest / 1e6
        scans = now_seconds - self._last_scan >= _FULL_SCAN_SECONDS
        is_due = removal > self._last_removal or now_seconds - self._last_round >= _ROUND_SECONDS
        if (scans or is_due) and not (self._thread and self._thread.is_alive()):
            work = snapshot, None if scans else self._last_removal, now_seconds
            self._last_round, self._last_removal = now_seconds, removal
            self._last_scan = now_seconds if scans else self._last_scan
            self._thread = threading.Thread(target=self._clean, args=work, daemon=True)
            self._thread.start()

    def _clean(self, snapshot: Snapshot, removed_after: float | None, now_seconds: float) -> None:
        try:
            if removed_after is None:
                delete_unclaimed(self._files, snapshot, now_seconds)
            else:
                delete_removed(self._files, snapshot, removed_after, now_seconds)
            for source_id in self._files.folders(RECORDINGS_FOLDER):
                self._expiry.watch(source_id, now_seconds)
            self._expiry.delete_expired(self._expiry.take_due(now_seconds), now_seconds)
        except ShotsiftError as error:
            logging.getLogger(__name__).warning("old footage stays for now: %s", error)
