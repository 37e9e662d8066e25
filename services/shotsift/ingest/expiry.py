"""What retention means for the files that are coming in."""

import time
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import dataclass
from pathlib import Path

from shotsift.config.groups import RetentionSettings
from shotsift.core.airings import Airing
from shotsift.core.errors import BadInputError
from shotsift.index.view import PlanningView
from shotsift.indexer import retention
from shotsift.media.discovery import absolute
from shotsift.media.files import stated_duration
from shotsift.media.identity import stamp
from shotsift.segmenter.planning import Job
from shotsift.v1.records_pb2 import Source
from shotsift.v1.storage_pb2 import RetentionPolicy

# How long a message may wait in the topics.
_BACKLOG_SECONDS = 3600


@dataclass(frozen=True)
class Expiry:
    settings: RetentionSettings
    snapshot: Callable[[], PlanningView]

    def has_removed(self, path: Path) -> bool:
        """Says whether retention has removed this very file, and would again."""
        with suppress(BadInputError):  # Reading it will say what is wrong.
            return retention.has_expired(self.snapshot(), absolute(path), stamp(path), self._policy)
        return False

    def days_exceeded(self, job: Job) -> float:
        """Gives the days for which the job's source is kept if they have passed, or else 0."""
        stored = self.snapshot().sources.get(job.source.source_id, Source())
        (source := copy(stored)).MergeFrom(job.source)
        if job.is_cut and not job.moved:
            source.seen_micros = stored.seen_micros  # Unchanged files keep their age.
        is_past = retention.expires_at(policy := self._policy, source) < time.time()
        return retention.days_kept(policy, source) if is_past else 0

    def would_remove(self, job: Job) -> bool:
        """Says whether the job's channel or air time puts indexed shots past their retention."""
        choice, policy, now = job.choice, self._policy, time.time()
        left = None if choice.previous_stays else choice.previous
        return any(
            _expires_at(policy, source, choice.airing) < now <= retention.expires_at(policy, source)
            for source in (choice.source, left, job.replaces)
            if source
        )

    def is_new_and_past(self, job: Job) -> bool:
        """Says whether the job's content is new, and would be removed as soon as it is indexed."""
        if job.choice.source or job.repeats:
            return False
        ends = _expires_at(self._policy, job.source, job.choice.airing)
        return ends < time.time() and ends + stated_duration(job.path) < time.time()

    def endangers(self, job: Job) -> bool:
        """Says whether the airing that the job would copy may be removed before the job's turn."""
        other, snapshot = job.stored_as, self.snapshot()
        if other is None or other.source_id == job.source.source_id:
            return False
        own = snapshot.sources.get(job.source.source_id, Source())
        is_due = retention.expires_at(self._policy, other) < time.time() + _BACKLOG_SECONDS
        return is_due and not snapshot.is_complete(own)

    @property
    def _policy(self) -> RetentionPolicy:
        return retention.policy_in_force(self.settings, self.snapshot())


def _expires_at(policy: RetentionPolicy, source: Source, airing: Airing) -> float:
    """Gives when the source would expire as that airing, once it is whole."""
    whole = Source(total_shots=0)
    whole.MergeFrom(source)
    airing.put_on(whole)
    return retention.expires_at(policy, whole)
