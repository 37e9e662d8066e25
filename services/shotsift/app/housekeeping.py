"""What a long-running indexer does between batches."""

import logging
import math
import time
from collections.abc import Callable

from shotsift.app.settings import Settings
from shotsift.footage.cleaning import Cleaner
from shotsift.index.store import Index
from shotsift.indexer.service import Indexer
from shotsift.indexer.sources import replaced_sources
from shotsift.indexer.upkeep import Retention

_EVERY_SECONDS = 5
# So that a quiet index's newest shots are not in Redis alone once Kafka has deleted them.
_CHECKPOINT_SECONDS = 3600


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

    def __call__(self) -> None:
        now = self._clock()
        if now - self._last < _EVERY_SECONDS:
            return
        # Only those replaced a round ago too: news that the old content has moved may be close by.
        removed = self._indexer.remove(
            lambda s: self._retention.expired(s, now) | (replaced_sources(s) & self._replaced)
        )
        if removed:
            logging.getLogger(__name__).info("removed %d expired or replaced sources", len(removed))
        self._indexer.compact()
        self._replaced = replaced_sources(self._index.snapshot())
        self._cleaner.start_round(self._index.snapshot(), now)
        if now - self._last_checkpoint >= _CHECKPOINT_SECONDS:
            self._indexer.checkpoint()
            self._last_checkpoint = now
        self._last = now
