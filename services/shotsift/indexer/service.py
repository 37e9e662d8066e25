"""The indexer: checks score messages and stores them."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from shotsift.core.errors import BadInputError, DiskFullError
from shotsift.core.limits import DEFAULT_SEGMENT_SHOTS
from shotsift.core.records import locations_under
from shotsift.index.files import ArrayDict
from shotsift.index.records import ShotRecord
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Edit, Index
from shotsift.indexer.airings import airings_for, copy_shots, for_each_airing, shots_to_copy
from shotsift.indexer.banks import add_bank, drop_banks, register
from shotsift.indexer.checks import check_source, checked_record
from shotsift.indexer.derived import DerivedBanks
from shotsift.indexer.journal import lost_writes, write_journal
from shotsift.indexer.locating import next_work, write_locator
from shotsift.indexer.merging import claim_merge, merge
from shotsift.indexer.migration import migrate, migrate_segment
from shotsift.indexer.removal import keep_rows, remove_sources
from shotsift.indexer.repair import forget_mended
from shotsift.indexer.retention import DAY_SECONDS, forget_long_expired
from shotsift.indexer.sealing import seal_tail
from shotsift.indexer.settling import (
    MOST_RECORDS,
    can_settle,
    next_rewrite,
    rewrite_settled,
    settle,
)
from shotsift.indexer.sources import news_in, sources_under, update_sources
from shotsift.indexer.tail import append_new
from shotsift.indexer.tiers import next_merge
from shotsift.runtime import metrics
from shotsift.storage.layout import JOURNAL_FOLDER, PARTIAL, SEGMENTS_FOLDER
from shotsift.v1.pipeline_pb2 import Registration, ShotScores
from shotsift.v1.records_pb2 import Bank, Location, Source

# Far longer than the topics keep a message that could bring a removed source back.
_REMEMBER_REMOVALS_SECONDS = 90 * DAY_SECONDS
# Other writers wait for an edit, and each ends in a checkpoint.
_SEGMENTS_AN_EDIT = 2
_SHOTS_A_COPY = 256
_SMALL_MERGE_RECORDS = 8192
# By then, running services have let go of the files that a removal has deleted.
_UNMAP_SECONDS = 10


class Indexer:
    """Each method is atomic, durable when it returns, and safe to repeat."""

    def __init__(
        self, index: Index, *, segment_shots: int = DEFAULT_SEGMENT_SHOTS, journal: bool = False
    ) -> None:
        """It needs the `journal` if the catalog can lose writes that Kafka cannot replay."""
        self._index = index
        self._segment_shots = segment_shots
        self._journal = journal
        self._derived = DerivedBanks(index.checked_path)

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
        self._index.read(lambda _: self._derive(key, on_progress))

    def _derive(self, key: str, on_progress: Callable[[], None]) -> None:
        with self._index.edit() as edit:
            append_new(edit, self._derived.completed(edit.before, [*edit.before.tail.values()]))
        # Merging may move shots into a segment that is done, so go on until a round adds none.
        scored = -1
        while scored < (scored := self._index.snapshot().shots_by_bank.get(key, 0)):
            segments = self._index.snapshot().sealed.segments
            names = [n for n, segment in segments.items() if segment.lacks_scores(key).any()]
            for start in range(0, len(names), _SEGMENTS_AN_EDIT):
                with self._index.edit() as edit:
                    self._derived.add_to_segments(edit, key, names[start:][:_SEGMENTS_AN_EDIT])
                on_progress()

    def store(self, messages: Sequence[ShotScores]) -> set[str]:
        """Returns the ids of the sources whose messages it dropped, as they have been removed.

        Raises BadInputError, and stores no shot, if any message is unfit.
        """
        for message in messages:
            if message.HasField("registration"):
                self.register(message.registration)
        news = [message for message in messages if not message.HasField("registration")]
        return self._index.read(lambda _: self._store(news))

    def replay_journal(self) -> None:
        """Stores again whatever the catalog has lost of the journal's shots."""
        for name, messages in lost_writes(self._index):
            try:
                self._index.read(lambda _: self._store(messages, name))  # noqa: B023 (at once)
            except BadInputError as error:
                logging.getLogger(__name__).error("%s no longer fits the index: %s", name, error)
                self._store((), name)

    def remove(
        self,
        choose: Callable[[Snapshot], set[str]],
        also: Callable[[Edit, set[str]], None] = lambda edit, source_ids: None,
    ) -> list[Source]:
        """Removes the sources that `choose` picks, and returns them. `also` joins the last edit.

        On a disk that is nearly full, it also frees their room at once. The caller must hold no
        snapshot meanwhile, since a deleted file keeps its room while it is mapped.
        """
        removed: dict[str, Source] = {}

        def mark(snapshot: Snapshot) -> None:
            if choose(snapshot):
                with self._index.edit() as edit:
                    if source_ids := choose(edit.before):
                        remove_sources(edit, source_ids)
                        also(edit, source_ids)
                    removed.update((i, edit.before.sources[i]) for i in sorted(source_ids))

        try:
            self._index.read(mark)
            is_full = bool(self._index.snapshot().sealed.marked) and self._index.files.is_low()
        except DiskFullError:
            self._index.files.release()
            self._index.read(mark)
            is_full = True
        if is_full:
            self.free_room()
            with suppress(DiskFullError):  # They are small, and a later round drops them.
                self._rewrite_settled(is_urgent=True)
        return [*removed.values()]

    def free_room(self) -> None:
        """Rewrites the segments that have removed shots one at a time, in the reserve's room."""

        def rewrite_one(snapshot: Snapshot) -> bool:
            self._index.files.release()
            with self._index.edit() as edit:
                self._index.files.release()  # Another writer may have taken it back.
                sealed = edit.before.sealed
                for name in [*sealed.marked][:1]:
                    kept = sealed.segments[name].table.kept
                    assert kept is not None
                    keep_rows(edit, name, sealed.manifests[name], kept)
                    # The old files go only after a checkpoint, so it must fit.
                    self._index.reserve_room(only_for_checkpoint=True)
            return len(sealed.marked) > 1

        wait_until = 0.0
        while True:
            try:
                if not self._index.read(rewrite_one):
                    return
                wait_until = time.monotonic() + _UNMAP_SECONDS
            except DiskFullError:
                if time.monotonic() > wait_until:
                    raise
                time.sleep(_UNMAP_SECONDS / 20)

    def forget_mended(self) -> None:
        """Drops the record of each loss that has been made good."""

        def forget(snapshot: Snapshot) -> None:
            if snapshot.salvaged:
                with self._index.edit() as edit:
                    forget_mended(edit)

        self._index.read(forget)

    def compact(self, *, is_urgent: bool = False) -> None:
        """Does the merges that are due. If it `is_urgent`, it drops all the removed shots too."""

        def merge_next(snapshot: Snapshot) -> bool:
            names = next_merge(
                snapshot, self._segment_shots, is_urgent=is_urgent, files=self._index.files
            )
            if old := set(names).intersection(snapshot.sealed.unmigrated):
                migrate_segment(self._index, snapshot, min(old))
                return True
            if not (names and (is_urgent or claim_merge(self._index))):
                return False
            return merge(self._index, snapshot, names) or is_urgent

        def settle_now(snapshot: Snapshot) -> None:
            if can_settle(snapshot):
                with self._index.edit() as edit:
                    self._index.reserve_room()
                    settle(edit)

        while self._index.read(merge_next):
            pass
        self._index.read(settle_now)
        self._rewrite_settled(is_urgent=is_urgent)
        self._write_locators()

    def migrate(self) -> bool:
        """Takes one more part of an older index to this format. Returns False if none is left."""
        return self._index.read(partial(migrate, self._index))

    def forget_files(self, paths: Sequence[bytes]) -> None:
        """Removes the files at or under the paths. A source stays while it has a copy elsewhere."""
        self.remove(partial(sources_under, paths=paths))
        self._index.read(partial(self._forget_copies, paths))

    def _forget_copies(self, paths: Sequence[bytes], snapshot: Snapshot) -> None:
        if not snapshot.sources.under(paths):
            return
        with self._index.edit() as edit:
            news = []
            for source in edit.before.sources.under(paths):
                if places := locations_under(source, paths):
                    news.append(Source())
                    news[-1].CopyFrom(source)
                    del news[-1].locations[:]
                    news[-1].locations.extend(Location(path=at.path, gone=True) for at in places)
                    edit.needs_checkpoint = True
            update_sources(edit, news)

    def checkpoint(self) -> None:
        """Also deletes the files that a crash left behind, and forgets old removals."""
        self._index.read(lambda _: self._checkpoint())

    def _checkpoint(self) -> None:
        files = self._index.files
        journal = files.listing(JOURNAL_FOLDER).items()
        written = files.listing(SEGMENTS_FOLDER) | {n: t for n, t in journal if n.endswith(PARTIAL)}
        # By the store's clock too, so that a clock that is ahead takes no merge's files.
        now = min(time.time(), max(written.values(), default=time.time()))
        with self._index.edit() as edit:
            edit.needs_checkpoint = bool(edit.before.meta)
            # An old file cannot be one that another writer is about to name.
            old = {name for name, when in written.items() if when < now - DAY_SECONDS}
            edit.obsolete_files = old - edit.before.files if edit.before.meta else set()
            long_ago = (time.time() - _REMEMBER_REMOVALS_SECONDS) * 1e6
            for source_id, _ in edit.before.removed.before(long_ago):
                edit.put("removed", source_id, None)
            forget_long_expired(edit, time.time())

    def _store(self, messages: Sequence[ShotScores], journal_file: str = "") -> set[str]:
        with self._index.edit() as edit:
            if journal_file in edit.before.journal:
                return set()
            for message in messages:
                check_source(message.source)
            news = [message for message in messages if not edit.before.was_removed(message.source)]
            update_sources(edit, (news_in(edit.before, message) for message in news))
            records, sources = self._records(edit, messages)
            if records:
                self._index.reserve_room()
            added = append_new(edit, records)
            if journal_file or (self._journal and edit.has_changes):
                edit.put("journal", journal_file or write_journal(edit, messages), b"")
        for shot in added:
            metrics.count_stored(sources[shot.source_id], shot)
        self.seal_if_full()
        closing = (m.source for m in news if m.source.fingerprint and not m.HasField("shot"))
        for source_id in {source.source_id for source in closing}:
            self._copy_from_airings(source_id)
        return {m.source.source_id for m in messages} - {m.source.source_id for m in news}

    def _records(
        self, edit: Edit, messages: Sequence[ShotScores]
    ) -> tuple[list[ShotRecord], dict[str, Source]]:
        """Gives a record of each message's shot for each airing of it, and those airings."""
        before, shots = edit.before, [message for message in messages if message.HasField("shot")]
        now = edit.after() if any(message.source.fingerprint for message in shots) else before
        wanted = [(m, found) for m in shots if (found := airings_for(now, m.source))]
        records = self._derived.completed(before, [checked_record(m, before) for m, _ in wanted])
        return [
            each
            for record, (_, airings) in zip(records, wanted, strict=True)
            for each in for_each_airing(record, airings)
        ], {source.source_id: source for _, airings in wanted for source in airings}

    def _copy_from_airings(self, source_id: str) -> None:
        from_id, numbers = shots_to_copy(self._index.snapshot(), source_id)
        for start in range(0, len(numbers), _SHOTS_A_COPY):
            with self._index.edit() as edit:
                self._index.reserve_room()
                copy_shots(edit, from_id, source_id, numbers[start : start + _SHOTS_A_COPY])
                edit.needs_checkpoint |= self._journal  # The journal has only messages.
            self.seal_if_full()

    def seal_if_full(self) -> None:
        if len(self._index.snapshot().tail) >= self._segment_shots:
            with self._index.edit() as edit:
                # Another indexer may have sealed it meanwhile.
                if len(edit.before.tail) >= self._segment_shots:
                    seal_tail(edit)
                    settle(edit)
            # A long batch merges nothing else until its end, and should have few files to search.
            self._rewrite_settled(most_records=_SMALL_MERGE_RECORDS)
            self._write_locators(only_new=True)

    def _write_locators(self, *, only_new: bool = False) -> None:
        def write_next(snapshot: Snapshot) -> bool:
            if work := next_work(snapshot.sealed, only_new=only_new):
                write_locator(self._index, snapshot.sealed, work)
            return work is not None

        while self._index.read(write_next):
            pass

    def _rewrite_settled(
        self, *, is_urgent: bool = False, most_records: int = MOST_RECORDS
    ) -> None:
        def rewrite_next(snapshot: Snapshot) -> bool:
            if chosen := next_rewrite(snapshot, is_urgent=is_urgent, most_records=most_records):
                rewrite_settled(self._index, snapshot, *chosen)
            return bool(chosen)

        while self._index.read(rewrite_next):
            pass
