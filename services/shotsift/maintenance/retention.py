"""Applies the retention settings to an index."""

import logging
from collections.abc import Callable, Set
from contextlib import suppress
from functools import partial

from shotsift.core.errors import DiskFullError
from shotsift.core.records import shown_place
from shotsift.index.guide_edits import expire_listings
from shotsift.index.store import Index
from shotsift.indexer import retention
from shotsift.indexer.service import Indexer
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import RetentionPolicy

LiveChannels = Callable[[], Set[str]]


def describe_source(source: Source) -> str:
    channel = f" on {source.channel}" if source.channel else ""
    aired = f", aired {source.aired_at.ToJsonString()}" if source.HasField("aired_at") else ""
    return f"{shown_place(source)}{channel}{aired}"


class Retention:
    def __init__(self, index: Index, policy: RetentionPolicy, live_channels: LiveChannels) -> None:
        self._live_channels = live_channels
        self._index = index
        self._policy = policy

    def reason_to_hold(self, now_seconds: float) -> str:
        """Says why retention must not run now and what to do, or returns "" if it may run."""
        snapshot = self._index.snapshot()
        if unknown := self.unknown_channels():
            return f"the index has no channel {', '.join(unknown)}; correct --keep-channel-days"
        to_remove = retention.expired(self._policy, snapshot, now_seconds)
        excess = to_remove and retention.describe_excess(
            self._policy, snapshot, to_remove, now_seconds
        )
        return f"{excess}. If that is right, run shotsift remove --expired" if excess else ""

    def unknown_channels(self) -> list[str]:
        snapshot = self._index.snapshot()
        if not retention.unknown_channels(self._policy, snapshot, set()):
            return []
        # A live channel that has had no shot yet is known all the same.
        return retention.unknown_channels(self._policy, snapshot, self._live_channels())

    def remove(self, now_seconds: float) -> list[Source]:
        """Removes what has expired, logs each source, and records the round."""
        choose = partial(retention.expired, self._policy, now_seconds=now_seconds)
        with suppress(DiskFullError):
            self.record(None)  # Record first, while the sources still show its channels exist.
        removed = Indexer(self._index).remove(choose, retention.remember_expired)
        for source in removed:
            days = retention.days_kept(self._policy, source)
            logging.getLogger(__name__).info(
                "retention of %g days removed %s", days, describe_source(source)
            )
        with suppress(DiskFullError):
            expire_listings(self._index, self._policy, now_seconds)
        self.record(now_seconds)
        return removed

    def record(self, applied_seconds: float | None) -> None:
        """Stores the policy, and the time at which it was applied unless that is None."""
        state_after = partial(
            retention.next_state,
            self._policy,
            unknown=self.unknown_channels(),
            applied_seconds=applied_seconds,
        )
        snapshot = self._index.snapshot()
        if snapshot.meta and state_after(snapshot) != snapshot.retention:
            with self._index.edit() as edit:
                edit.put("retention", "state", state_after(edit.before).SerializeToString())
