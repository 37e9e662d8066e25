"""Runs a long-lived indexer's periodic work: retention, merges, scrubbing and checkpoints."""

import logging
import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from shotsift.config.groups import IndexerSettings
from shotsift.core.deadline import lock_timeout
from shotsift.core.errors import ShotsiftError
from shotsift.footage.record.cleaning import Cleaner
from shotsift.index.store import Index
from shotsift.indexer.locating import next_work
from shotsift.indexer.migration import needs_migration
from shotsift.indexer.retention import policy_of
from shotsift.indexer.scrubbing import Scrubber
from shotsift.indexer.service import Indexer
from shotsift.indexer.settling import can_settle, next_rewrite
from shotsift.indexer.sources import replaced_sources
from shotsift.indexer.tiers import next_merge
from shotsift.maintenance.retention import LiveChannels, Retention, describe_source
from shotsift.runtime import metrics
from shotsift.storage.checksums import DamagedFileError

_log = logging.getLogger(__name__)
_EVERY_SECONDS = 5
# So that a quiet index's newest shots are not in Redis alone once Kafka has deleted them.
_CHECKPOINT_SECONDS = 3600
_RETENTION_PAUSE = 200
_LONGEST_PAUSE_SECONDS = 3600
_REMINDER_SECONDS = 3600


class Housekeeping:
    """Call it often, and it does whatever is due. `clock` gives the time of day."""

    def __init__(
        self,
        settings: IndexerSettings,
        index: Index,
        live_channels: LiveChannels,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._settings = settings
        self._index = index
        self._indexer = Indexer(index, segment_shots=settings.segment_shots)
        self._retention = Retention(index, policy_of(settings), live_channels)
        self._cleaner = Cleaner(index.files)
        self._scrubber = Scrubber(index)
        self._clock = clock
        # These are monotonic, so that a clock that is set back holds nothing up.
        self._round_at = self._checkpoint_at = self._retain_at = self._remind_at = -math.inf
        self._replaced: set[str] = set()
        self._reason_to_hold = ""
        self.clock_is_suspect = False
        self._threads: dict[str, threading.Thread] = {}

    @property
    def is_held(self) -> bool:
        """Whether the last round held retention back."""
        return bool(self._reason_to_hold)

    def __call__(self) -> None:
        if (started := time.monotonic()) < self._round_at:
            return
        try:
            self._round(started)
        except DamagedFileError as error:
            # The next round reads the file's second copy, or the file that has replaced it.
            _log.warning("housekeeping is put off: %s", error)
            with suppress(DamagedFileError):
                self._index.recover(error, self._index.snapshot())
        self._round_at = started + _EVERY_SECONDS

    def _round(self, started: float) -> None:
        now = self._clock()
        metrics.DAMAGED_FILES.set(len(self._index.snapshot().damaged))
        # Retention first, as on a full disk it is what makes room for the rest.
        if started >= self._retain_at:
            self._retain(now)
        if self._settings.redis:
            self._indexer.replay_journal()
        # Wait a round before removing replaced content: it may yet turn up at another path.
        for source in self._indexer.remove(lambda s: replaced_sources(s) & self._replaced):
            _log.info("removed %s, as the file has changed", describe_source(source))
        snapshot = self._index.snapshot()
        self._replaced = replaced_sources(snapshot)
        if (
            next_merge(snapshot, self._settings.segment_shots, files=self._index.files)
            or can_settle(snapshot)
            or next_rewrite(snapshot)
            or next_work(snapshot.sealed)
            or needs_migration(snapshot)
        ):
            self._start("merging", self._rewrite)
        if self._scrubber.is_due():
            self._start("scrubbing", self._scrubber.step)
        if not self.clock_is_suspect:  # A wrong clock would delete recordings too.
            self._cleaner.start_round(snapshot, now)
        if started >= self._checkpoint_at:
            self._indexer.checkpoint()
            self._checkpoint_at = started + _CHECKPOINT_SECONDS

    def _rewrite(self) -> None:
        self._indexer.compact()
        while self._indexer.migrate():
            self._indexer.compact()

    def _retain(self, now: float) -> None:
        started, before = time.monotonic(), self._reason_to_hold
        self._reason_to_hold = self._retention.reason_to_hold(now)
        self.clock_is_suspect = (
            bool(self._reason_to_hold) and not self._retention.unknown_channels()
        )
        metrics.RETENTION_HELD.set(bool(self._reason_to_hold))
        if self._reason_to_hold:
            if not before or started >= self._remind_at:
                _log.error("retention is held back: %s", self._reason_to_hold)
                self._remind_at = started + _REMINDER_SECONDS
            self._retention.record(None)
            return
        if before:
            _log.info("retention goes on")
        if self._retention.remove(now):
            # A removal reads whole layers, so it may take only a small share of the time.
            pause = _RETENTION_PAUSE * (time.monotonic() - started)
            self._retain_at = started + min(pause, _LONGEST_PAUSE_SECONDS)

    def _start(self, name: str, work: Callable[[], None]) -> None:
        """Starts `work` in a thread, unless the last one of that name is still running."""

        def run() -> None:
            try:
                # While it waits for another writer, this process's other writes wait for it.
                with lock_timeout(_EVERY_SECONDS):
                    work()
            except ShotsiftError as error:
                _log.warning("%s is put off: %s", name, error)

        if name not in self._threads or not self._threads[name].is_alive():
            self._threads[name] = threading.Thread(target=run, name=name, daemon=True)
            self._threads[name].start()
