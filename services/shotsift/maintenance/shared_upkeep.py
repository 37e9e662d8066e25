"""Housekeeping across shards: each shard's own, and that of the footage and guide of them all."""

import logging
import math
import threading
import time
from collections.abc import Set
from contextlib import suppress

from shotsift.config.groups import IndexerSettings
from shotsift.core.errors import DiskFullError, ShotsiftError
from shotsift.core.sharding import HOME_SHARD
from shotsift.footage.record.cleaning import delete_unclaimed
from shotsift.index.guide_edits import expire_listings
from shotsift.index.shards import Shards
from shotsift.indexer.following import follow, follow_all
from shotsift.maintenance.housekeeping import Housekeeping
from shotsift.maintenance.retention import LiveChannels
from shotsift.runtime import metrics
from shotsift.v1.storage_pb2 import RetentionPolicy

_FOLLOW_SECONDS = 5
_SHARED_SECONDS = 3600


def clean_footage(shards: Shards) -> None:
    """Deletes the kept frames and recordings of the sources that no shard has."""
    if shards.count() > 1:  # An index of one shard does it by itself.
        # Twice, as one pass could miss a source that moves to a shard which it has already read.
        home, *others = *shards.snapshots(), *shards.snapshots()
        delete_unclaimed(shards.home.files, home, time.time(), others)


def expire_guide(shards: Shards, policy: RetentionPolicy, now_seconds: float) -> None:
    """Drops the listings that no shard needs."""
    if others := shards.snapshots()[1:]:
        with suppress(DiskFullError):
            expire_listings(shards.home, policy, now_seconds, others)
        follow_all(shards)


def known_channels(shards: Shards, live_channels: LiveChannels) -> set[str]:
    """Gives the names that retention may take as right, though a shard has no such channel."""
    names = {*live_channels()}
    for snapshot in shards.snapshots():
        names.update(snapshot.sources.channels, snapshot.retention.known_channels)
    return names


class ShardUpkeep:
    """Call it often, with the shards that this indexer holds."""

    def __init__(self, settings: IndexerSettings, shards: Shards, live: LiveChannels) -> None:
        self._settings = settings
        self._shards = shards
        self._channels = lambda: known_channels(shards, live)
        self._own: dict[int, Housekeeping] = {}
        self._follow_at = self._shared_at = -math.inf
        self._thread: threading.Thread | None = None

    def __call__(self, held: Set[int]) -> None:
        shards, now = self._shards, time.monotonic()
        if held != self._own.keys():
            logging.getLogger(__name__).info("this indexer keeps the shards %s", sorted(held))
            self._own = {
                shard: self._own.get(shard)
                or Housekeeping(self._settings, shards[shard], self._channels)
                for shard in sorted(held)
            }
        if now >= self._follow_at:
            for shard in held:
                follow(shards.home, shards[shard])
            self._follow_at = now + _FOLLOW_SECONDS
        for housekeeping in self._own.values():
            housekeeping()
        if len(held) != 1:  # Each shard has set these for itself alone.
            metrics.DAMAGED_FILES.set(sum(len(shards[s].snapshot().damaged) for s in held))
            metrics.RETENTION_HELD.set(any(each.is_held for each in self._own.values()))
        home = self._own.get(HOME_SHARD)
        is_idle = not (self._thread and self._thread.is_alive())
        # A wrong clock would delete footage too.
        if home and not home.clock_is_suspect and is_idle and now >= self._shared_at:
            self._shared_at = now + _SHARED_SECONDS
            self._thread = threading.Thread(target=self._tidy, name="footage", daemon=True)
            self._thread.start()

    def _tidy(self) -> None:
        try:
            clean_footage(self._shards)
            expire_guide(self._shards, self._shards.home.snapshot().retention.applied, time.time())
        except ShotsiftError as error:
            logging.getLogger(__name__).warning("old footage and listings stay for now: %s", error)
