"""What a long-running indexer does between batches."""

import logging
import math
import threading
import time
from collections.abc import Callable

from shotsift.app.settings import Settings
from shotsift.core.errors import ShotsiftError
from shotsift.footage.cleaning import Cleaner
from shotsift.index.store import Index
from shotsift.indexer.merging import next_merge
from shotsift.indexer.retention import Retention
from shotsift.indexer.service import Indexer
from shotsift.indexer.sources import replaced_sources

_EVERY_SECONDS = 5
# So that a quiet index's newest shots are not in Redis alone once Kafka has deleted them.
_CHECKPOINT_SECONDS = 3600
_RETENTION_PAUSE = 200
_LONGEST_PAUSE_SECONDS = 3600


class Housekeeping:
    """Call it often: it works only when it is due."""

    def __init__(
        self, settings: Settings, index: Index, clock: Callable[[], float] = time.time
    ) -> None:
        self._index = index
        self._indexer = Indexer(index, segment_shots=settings.segment_shots)
        self._retention = Retention(settings.keep_days, dict(settings.keep_channel_days))
        self._cleaner = Cleaner(index.files)
        self._clock = clock
        self._last = self._last_checkpoint = -math.inf
        self._replaced: set[str] = set()
        self._retain_from = -math.inf
        self._segment_shots = settings.segment_shots
        self._merging = threading.Thread()

    def __call__(self) -> None:
        now = self._clock()
        if now - self._last < _EVERY_SECONDS:
            return
        # Only those replaced a round ago too: news that the old content has moved may be close by.
        retention = self._retention if now >= self._retain_from else Retention()
        removed = self._indexer.remove(
            lambda s: retention.expired(s, now) | (replaced_sources(s) & self._replaced)
        )
        if removed:
            logging.getLogger(__name__).info("removed %d expired or replaced sources", len(removed))
        # A removal rewrites whole segments, so it may take only a small share of the time.
        if removed:
            self._retain_from = now + min(
                _RETENTION_PAUSE * (self._clock() - now), _LONGEST_PAUSE_SECONDS
            )
        if not self._merging.is_alive() and next_merge(self._index.snapshot(), self._segment_shots):
            self._merging = threading.Thread(target=self._merge, name="merge", daemon=True)
            self._merging.start()
        self._replaced = replaced_sources(self._index.snapshot())
        self._cleaner.start_round(self._index.snapshot(), now)
        if now - self._last_checkpoint >= _CHECKPOINT_SECONDS:
            self._indexer.checkpoint()
            self._last_checkpoint = now
        self._last = now

    def _merge(self) -> None:
        try:
            self._indexer.compact()
        except ShotsiftError as error:
            logging.getLogger(__name__).warning("segments will be merged later: %s", error)
