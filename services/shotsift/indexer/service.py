"""The indexer: checks score messages and stores them."""

import time
from collections.abc import Callable, Sequence

from shotsift.core.limits import DEFAULT_SEGMENT_SHOTS
from shotsift.core.records import locations_under, present_locations
from shotsift.index.file_store import SEGMENTS_FOLDER
from shotsift.index.files import ArrayDict
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.banks import add_bank, drop_banks, register
from shotsift.indexer.checks import check_source, checked_record
from shotsift.indexer.derived import DerivedBanks
from shotsift.indexer.merging import merge
from shotsift.indexer.removal import remove_sources
from shotsift.indexer.retention import DAY_SECONDS
from shotsift.indexer.sealing import seal_tail
from shotsift.indexer.sources import update_sources, was_removed
from shotsift.indexer.tail import append_new
from shotsift.runtime import metrics
from shotsift.v1.pipeline_pb2 import Registration, ShotScores
from shotsift.v1.records_pb2 import Bank, Location, Source

# Far longer than the topics keep a message that could bring a removed source back.
_REMEMBER_REMOVALS_SECONDS = 90 * DAY_SECONDS
# Other writers wait for an edit, and each ends in a checkpoint.
_SEGMENTS_AN_EDIT = 8


class Indexer:
    """Each method is atomic, durable when it returns, and safe to repeat."""

    def __init__(self, index: Index, *, segment_shots: int = DEFAULT_SEGMENT_SHOTS) -> None:
        self._index = index
        self._segment_shots = segment_shots
        self._derived = DerivedBanks(index.files.local_path)

    def register(self, registration: Registration) -> None:
        """Records the model whose embeddings, and the banks whose scores, are to come."""
        with self._index.edit() as edit:
            register(edit, registration)

    def add_bank(self, bank: Bank, arrays: ArrayDict) -> None:
        """Sets the bank's `file`. Stored shots get its scores from `derive` or an extractor."""
        with self._index.edit() as edit:
            add_bank(edit, bank, arrays)

    def drop_banks(self, choose: Callable[[Bank], bool]) -> int:
        """Takes out those banks with all their scores, and returns how many there were."""
        with self._index.edit() as edit:
            if keys := [key for key, bank in edit.before.banks.items() if choose(bank)]:
                drop_banks(edit, keys)
        return len(keys)

    def derive(self, key: str, on_progress: Callable[[], None] = lambda: None) -> None:
        """Gives an added bank's scores to every stored shot that has frame embeddings."""
        with self._index.edit() as edit:
            append_new(edit, self._derived.completed(edit.before, [*edit.before.tail.values()]))
        # Merging may move shots into a segment that is done, so go on until a round adds none.
        scored = -1
        while scored < (scored := self._index.snapshot().shots_by_bank.get(key, 0)):
            segments = self._index.snapshot().sealed.segments
            names = [n for n, segment in segments.items() if not segment.has_scores(key).all()]
            for start in range(0, len(names), _SEGMENTS_AN_EDIT):
                with self._index.edit() as edit:
                    self._derived.add_to_segments(edit, key, names[start:][:_SEGMENTS_AN_EDIT])
                on_progress()

    def store(self, messages: Sequence[ShotScores]) -> None:
        """Raises BadInputError, and stores no shot, if any message is unfit."""
        for message in messages:
            if message.HasField("registration"):
                self.register(message.registration)
        with self._index.edit() as edit:
            news = [message for message in messages if not message.HasField("registration")]
            for message in news:
                check_source(message.source)
            news = [message for message in news if not was_removed(edit.before, message.source)]
            records = [checked_record(m, edit.before) for m in news if m.HasField("shot")]
            update_sources(edit, (message.source for message in news))
            added = append_new(edit, self._derived.completed(edit.before, records))
        sources = {message.source.source_id: message.source for message in news}
        for shot in added:
            metrics.count_stored(sources[shot.source_id], shot)
        if len(self._index.snapshot().tail) >= self._segment_shots:
            with self._index.edit() as edit:
                # Another indexer may have sealed it meanwhile.
                if len(edit.before.tail) >= self._segment_shots:
                    seal_tail(edit)

    def remove(self, choose: Callable[[Snapshot], set[str]]) -> set[str]:
        """Removes the sources that `choose` picks, and returns their ids."""
        if not choose(self._index.snapshot()):
            return set()
        with self._index.edit() as edit:
            if source_ids := choose(edit.before):
                remove_sources(edit, source_ids)
        return source_ids

    def compact(self) -> None:
        while merge(self._index, self._segment_shots):
            pass

    def forget_files(self, path: bytes) -> int:
        """Removes the files at or under the path. A source stays while it has a copy elsewhere."""

        def wholly_under(snapshot: Snapshot) -> set[str]:
            return {
                source_id
                for source_id, source in snapshot.sources.items()
                if source.locations and locations_under(source, [path]) == present_locations(source)
            }

        removed = self.remove(wholly_under)
        with self._index.edit() as edit:
            news = []
            for source in edit.before.sources.values():
                if places := locations_under(source, [path]):
                    news.append(Source())
                    news[-1].CopyFrom(source)
                    del news[-1].locations[:]
                    news[-1].locations.extend(Location(path=at.path, gone=True) for at in places)
                    edit.needs_checkpoint = True
            update_sources(edit, news)
        return len(removed) + len(news)

    def checkpoint(self) -> None:
        """Also deletes the files that a crash left behind, and forgets old removals."""
        now = time.time()
        written = self._index.files.listing(SEGMENTS_FOLDER)
        with self._index.edit() as edit:
            edit.needs_checkpoint = bool(edit.before.meta)
            # An old file cannot be one that another writer is about to name.
            old = {name for name, when in written.items() if when < now - DAY_SECONDS}
            edit.obsolete_files = old - edit.before.files if edit.before.meta else set()
            for source_id, micros in edit.before.removed.items():
                if micros / 1e6 < now - _REMEMBER_REMOVALS_SECONDS:
                    edit.put("removed", source_id, None)
