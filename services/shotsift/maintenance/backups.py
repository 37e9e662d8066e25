"""Makes backups. Each generation is a copy of the catalog, and generations share their files.

Each shard has a backup of its own, inside the home shard's, with the same numbers of generations.
"""

import fcntl
import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from shotsift.config.groups import IndexerSettings
from shotsift.core.deadline import lock_timeout
from shotsift.core.errors import BadInputError, DiskFullError, ShotsiftError
from shotsift.core.sharding import SHARDS_FOLDER
from shotsift.index import checkpoints
from shotsift.index.entries import applied
from shotsift.index.files import check_file, copy_file
from shotsift.index.moves import read_together
from shotsift.index.shards import Shards, SpreadingError, check_count
from shotsift.index.snapshot import Snapshot
from shotsift.index.store import Index
from shotsift.storage.catalog import Changes
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.data_folder import make_private_folder
from shotsift.storage.file_store import FileStore, FolderStore, write_error
from shotsift.storage.layout import CHECKPOINTS_FOLDER, SEGMENTS_FOLDER, identity_file

# A backup goes in a subfolder, so that anything else in the given folder is left alone.
_SUBFOLDER = "shotsift-backup"
_NEWEST_KEPT = 10
# If a generation has less than this share of the previous one's shots, a removal may have been a
# mistake, so the previous one is kept.
_DROP = 0.9
_FOLDER_KEY = "backup/folder"
# These keys change even in an idle index, so they do not call for a new generation.
_INCIDENTAL = ("meta/checkpoint", "meta/base", "meta/moves", "backup/", "claim/", "retention/")


@dataclass(frozen=True)
class Generation:
    number: int
    saved_at: datetime
    entries: Changes
    snapshot: Snapshot

    @property
    def shots(self) -> int:
        """Counts shots without opening a file. Late layers have no stored time, so don't count."""
        sealed, tail = self.snapshot.sealed, self.snapshot.tail.values()
        return sealed.shots + sealed.shots_set_aside + sum(r.shot.stored_micros > 0 for r in tail)


@dataclass(frozen=True)
class Outcome:
    generation: int
    # What is wrong with each file of the index that the backup lacks.
    lacking: dict[str, str]


class Backup:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.files = FolderStore(folder / _SUBFOLDER)

    def shard(self, shard: int) -> "Backup":
        return Backup(self.folder / _SUBFOLDER / SHARDS_FOLDER / str(shard)) if shard else self

    def generations(self) -> Iterator[Generation]:
        """Yields this shard's generations newest first, skipping any that is damaged."""
        numbers = sorted(checkpoints.numbers(self.files), reverse=True)
        return filter(None, map(self._generation, numbers))

    def whole_generations(self) -> Iterator[list[Generation]]:
        """Yields each generation as a part for each shard, skipping any that lacks a part."""
        for home in self.generations():
            others = (
                self.shard(n)._generation(home.number) for n in range(1, home.snapshot.shards)
            )
            if len(parts := [home, *filter(None, others)]) == home.snapshot.shards:
                yield parts

    def is_of(self, snapshot: Snapshot) -> bool:
        return identity_file(snapshot.meta["id"]) in self.files.listing(CHECKPOINTS_FOLDER)

    def add(self, catalogs: Sequence[Changes], days: int) -> int:
        """Stores a generation, unless nothing has changed, and drops old ones. Gives its number."""
        newest = next(self.whole_generations(), [])
        if [significant_entries(p.entries) for p in newest] == [
            *map(significant_entries, catalogs)
        ]:
            number = newest[0].number
        else:
            number = checkpoints.newest_number(self.files) + 1
            # The home shard's last, as the generation exists from then on.
            for shard in reversed(range(len(catalogs))):
                checkpoints.write(self.shard(shard).files, number, catalogs[shard])
        self._prune(days)
        return number

    def _generation(self, number: int) -> Generation | None:
        try:
            stored = checkpoints.read(self.files, number)
        except DamagedFileError as error:
            logging.getLogger(__name__).warning(
                "generation %d of %s is damaged: %s", number, self.folder, error.cause
            )
            return None
        name = checkpoints.name_of(number)
        seconds = stored.saved_seconds or self.files.listing(CHECKPOINTS_FOLDER)[name]
        entries: Changes = dict(stored.entries)
        snapshot = applied(Snapshot(), entries, self.files)
        return Generation(number, datetime.fromtimestamp(seconds, UTC), entries, snapshot)

    def _prune(self, days: int) -> None:
        """Drops old generations. It counts days that have one, so a wrong clock drops no more."""
        kept, dates, files = set[int](), set[object](), dict[int, set[str]]()
        unread, later_shots = set(checkpoints.numbers(self.files)), None
        for parts in self.whole_generations():
            date, shots = parts[0].saved_at.date(), sum(part.shots for part in parts)
            is_last_of_day = date not in dates and len(dates) < days
            is_before_a_drop = later_shots is not None and later_shots < _DROP * shots
            is_newest = len(kept) < (_NEWEST_KEPT if days else 1)
            is_kept = is_newest or is_last_of_day or (days and is_before_a_drop and date in dates)
            if is_kept:
                kept.add(parts[0].number)
                dates.add(date)
            for shard, part in enumerate(parts):
                files.setdefault(shard, set()).update(part.snapshot.files if is_kept else ())
            unread.remove(parts[0].number)
            later_shots = shots
        if unread:
            # Nobody can tell which files it needs, and the disk may yet read it.
            path = self.folder / _SUBFOLDER / checkpoints.name_of(min(unread))
            raise ShotsiftError(
                f"the backup is made, but no old generation was dropped, as {path} cannot be read; "
                "delete that file if it stays so"
            )
        for shard, in_use in files.items():
            store = self.shard(shard).files
            store.delete(map(checkpoints.name_of, set(checkpoints.numbers(store)) - kept))
            store.delete(store.listing(SEGMENTS_FOLDER).keys() - in_use)


def back_up(
    settings: IndexerSettings, shards: Shards, folder: Path, *, check: bool = False
) -> Outcome:
    """Adds a generation of the index to the backup in `folder`. Services may run meanwhile."""
    if folder.resolve().is_relative_to(settings.data.resolve()):
        raise BadInputError(f"{folder} is inside the data folder; a backup belongs elsewhere")
    if not shards.home.snapshot().meta:
        raise BadInputError("the index is empty, so there is nothing to back up")
    backup, indexes = Backup(folder), shards.settled()
    for index in indexes:
        index.check_store()
    with _locked(folder / _SUBFOLDER):
        try:
            outcome = _add_generation(indexes, backup, settings.backup_days, check=check)
        except DiskFullError as error:
            raise ShotsiftError(f"the disk of {folder} is full; make room there") from error
    for shard, index in enumerate(indexes):
        remember_backup(index, backup.shard(shard).folder)
    return outcome


def _add_generation(indexes: Sequence[Index], backup: Backup, days: int, *, check: bool) -> Outcome:
    while True:
        catalogs = read_together([index.catalog for index in indexes])
        lacking = []
        for shard, index in enumerate(indexes):
            snapshot = applied(Snapshot(), catalogs[shard], index.files)
            check_count(snapshot, len(indexes))
            if "spreading" in snapshot.meta:
                raise SpreadingError
            files = backup.shard(shard).files
            lacking.append(copy_files(snapshot, index.files, files, check=check))
        pairs = [(index, some) for index, some in zip(indexes, lacking, strict=True) if some]
        if all(some.keys() <= index.snapshot().files for index, some in pairs):
            break
        check = False  # A writer replaced some files, so the next pass must be quick.
    damaged: dict[str, str] = {}
    for index, some in pairs:
        index.set_aside(some)
        damaged |= some
    return Outcome(backup.add(catalogs, days), damaged)


def copy_files(
    snapshot: Snapshot, source: FileStore, target: FileStore, *, check: bool
) -> dict[str, str]:
    """Copies the sound files that `target` lacks, and gives what is wrong with each of the others.

    With `check`, it also reads those that `target` has, and replaces any that is damaged.
    """
    mark = identity_file(snapshot.meta["id"])
    marks = {n for n in target.listing(CHECKPOINTS_FOLDER) if n.startswith(identity_file(""))}
    if {name.partition(".")[0] for name in marks} - {mark}:
        raise ShotsiftError("another index is already there; choose an empty place")
    target.put(mark, b"")
    held, lacking = target.listing(SEGMENTS_FOLDER), {}
    for name in sorted(snapshot.files):
        with suppress(DamagedFileError):
            if name in held:
                if check:
                    check_file(target, name)
                continue
        try:
            copy_file(source, target, name)
            if name in held:
                logging.getLogger(__name__).warning("a damaged copy of %s was replaced", name)
        except DamagedFileError as error:
            lacking[name] = error.cause
    return lacking


def remember_backup(index: Index, folder: Path) -> None:
    """Records the backup's folder for repairs to use, unless the index cannot be written to."""
    with suppress(ShotsiftError), lock_timeout(5), index.edit(keeps_format=True) as edit:
        edit.put("backup", "folder", os.fsencode(folder.resolve()))
        edit.needs_checkpoint = True  # So that a rebuilt catalog has all that the backup has.


def last_backup(index: Index) -> Path | None:
    folder = index.catalog.get(_FOLDER_KEY)
    return Path(os.fsdecode(folder)) if folder else None


def significant_entries(entries: Changes) -> Changes:
    return {key: value for key, value in entries.items() if not key.startswith(_INCIDENTAL)}


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Keeps out a second backup, which would delete files that this one has not yet recorded."""
    try:
        make_private_folder(folder)
        lock = (folder / ".lock").open("a")
    except OSError as error:
        raise write_error(folder, error) from error
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise ShotsiftError(f"another backup to {folder.parent} is running") from None
        yield
