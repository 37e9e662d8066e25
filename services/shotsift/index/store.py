"""The index: a catalog and a store of files, mirrored into snapshots."""

import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from shotsift.core.errors import ShotsiftError
from shotsift.index import checkpoints
from shotsift.index.catalog import Catalog, Changes
from shotsift.index.entries import FORMAT_VERSION, applied
from shotsift.index.file_store import CHECKPOINTS_FOLDER, FileStore, MissingFileError
from shotsift.index.files import ArrayDict, write_arrays
from shotsift.index.snapshot import Snapshot

T = TypeVar("T")


class Edit:
    """One transaction. It sees the index as `before`, and its changes land together."""

    def __init__(self, before: Snapshot, changes: Changes, files: FileStore) -> None:
        self.before = before
        self.obsolete_files: set[str] = set()
        self.new_files: list[str] = []
        self.needs_checkpoint = False
        self._changes = changes
        self.files = files

    def put(self, kind: str, name: str, value: bytes | None) -> None:
        self._changes[f"{kind}/{name}"] = value
        # Replaying the scores topic would not bring these back.
        self.needs_checkpoint |= kind in ("meta", "bank", "segment", "removed", "query")

    def write_file(self, arrays: ArrayDict) -> str:
        self.new_files.append(write_arrays(self.files, arrays))
        return self.new_files[-1]


class Index:
    """Safe to share between threads, but a writer makes them wait: give it an Index of its own."""

    def __init__(self, catalog: Catalog, files: FileStore) -> None:
        self.catalog = catalog
        self.files = files
        self._lock = threading.RLock()
        self._revision = ""
        self._snapshot = Snapshot()
        self._checked_id = ""

    def snapshot(self) -> Snapshot:
        """The index as it is now. Reads only what has changed since the last call."""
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
            return self._snapshot

    def read(self, reader: Callable[[Snapshot], T]) -> T:
        """Runs `reader` on a snapshot, and again if a writer deletes a segment under it."""
        while True:
            snapshot = self.snapshot()
            try:
                return reader(snapshot)
            except MissingFileError as error:
                if self.snapshot().sealed is snapshot.sealed:
                    raise ShotsiftError(str(error)) from error

    @contextmanager
    def edit(self) -> Iterator[Edit]:
        """The order makes a crash at any step harmless.

        New files are written, then the catalog names them, then a checkpoint does. Only then are
        the files that they replace deleted.
        """
        with self._lock:
            with self.catalog.transaction() as transaction:
                edit = Edit(self.snapshot(), transaction.changes, self.files)
                self.check_store()
                try:
                    yield edit
                    if edit.needs_checkpoint or (transaction.changes and not edit.before.meta):
                        self._number_checkpoint(edit)
                except BaseException as error:
                    self.files.delete(edit.new_files)
                    if isinstance(error, MissingFileError):
                        raise ShotsiftError(str(error)) from error
                    raise
            if transaction.revision:
                # From here on, a catalog that loses this commit no longer knows our revision.
                self._advance(edit.before, transaction.changes, transaction.revision)
            if edit.needs_checkpoint:
                self._checkpoint(edit.obsolete_files)

    def check_store(self) -> None:
        """Services with different folders would each hide their segments from the others."""
        index_id = self._snapshot.meta.get("id", "")
        if index_id and index_id != self._checked_id:
            if checkpoints.identity_file(index_id) not in self.files.listing(CHECKPOINTS_FOLDER):
                raise ShotsiftError(
                    "this index keeps its segments somewhere else; every indexer and query "
                    "service needs the same --data folder or --bucket"
                )
            self._checked_id = index_id

    def close(self) -> None:
        self.catalog.close()

    def _advance(self, before: Snapshot, changes: Changes, revision: str) -> None:
        after = applied(before, changes, self.files) if changes else before
        if after.sealed is not self._snapshot.sealed and self._revision:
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
            edit.new_files.append(checkpoints.identity_file(index_id))
            self.files.put(edit.new_files[-1], b"")
            edit.put("meta", "id", index_id.encode())
            edit.put("meta", "format", str(FORMAT_VERSION).encode())
        edit.put("meta", "checkpoint", str(number + 1).encode())

    def _checkpoint(self, obsolete_files: set[str]) -> None:
        committed = self._snapshot
        while True:
            generation = self.snapshot().generation
            checkpoints.save(self.files, self.catalog.changes_since("").changes)
            # If the catalog fell back meanwhile, that may have replaced a truer checkpoint.
            if self.snapshot().generation == generation:
                break
        if generation == committed.generation:
            self.files.delete(obsolete_files - self._snapshot.files)
