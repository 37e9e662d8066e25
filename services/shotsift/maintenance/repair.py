"""Repairs a damaged index from a backup, or else marks the lost shots to be indexed again."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Set
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import permutations
from pathlib import Path

from shotsift.config.groups import IndexerSettings
from shotsift.core.errors import BadInputError
from shotsift.index.files import check_file, copy_file
from shotsift.index.manifests import copied_files, files_named
from shotsift.index.records import ShotRecord
from shotsift.index.segment import Segment
from shotsift.index.segment_set import open_segment
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.indexer.repair import give_up, give_up_records, lacking_shots, records_in
from shotsift.indexer.scrubbing import check_files
from shotsift.indexer.service import Indexer
from shotsift.indexer.tail import append_new
from shotsift.maintenance.backups import Backup, last_backup
from shotsift.maintenance.retention import describe_source
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.layout import CHECKPOINTS_FOLDER, SEGMENTS_FOLDER
from shotsift.v1.records_pb2 import Source


def move_aside(database: Path) -> Path:
    """Keeps a damaged SQLite file, with its log, under another name."""
    kept = database.with_name(f"{database.name}.damaged-{time.time_ns() // 10**6}")
    for ending in "-shm", "-wal", "":
        with suppress(FileNotFoundError):
            Path(f"{database}{ending}").rename(f"{kept}{ending}")
    return kept


def find_backup(index: Index, named: Path | None) -> Backup | None:
    """Returns the named backup, or else the last one that was made of the index."""
    if not (folder := named or last_backup(index)):
        return None
    if not (backup := Backup(folder)).is_of(index.snapshot()):
        raise BadInputError(
            f"{folder} holds no backup of this index; give --backup FOLDER, or --no-backup to "
            "repair without one"
        )
    return backup


class Repair:
    """Each step is safe to stop and to repeat."""

    def __init__(self, settings: IndexerSettings, index: Index, say: Callable[[str], None]) -> None:
        self._index = index
        self._indexer = Indexer(index, segment_shots=settings.segment_shots)
        self._say = say

    def others(self, names: Collection[str]) -> None:
        """Repairs files that are no part of a segment or a bank. Backups do not have these."""
        names = [name for name in names if not name.startswith(SEGMENTS_FOLDER)]
        if names:
            self._indexer.checkpoint()
        for name in names:
            self._index.files.delete([name])
            self._say(f"{name}: {'replaced' if name.startswith(CHECKPOINTS_FOLDER) else 'deleted'}")

    def segments(self, backup: Backup | None) -> None:
        """Repairs the files that are set aside, and what earlier repairs could not."""
        index = self._index
        self._copy_twins()
        if backup:
            self._copy_back(backup)
            self._copy_twins()
        if lost := index.read(partial(self._give_up_records, backup)):
            self._say(f"sources that are lost with their shots: {lost:,}; index their files again")
        before = index.snapshot()
        for name in before.sealed.set_aside:
            index.read(partial(self._give_up, name))
        if backup and (salvaged := {*index.snapshot().salvaged}):
            self._put_back(backup, salvaged)
        self._report_losses(has_backup=bool(backup))
        for bank in before.banks.values():
            if bank.file in before.damaged:
                self._say(f"the bank {bank.name} stays damaged; remove it, and add it again")
        if before.guide_file.name in before.damaged:
            self._say("the guide stays damaged; import it again")

    def _copy_back(self, backup: Backup) -> None:
        index = self._index
        for name in sorted(index.snapshot().damaged):
            with suppress(DamagedFileError):
                copy_file(backup.files, index.files, name)
                check_files(index, [name])
                self._say(f"{name}: restored from the backup")

    def _copy_twins(self) -> None:
        """Restores each file that was written twice from its other copy."""
        index, now = self._index, self._index.snapshot()
        pairs = [pair for each in now.sealed.set_aside.values() for pair in copied_files(each)]
        pairs += [
            f.manifest.files for some in now.records.values() for f in some.settled.files.values()
        ]
        for name, other in (order for pair in pairs for order in permutations(pair)):
            if name in now.damaged and not check_files(index, [other]):
                index.files.put(name, index.files.pieces(other))
                check_files(index, [name])
                self._say(f"{name}: restored from its second copy")

    def _give_up_records(self, backup: Backup | None, snapshot: Snapshot) -> int:
        with self._index.edit() as edit:
            return give_up_records(edit, partial(_sources_in, backup, snapshot.shards))

    def _give_up(self, name: str, _: Snapshot) -> None:
        with self._index.edit() as edit:
            if name in edit.before.sealed.set_aside:
                give_up(edit, name)

    def _put_back(self, backup: Backup, source_ids: Set[str]) -> None:
        """Restores lost shots from other files of the backup, such as those before a merge."""
        tried: set[str] = set()
        for generation in backup.generations():
            for segment in _sound_segments(backup, generation.snapshot, source_ids, tried):
                for records in records_in(segment, source_ids):
                    self._index.read(partial(self._store, records))

    def _store(self, records: Iterable[ShotRecord], _: Snapshot) -> None:
        with self._index.edit() as edit:
            knows = edit.before.knows
            fitting = (
                replace(record, layers={n: v for n, v in record.layers.items() if knows(n)})
                for record in records
                if record.shot.source_id in edit.before.sources
            )
            append_new(edit, fitting, are_old=True)
            # These did not come through Kafka, so a rebuild cannot replay them.
            edit.needs_checkpoint = edit.has_changes
        self._indexer.seal_if_full()

    def _report_losses(self, *, has_backup: bool) -> None:
        now = self._index.snapshot()
        for source_id in now.salvaged:
            source = now.sources[source_id]
            if not (lacking := lacking_shots(now, source_id)):
                outcome = "all shots are back"
            elif source.address:
                outcome = f"live shots that are lost, or lack scores or text: {lacking:,}"
            else:
                outcome = f"shots that lack scores or text: {lacking:,}; index the file again"
            self._say(f"{describe_source(source)}: {outcome}")
        self._indexer.forget_mended()
        if self._index.snapshot().salvaged and not has_backup:
            self._say("if you have a backup, run shotsift verify --repair --backup FOLDER")


def _sources_in(backup: Backup | None, shards: int, source_ids: Set[str]) -> Iterator[Source]:
    """Yields the newest record that a backup has of each, in whichever file it was then."""
    wanted = set(source_ids)
    for generation in backup.generations() if backup else ():
        # One from before a spread may have a channel that now belongs in another shard.
        for source_id in sorted(wanted) if generation.snapshot.shards == shards else ():
            with suppress(DamagedFileError, KeyError):
                source = generation.snapshot.sources[source_id]
                wanted.remove(source_id)
                yield source


def _sound_segments(
    backup: Backup, snapshot: Snapshot, source_ids: Set[str], tried: set[str]
) -> Iterator[Segment]:
    """Yields a generation's undamaged segments that hold any of the sources, and then its tail."""
    for manifest in (*snapshot.sealed.manifests.values(), *snapshot.sealed.set_aside.values()):
        files = files_named([manifest])
        if files - tried:
            tried |= files
            segment = open_segment(manifest, backup.files)
            try:
                if not any(source_id in segment.table.rows_by_source for source_id in source_ids):
                    continue
                for name in files:
                    check_file(backup.files, name)
            except DamagedFileError:
                continue
            yield segment
    if records := [record for key, record in snapshot.tail.items() if key[0] in source_ids]:
        yield Segment.held(records)
