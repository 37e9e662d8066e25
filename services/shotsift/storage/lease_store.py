"""Stores channels' leases and progress outside the index, so no segmenter waits for an indexer."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from shotsift.storage.catalog import Catalog, Changes
from shotsift.v1.storage_pb2 import ChannelState


class LeaseStore:
    """A thread-safe view of the keys member/ID, lease/CHANNEL and state/CHANNEL."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._lock = threading.RLock()
        self._revision = ""
        self._entries: dict[str, bytes] = {}

    def read(self) -> Mapping[str, bytes]:
        with self._lock:
            update = self._catalog.changes_since(self._revision)
            if update.changes or update.is_whole:
                merged = update.changes if update.is_whole else self._entries | update.changes
                self._entries = {key: value for key, value in merged.items() if value is not None}
            self._revision = update.revision
            return self._entries

    @contextmanager
    def edit(self) -> Iterator[tuple[Mapping[str, bytes], Changes]]:
        with self._lock, self._catalog.transaction() as transaction:
            yield self.read(), transaction.changes

    def states(self) -> dict[str, ChannelState]:
        return {
            key.removeprefix("state/"): ChannelState.FromString(value)
            for key, value in self.read().items()
            if key.startswith("state/")
        }

    def forget(self, channel: str) -> None:
        """Deletes a channel's state, whatever the letter case of its name."""
        with self.edit() as (entries, changes):
            doomed = f"state/{channel}".casefold()
            changes |= {key: None for key in entries if key.casefold() == doomed}

    def close(self) -> None:
        self._catalog.close()
