"""The index: a catalog and a store of files, mirrored into snapshots."""

import logging
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TypeVar

from shotsift.core.deadline import lock_timeout
from shotsift.core.errors import DiskFullError, ShotsiftError
from shotsift.index import checkpoints
from shotsift.index.edit import Edit as Edit
from shotsift.index.entries import FORMAT_VERSION, applied
from shotsift.index.files import check_file, checked_path
from shotsift.index.format2 import upgraded_tail
from shotsift.index.records import CAPTIONS
from shotsift.index.snapshot import Snapshot
from shotsift.storage.catalog import Catalog, Changes
from shotsift.storage.checksums import DamagedFileError
from shotsift.storage.file_store import FileStore, MissingFileError
from shotsift.storage.layout import CHECKPOINTS_FOLDER, SEGMENTS_FOLDER, identity_file

_CLOSE_SECONDS = 2
# Each read has the time to look at so many. A service looks at any more in the background.
_FEW_FILES = 64
# SQLite's log grows to 4 MiB before it is used again.
_LEAST_RESERVE_BYTES = 6 * 2**20
# A removal writes the tail to SQLite's log, to its file and to a checkpoint.
_TAIL_COPIES = 3

T = TypeVar("T")


class Index:
    """Threads may share it. A write blocks their reads, so give a writer its own Index."""

    def __init__(self, catalog: Catalog, files: FileStore) -> None:
        self.catalog = catalog
        self.files = files
        self._lock = threading.RLock()
        self._revision = ""
        self._snapshot = Snapshot()
        self._checked_id = ""
        self._checkpointer = checkpoints.Checkpointer(catalog, files)
        self._cache_turn = 0

    def snapshot(self) -> Snapshot:
        """Gives the index as it is now. It reads only what has changed since the last call."""
        with self._lock:
            update = self.catalog.changes_since(self._revision)
            before = self._snapshot
            if update.is_whole:
                if checkpoints.number_of(update.changes) < (
                    newest := checkpoints.newest_number(self.files)
                ):
                    # Read again: the checkpoint may only have been written in the meantime.
                    update = self.catalog.changes_since("")
                    if checkpoints.number_of(update.changes) < newest:
                        raise checkpoints.CatalogLostError
                before = Snapshot(generation=before.generation + bool(self._revision))
            self._advance(before, update.changes, update.revision)
            if (turn := self.files.cache_turn()) != self._cache_turn:
                # A copy that the cache has dropped keeps its room for as long as it is mapped.
                self._cache_turn, now = turn, self._snapshot
                self._apply_locally({f"damaged/{n}": None for n in now.files - now.damaged.keys()})
            return self._snapshot

    def read(self, reader: Callable[[Snapshot], T]) -> T:
        """Runs `reader` on a snapshot, and again if it meets a file that is gone or damaged."""
        doubted: set[str] = set()
        while True:
            snapshot = self.checked_snapshot()
            try:
                return reader(snapshot)
            except DamagedFileError as error:
                if error.name in doubted and error.name in self.snapshot().files:
                    raise ShotsiftError(str(error)) from error
                doubted.add(error.name)
                self.recover(error, snapshot)

    def checked_snapshot(self) -> Snapshot:
        """Gives a snapshot, after a look for mapped files that someone has written to."""
        snapshot = self.snapshot()
        is_small = len(snapshot.sealed.segments) <= _FEW_FILES and len(snapshot.files) <= _FEW_FILES
        if is_small and self.check_open_files():
            return self.snapshot()
        return snapshot

    def recover(self, error: DamagedFileError, snapshot: Snapshot) -> None:
        """Deals with an error met in reading `snapshot`, so that a new one can be tried."""
        if error.name in self.snapshot().files:  # Or else a writer has replaced it.
            self._look_into(error.name)
        elif error.name not in snapshot.files:
            raise error

    def unload(self) -> None:
        """Forgets the mirror, so that its mappings go once no reader holds a snapshot."""
        with self._lock:
            self._snapshot, self._revision = Snapshot(generation=self._snapshot.generation), ""
            self.files.prune_cache(set())

    def check_open_files(self) -> bool:
        """Checks each mapped file that someone has written to, and says if there was any.

        A reader would trust its blocks, or be killed by SIGBUS if it has been cut short.
        """
        now = self._snapshot
        mapped = [file for each in [*now.sealed.segments.opened.values()] for file in each.files]
        mapped += [locator.arrays for locator in now.sealed.locators.sound.values()]
        mapped += [f.arrays for some in now.records.values() for f in some.settled.files.values()]
        changed = [file.name for file in mapped if file.has_changed()]
        for name in changed:
            self._look_into(name)
        return bool(changed)

    def checked_path(self, name: str) -> Path:
        """Checks the whole file, and gives its path on this machine. Raises DamagedFileError."""
        return checked_path(self.files, name)

    def set_aside(self, causes: Mapping[str, str]) -> None:
        """Records what is wrong with these files, so that nothing reads their segments."""
        self._checked_id = ""
        self.check_store()  # In the wrong folder, or with a disk unplugged, all files are missing.
        self.check_catalog()  # One that fell back may name files that were since replaced.
        now = self.snapshot()
        news = {n: cause for n, cause in causes.items() if n in now.files and n not in now.damaged}
        if not news:
            return
        for name, cause in news.items():
            logging.getLogger(__name__).error("%s", DamagedFileError(name, cause))
        try:
            with lock_timeout(1), self.edit() as edit:
                for name in news.keys() & edit.before.files:
                    edit.put("damaged", name, news[name].encode())
        except ShotsiftError:
            # It may not write, or not now. Others find the damage for themselves.
            self._apply_locally({f"damaged/{n}": cause.encode() for n, cause in news.items()})

    def reserve_room(self, *, only_for_checkpoint: bool = False) -> None:
        """Holds back the room that a removal needs on a full disk. Raises DiskFullError."""
        now = self._snapshot
        batches = (batch for batch in now.tail_batches.values() if batch)
        tail_bytes = sum(len(batch) * batch[0].size_bytes for batch in batches)
        checkpoint = checkpoints.name_of(int(now.meta.get("checkpoint", 0)))
        if only_for_checkpoint:
            self.files.reserve(tail_bytes, [checkpoint])
        else:
            size = _LEAST_RESERVE_BYTES + _TAIL_COPIES * tail_bytes
            self.files.reserve(size, [checkpoint, *now.sealed.largest_files])

    @contextmanager
    def edit(self, *, keeps_format: bool = False) -> Iterator[Edit]:
        """Runs one transaction, in an order that makes a crash at any step harmless.

        New files are written, then the catalog names them, then a checkpoint does. Only then are
        the files that they replace deleted. An edit that `keeps_format` must suit format 2 too.
        """
        new_files: list[str] = []
        with self._lock:
            with self._undone_if_full(new_files), self.catalog.transaction() as transaction:
                edit = Edit(self.snapshot(), transaction.changes, self.files)
                edit.new_files = new_files
                self.check_store()
                if not keeps_format:
                    _upgrade(edit)
                try:
                    yield edit
                    edit.write_marks()
                    if edit.needs_checkpoint or (transaction.changes and not edit.before.meta):
                        self._number_checkpoint(edit)
                        _forget_obsolete(edit)
                except BaseException:
                    self.files.delete(edit.new_files)
                    raise
            if transaction.revision:
                # From here on, a catalog that loses this commit no longer knows our revision.
                self._advance(edit.before, transaction.changes, transaction.revision)
            is_base_due = edit.needs_checkpoint and self._checkpoint(edit.obsolete_files)
            if is_base_due and "meta/base" not in edit.changes:
                self._renew_base()

    def check_store(self) -> None:
        """Services with different folders would each hide their segments from the others."""
        index_id = self._snapshot.meta.get("id", "")
        if index_id and index_id != self._checked_id:
            if identity_file(index_id) not in self.files.listing(CHECKPOINTS_FOLDER):
                raise ShotsiftError(
                    "this index keeps its segments somewhere else; every indexer and query "
                    "service needs the same --data folder or --bucket"
                )
            self._checked_id = index_id

    def check_catalog(self) -> None:
        """Raises CatalogLostError if a checkpoint is newer than the catalog.

        A mirror cannot tell by itself if the catalog has lost only writes that it never saw.
        """
        if checkpoints.newest_number(self.files) > int(self.snapshot().meta.get("checkpoint", 0)):
            with self._lock:
                self._revision = "unknown"  # So that every snapshot checks again.
                self.snapshot()

    def close(self) -> None:
        # Closing SQLite under a thread that is using it would crash the process.
        if self._lock.acquire(timeout=_CLOSE_SECONDS):
            try:
                self.catalog.close()
            finally:
                self._lock.release()

    @contextmanager
    def _undone_if_full(self, new_files: list[str]) -> Iterator[None]:
        """Deletes the new files if the disk is full. Any other failed commit may have landed."""
        try:
            yield
        except DiskFullError:
            self.files.delete(new_files)
            raise

    def _look_into(self, name: str) -> None:
        try:
            check_file(self.files, name)
        except MissingFileError as error:
            # All at once, since files seldom go missing alone.
            lost = self._snapshot.files - self.files.listing(SEGMENTS_FOLDER).keys()
            self.set_aside(dict.fromkeys(lost, error.cause))
        except DamagedFileError as error:
            self.set_aside({name: error.cause})
        else:
            # Only this process's copy of it is damaged.
            self.files.prune_cache(self._snapshot.files - {name})
            if name not in self._snapshot.damaged:
                self._apply_locally({f"damaged/{name}": None})

    def _apply_locally(self, changes: Changes) -> None:
        with self._lock:
            self._snapshot = applied(self._snapshot, changes, self.files)

    def _advance(self, before: Snapshot, changes: Changes, revision: str) -> None:
        after = applied(before, changes, self.files) if changes else before
        old = self._snapshot
        is_same = after.sealed is old.sealed and after.sources.settled is old.sources.settled
        if self._revision and not is_same:
            self.files.prune_cache(after.files)
        self._snapshot, self._revision = after, revision

    def _number_checkpoint(self, edit: Edit) -> None:
        meta = edit.before.meta
        number = int(meta.get("checkpoint", 0))
        if number < checkpoints.newest_number(self.files):
            self._revision = "unknown"  # So that every snapshot checks again.
            raise checkpoints.CatalogLostError
        if not meta:
            index_id = uuid.uuid4().hex
            edit.new_files.append(identity_file(index_id))
            self.files.put(edit.new_files[-1], b"")
            edit.put("meta", "id", index_id.encode())
            edit.put("meta", "format", str(FORMAT_VERSION).encode())
        edit.put("meta", "checkpoint", str(number + 1).encode())

    def _checkpoint(self, obsolete_files: set[str]) -> bool:
        """Says whether a new base is due."""
        committed = self._snapshot
        while True:
            generation = self.snapshot().generation
            try:
                is_base_due = self._checkpointer.save()
            except DiskFullError:
                if not obsolete_files:
                    raise
                self.files.release()  # Without the checkpoint, these files could not be deleted.
                is_base_due = self._checkpointer.save()
            # If the catalog fell back meanwhile, that may have replaced a truer checkpoint.
            if self.snapshot().generation == generation:
                break
        if generation == committed.generation:
            self.files.delete(obsolete_files - self._snapshot.files)
        return is_base_due and int(self._snapshot.meta.get("format", 0)) == FORMAT_VERSION

    def _renew_base(self) -> None:
        """The write before it has landed, so a failure only leaves it to the next checkpoint."""
        with suppress(ShotsiftError), self.edit() as edit:
            number = int(edit.before.meta["checkpoint"])
            edit.new_files.append(name := self._checkpointer.write_base(number))
            edit.put("meta", "base", name.encode())


def _upgrade(edit: Edit) -> None:
    """Takes an older catalog to this format, so that an older release refuses what comes next."""
    if int(edit.before.meta.get("format", FORMAT_VERSION)) < FORMAT_VERSION:
        edit.put("meta", "format", str(FORMAT_VERSION).encode())
        before = edit.before
        captioned = {
            source_id
            for source_id in {source_id for source_id, _ in before.tail}
            if _has_captions(before, source_id)
        }
        batches = upgraded_tail(before.tail_batches, before.sealed.newest_micros, captioned)
        for name, batch in batches.items():
            edit.put_batch(name, batch)
        edit.before = edit.after()


def _has_captions(snapshot: Snapshot, source_id: str) -> bool:
    with suppress(DamagedFileError):  # Or damage would stop every write, and so its own repair.
        return any(CAPTIONS in layers for _, layers in snapshot.shots_of(source_id))
    return False


def _forget_obsolete(edit: Edit) -> None:
    """Drops the journal, which the next checkpoint replaces, and the obsolete files' keys."""
    before = edit.before
    edit.obsolete_files |= before.journal.keys()
    for kind, held in ("journal", before.journal), ("damaged", before.damaged):
        for name in edit.obsolete_files & held.keys():
            edit.put(kind, name, None)
